import io

import pytest
from django.core.management import call_command

from inference.runtime import ModelUnavailable
from jobs.worker import run_next
from knowledge.ingest import model_switch
from knowledge.models import KnowledgeBase, PassageVector
from tests.fake_embedder import WordEmbedder

TOPICS = ["otters swim", "falcons dive", "camels walk", "geckos climb"]


class Picky(WordEmbedder):
    def __init__(self, name):
        if name == "mistyped":
            raise ModelUnavailable("No such model.")
        super().__init__(name)


@pytest.fixture
def documents(world, library, monkeypatch):
    monkeypatch.setattr(model_switch, "PASSAGES_PER_STEP", 1)
    return [world.document(library, topic, topic) for topic in TOPICS]


def nearest(world, query):
    """The stand-in's spaces have nothing in common, so a mix of two would find another text or none."""
    return world.admin.search(query, legs=["dense"], top_k=1)[0]["text"]


def spaces():
    return set(PassageVector.objects.values_list("space", flat=True))


def test_dense_search_is_right_at_every_step_while_documents_change(world, library, documents, settings):
    old, settings.EMBEDDING_MODEL = settings.EMBEDDING_MODEL, "next"
    model_switch.request_switches()
    for _ in range(2):
        assert run_next()
    assert (KnowledgeBase.of(world.tenant.id).vector_space, spaces()) == (old, {old, "next"})

    world.document(library, "Late", "badgers dig", settle=False)
    world.admin.patch(f"/documents/{documents[0]}", text="beavers build")
    world.admin.delete(f"/documents/{documents[2]}")
    while run_next():
        assert [nearest(world, topic) for topic in TOPICS[1::2]] == TOPICS[1::2]

    assert (KnowledgeBase.of(world.tenant.id).vector_space, spaces()) == ("next", {"next"})
    assert [nearest(world, topic) for topic in ("badgers", "beavers")] == ["badgers dig", "beavers build"]


def test_model_that_cannot_be_loaded_leaves_the_old_one_at_work(world, library, documents, settings, caplog):
    old, settings.EMBEDDING_MODEL = settings.EMBEDDING_MODEL, "mistyped"
    settings.EMBEDDER = f"{__name__}.Picky"

    model_switch.request_switches()
    world.document(library, "Late", "badgers dig")

    assert (nearest(world, "badgers"), spaces()) == ("badgers dig", {old})
    assert "No such model" in caplog.text


def test_reembed_shows_what_is_left_and_then_does_it(world, documents, settings):
    def reembed(*arguments):
        call_command("reembed", *arguments, stdout=(output := io.StringIO()))
        return " ".join(output.getvalue().split())

    settings.EMBEDDING_MODEL = "next"
    assert "4 passages to embed" in reembed("--status")
    assert "next" not in spaces()

    assert "now searches with next" in reembed()
    assert (spaces(), nearest(world, "geckos")) == ({"next"}, "geckos climb")
    assert "already" in reembed()
