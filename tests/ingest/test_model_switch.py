import io
from importlib import import_module

import pytest
from django.apps import apps
from django.core.management import call_command

from inference.embedder import get_embedder
from inference.runtime import ModelUnavailable
from jobs.worker import run_next
from knowledge.access.sets import mark_unindexed
from knowledge.index import contents
from knowledge.index.indexing import unindexed
from knowledge.ingest import model_switch
from knowledge.models import INDEX_RECIPE, Document, KnowledgeBase, PassageVector
from memory.models import EntryIndex, Memory, Message, Thread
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


def name_model(settings, name):
    """As KNOWGATE_EMBEDDING_MODEL does."""
    settings.NAMED_EMBEDDING_MODEL = name
    settings.EMBEDDING_MODEL = name or settings.DEFAULT_EMBEDDING_MODEL


def spaces():
    return set(PassageVector.objects.values_list("space", flat=True))


def test_dense_search_is_right_at_every_step_while_documents_change(world, library, documents, settings):
    old = settings.EMBEDDING_MODEL
    name_model(settings, "next")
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
    old = settings.EMBEDDING_MODEL
    name_model(settings, "mistyped")
    settings.EMBEDDER = f"{__name__}.Picky"

    model_switch.request_switches()
    world.document(library, "Late", "badgers dig")

    assert (nearest(world, "badgers"), spaces()) == ("badgers dig", {old})
    assert "No such model" in caplog.text


def test_reembed_shows_what_is_left_and_then_does_it(world, documents, settings):
    def reembed(*arguments):
        call_command("reembed", *arguments, stdout=(output := io.StringIO()))
        return " ".join(output.getvalue().split())

    name_model(settings, "next")
    assert "4 passages to embed" in reembed("--status")
    assert "next" not in spaces()

    assert "now searches with next" in reembed()
    assert (spaces(), nearest(world, "geckos")) == ({"next"}, "geckos climb")
    assert "already" in reembed()


def test_only_reembed_or_a_worker_that_names_a_model_changes_a_chosen_one(world, documents, settings):
    def model_after(name, *steps):
        name_model(settings, name)
        for step in (*steps, model_switch.request_switches, world.settle):
            step()
        assert spaces() == {KnowledgeBase.of(world.tenant.id).vector_space}
        return spaces().pop()

    assert model_after("chosen") == "chosen"
    assert model_after("") == model_after("other") == "chosen"
    assert model_after("", model_switch.adopt_named_model) == "chosen"
    assert model_after("", lambda: call_command("reembed", "--status", stdout=io.StringIO())) == "chosen"
    assert model_after("other", model_switch.adopt_named_model) == "other"
    assert model_after("", lambda: call_command("reembed", stdout=io.StringIO())) == settings.EMBEDDING_MODEL


@pytest.mark.parametrize(("named", "stays"), [("", False), ("FIRST", True), ("theirs", True)])
def test_an_upgrade_renews_terms_and_vectors_while_searches_go_on(
    new_world, settings, monkeypatch, named, stays
):
    upgrade = import_module("knowledge.migrations.0002_recipes_and_curation")
    named = named.replace("FIRST", upgrade.FIRST_DEFAULT)
    settings.EMBEDDING_MODEL = old = named or upgrade.FIRST_DEFAULT
    settings.DEFAULT_EMBEDDING_MODEL = "new-default"
    world = new_world()
    library, admin = world.collection("Library"), world.admin
    with monkeypatch.context() as earlier:
        earlier.setattr(contents, "analyze", lambda text: ["outdated"])
        for topic in TOPICS:
            world.document(library, topic, topic)
    project, thread = admin.post("/projects", name="Zoo")["id"], admin.post("/threads")["id"]
    admin.post(f"/projects/{project}/entries", kind="decision", text="Feed the otters.")
    admin.post(f"/threads/{thread}/messages", messages=[{"role": "user", "content": "Otters?"}])
    admin.post("/memories", text="I like otters.")
    world.settle()
    cited = {topic: admin.search(topic, legs=["dense"])[0]["passage"]["id"] for topic in TOPICS}
    for model in (Memory, Message, EntryIndex):
        model.objects.update(terms=b"old!", vector=b"old!")
    KnowledgeBase.objects.update(recipe=1)
    PassageVector.objects.update(recipe=1)
    monkeypatch.setattr(model_switch, "PASSAGES_PER_STEP", 2)
    monkeypatch.setattr(model_switch, "DOCUMENTS_PER_STEP", 3)

    # Only the old default needs the variable to tell that it was named.
    name_model(settings, named if named == upgrade.FIRST_DEFAULT else "")
    upgrade.record_choices(apps, None)
    name_model(settings, "")
    now = old if stays else "new-default"
    get_embedder(now).embedded.clear()
    model_switch.request_switches()
    while run_next():
        assert nearest(world, "geckos") == "geckos climb"

    base = KnowledgeBase.of(world.tenant.id)
    assert (base.vector_space, base.recipe, base.is_behind) == (now, INDEX_RECIPE, False)
    assert set(PassageVector.objects.values_list("space", "recipe")) == {(now, INDEX_RECIPE)}
    assert all(any(topic in window for window in get_embedder(now).embedded) for topic in TOPICS)
    assert {topic: admin.search(topic, legs=["bm25"])[0]["passage"]["id"] for topic in TOPICS} == cited
    assert {model.objects.get().vector_space for model in (Memory, Thread, EntryIndex)} == {now}
    for row in (model.objects.get() for model in (Memory, Message, EntryIndex)):
        assert b"old!" not in (bytes(row.terms), bytes(row.vector))


def test_the_switch_waits_until_the_engines_have_the_new_vectors(world, documents, settings):
    old, cursor = settings.EMBEDDING_MODEL, model_switch.Cursor()
    name_model(settings, "next")
    model_switch.adopt_named_model()

    for _ in range(len(TOPICS) + 3):
        cursor = model_switch.switch_step(world.tenant.id, cursor)
    assert KnowledgeBase.of(world.tenant.id).vector_space == old

    world.settle()
    assert model_switch.switch_step(world.tenant.id, cursor) is None
    assert [nearest(world, topic) for topic in TOPICS] == TOPICS


def test_a_quick_return_to_the_old_model_finds_every_document(world, documents, settings):
    old = settings.EMBEDDING_MODEL
    for model in ("next", old):
        name_model(settings, model)
        model_switch.adopt_named_model()
        model_switch.request_switches()
        while KnowledgeBase.of(world.tenant.id).vector_space != model:
            assert run_next()
        assert [nearest(world, topic) for topic in TOPICS] == TOPICS

        mark_unindexed(world.tenant.id, Document.objects.values_list("id", flat=True))
        assert run_next()
        assert spaces() == {model}


def test_old_vectors_leave_a_few_documents_at_a_time(world, documents, settings, monkeypatch):
    monkeypatch.setattr(model_switch, "DOCUMENTS_PER_STEP", 2)
    name_model(settings, "next")
    model_switch.request_switches()
    while KnowledgeBase.of(world.tenant.id).vector_space != "next":
        assert run_next()

    waiting = [set(unindexed(world.tenant.id))]
    while run_next():
        waiting.append(set(unindexed(world.tenant.id)))

    assert max(map(len, waiting)) == 2 and len(set().union(*waiting)) == len(documents)
    assert spaces() == {"next"}
