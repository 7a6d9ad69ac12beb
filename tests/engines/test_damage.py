"""An index that is lost is reported, and filled again without anybody's help."""

import pytest
from django.test import Client

from jobs.worker import run_next
from knowledge.index import damage, tantivy
from knowledge.index.engines import graph_store, keyword_index
from knowledge.models import KnowledgeBase

TOPICS = ["otters swim", "falcons dive", "camels walk"]


def rewriting(pattern, change):
    def harm(index, tenant):
        if not isinstance(index, tantivy.TantivyIndex):
            pytest.skip("It has no files here.")
        for path in index.folder(tenant).glob(pattern):
            path.write_bytes(change(path.read_bytes()))

    return harm


HARMS = {
    "deleted": lambda index, tenant: index.drop(tenant),
    "catalogue garbled": rewriting("meta.json", lambda data: b"garbage"),
    "segments emptied": rewriting("*.idx", lambda data: b""),
    "one bit flipped": rewriting("*.term", lambda data: bytes([data[0] ^ 1]) + data[1:]),
}


@pytest.fixture
def shelf(world, monkeypatch):
    monkeypatch.setattr(tantivy, "LOOK_EVERY_SECONDS", -1)
    monkeypatch.setattr(damage, "DOCUMENTS_PER_STEP", 2)
    shelf = world.collection("Shelf", "everyone")
    for topic in TOPICS:
        world.document(shelf, topic, topic, settle=False)
    world.settle()
    assert degraded(world) == []
    return shelf


def degraded(world):
    return world.admin.post("/search", query="otters swim")["degraded"]


def assert_whole(world):
    assert degraded(world) == damage.degraded_legs() == []
    assert [world.admin.titles(topic, legs=["bm25"]) for topic in TOPICS] == [[topic] for topic in TOPICS]


@pytest.mark.parametrize("harm", HARMS)
def test_searches_say_degraded_until_the_worker_has_mended_it(world, shelf, harm):
    HARMS[harm](keyword_index(), world.tenant.id)

    assert "bm25" in degraded(world)
    while run_next():
        assert "bm25" in degraded(world) or len(keyword_index().document_ids(world.tenant.id)) == 3

    assert_whole(world)


@pytest.mark.transactional
def test_readiness_names_a_lost_leg(world, shelf):
    keyword_index().drop(world.tenant.id)
    damage.check_all_indexes()

    while (response := Client().get("/readyz")).json().get("code") == "starting":
        pass

    assert response.status_code == 200
    assert response.json()["status"] == "degraded" and "bm25" in response.json()["degraded"]


@pytest.mark.parametrize("harm", HARMS)
def test_a_new_document_does_not_hide_the_loss(world, shelf, harm):
    HARMS[harm](keyword_index(), world.tenant.id)

    world.document(shelf, "Late", "badgers dig")

    assert_whole(world)


def test_a_second_loss_during_the_rebuild_starts_it_again(world, shelf):
    keyword_index().drop(world.tenant.id)
    damage.check_all_indexes()
    while not keyword_index().document_ids(world.tenant.id):
        assert run_next()
    keyword_index().drop(world.tenant.id)

    world.settle()

    assert_whole(world)


def test_a_lost_graph_is_found_by_the_regular_check(world, shelf):
    graph_store().drop(world.tenant.id)

    damage.check_all_indexes()
    assert degraded(world) == ["graph"]
    world.settle()

    assert len(graph_store().document_ids(world.tenant.id)) == 3 and degraded(world) == []


def test_a_tenant_that_has_deleted_everything_has_lost_nothing(world, shelf):
    for document in world.admin.get("/documents")["results"]:
        world.admin.delete(f"/documents/{document['id']}")
    world.settle()

    damage.check_all_indexes()

    assert KnowledgeBase.of(world.tenant.id).rebuilding == degraded(world) == []
