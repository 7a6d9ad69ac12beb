"""What only the Elasticsearch engine does, against the real server."""

import time
from dataclasses import replace
from datetime import timedelta

import pytest

from knowledge.index.engines import keyword_index
from knowledge.index.protocols import EngineUnavailable
from tests.engines.building import HIDDEN, OPEN, SPACE, direction, document, passage, passages_of, scope_of
from tests.engines.conftest import ELASTICSEARCH
from tests.engines.installation import eventually

pytestmark = pytest.mark.services


@pytest.fixture
def index(make_engine):
    return make_engine(ELASTICSEARCH)


@pytest.fixture
def variant(index):
    return lambda **options: type(index)(replace(index.options, **options))


def leave_passages(index, tenant):
    return sorted(passages_of(index.match(scope_of(tenant, OPEN), {"leave": 1.0}, 100)))


def indexes_of(index, tenant):
    return index.client.indices.get_settings(index=f"*{tenant.hex}*").body


def test_one_refused_passage_fails_the_write(index, tenant):
    from knowledge.index.elasticsearch.errors import BulkWriteFailed

    good = document(1, passage(1, "leave"))
    without_direction = document(2, passage(2, "leave secret", [direction(0)]))

    with pytest.raises(BulkWriteFailed, match="refused 1 passages") as refusal:
        index.replace(tenant, [good, without_direction])

    assert "secret" not in str(refusal.value)
    # What the failed write left behind is found and removed by the next.
    index.replace(tenant, [document(1, passage(3, "leave"))])
    assert leave_passages(index, tenant) == [3]


def test_an_index_that_takes_no_writes_is_an_outage(index, tenant):
    index.replace(tenant, [document(1, passage(1, "leave"))])
    index.client.indices.add_block(index=f"*{tenant.hex}*", block="write")

    with pytest.raises(EngineUnavailable, match="cluster_block_exception"):
        index.replace(tenant, [document(2, passage(2, "leave"))])

    assert leave_passages(index, tenant) == [1]


def test_more_passages_and_documents_than_one_page(index, tenant, monkeypatch):
    monkeypatch.setattr("knowledge.index.elasticsearch.store.PAGE", 4)
    long = document(1, *(passage(n, "leave") for n in range(100, 110)))
    index.replace(tenant, [long, *(document(n, passage(n)) for n in range(2, 9))])

    assert index.document_ids(tenant) == set(range(1, 9))
    index.replace(tenant, [document(1, passage(105, "leave"))])
    assert leave_passages(index, tenant) == [105]


def test_a_rebuild_takes_over_only_when_finished(index, variant, tenant):
    index.replace(tenant, [document(1, passage(1, "leave")), document(2, passage(2, "leave"))])

    with variant(shards=3).rebuilding(tenant):
        index.replace(tenant, [document(1, passage(1, "leave")), document(3, passage(3, "leave"))])
        assert leave_passages(index, tenant) == [1, 2, 3]

    assert leave_passages(index, tenant) == [1, 3]
    (only,) = indexes_of(index, tenant).values()
    assert only["settings"]["index"]["number_of_shards"] == "3"


def test_an_interrupted_rebuild_changes_nothing(index, tenant):
    index.replace(tenant, [document(1, passage(1, "leave"))])
    before = set(indexes_of(index, tenant))

    with pytest.raises(KeyboardInterrupt), index.rebuilding(tenant):
        raise KeyboardInterrupt

    assert set(indexes_of(index, tenant)) == before


def test_of_two_rebuilds_at_once_the_later_wins(index, tenant):
    documents = [document(1, passage(1, "leave"))]
    index.replace(tenant, documents)
    earlier = index.rebuilding(tenant)
    earlier.__enter__()

    with index.rebuilding(tenant):
        with pytest.raises(EngineUnavailable, match="deleted or replaced"):
            earlier.__exit__(None, None, None)
        assert leave_passages(index, tenant) == [1]
        index.replace(tenant, documents)

    assert leave_passages(index, tenant) == [1]
    assert len(indexes_of(index, tenant)) == 1


def test_scores_do_not_depend_on_the_number_of_shards(index, variant, tenant, other_tenant):
    documents = [document(n, passage(n, "leave " * (n % 3) + "policy " * n)) for n in range(1, 20)]
    sharded = variant(shards=3)
    index.replace(tenant, documents)
    sharded.replace(other_tenant, documents)
    terms = {"leave": 1.0, "policy": 1.0}

    assert sharded.match(scope_of(other_tenant, OPEN), terms, 20) == index.match(
        scope_of(tenant, OPEN), terms, 20
    )
    # Asked by a process whose setting is still one shard.
    assert index.term_counts(scope_of(other_tenant, OPEN), terms) == (19, {"leave": 13, "policy": 19})


def test_counts_with_shards_that_hold_nothing(variant, tenant):
    sharded = variant(shards=4)
    sharded.replace(tenant, [document(1, passage(1, "leave"))])

    assert sharded.term_counts(scope_of(tenant, OPEN), ["leave", "pay"]) == (1, {"leave": 1, "pay": 0})
    assert sharded.term_counts(scope_of(tenant, OPEN), []) == (1, {})


def test_deleting_a_document_has_the_index_expunged(world, monkeypatch):
    expunged = []
    monkeypatch.setattr(keyword_index(), "expunge", expunged.append)
    monkeypatch.setattr("knowledge.index.compaction.EXPUNGE_AFTER", timedelta())
    plan = world.document(world.collection("Plans"), "Plan", "The merger is in May.")

    world.admin.delete(f"/documents/{plan}")
    world.settle()

    assert expunged == [world.tenant.id]


def test_expunging_takes_a_deleted_term_out_of_the_files(index, tenant):
    others = [document(n, passage(n, "leave")) for n in range(2, 100)]
    index.replace(tenant, [document(1, passage(1, "merger")), *others])
    index.replace(tenant, [document(1)])

    def passages_on_disk():
        return index.term_counts(scope_of(tenant, OPEN), ["merger"])[1]["merger"]

    assert passages_on_disk() == 1
    # The server keeps a deletion for its replicas for up to 30 seconds.
    eventually(lambda: index.expunge(tenant) or time.sleep(1) or not passages_on_disk())
    assert len(leave_passages(index, tenant)) == len(others)


@pytest.mark.parametrize(
    ("options", "reason"),
    [({"api_key": "bm86bm8="}, "401"), ({"prefix": "other"}, "403"), ({"ca_file": ""}, "TlsError")],
)
def test_a_refused_connection_is_an_outage_that_names_its_cause(variant, tenant, options, reason):
    with pytest.raises(EngineUnavailable, match=reason):
        variant(**options).replace(tenant, [document(1, passage(1))])


def test_a_user_and_password_in_the_url(index, variant, tenant):
    from deploy.services.servers import SERVERS

    server = SERVERS["elasticsearch"]
    index.replace(tenant, [document(1, passage(1, "leave"))])

    with_password = variant(api_key="", urls=[server.url.replace("//", f"//admin:{server.password}@")])

    assert leave_passages(with_password, tenant) == [1]


def test_both_legs_in_one_round_trip_and_counts_kept_until_the_revision_changes(index, tenant):
    scope, east = scope_of(tenant, OPEN, private=True), direction(100)
    assert index.match_and_nearest(scope, {"leave": 1.0}, east, SPACE, 5) == ([], [])
    index.replace(tenant, [document(1, passage(1, "leave", [east]), passage(2, "leave pay"))])
    index.follow(tenant, 1)

    both = index.match_and_nearest(scope, {"leave": 1.0}, east, SPACE, 5)
    assert both == (index.match(scope, {"leave": 1.0}, 5), index.nearest(scope, east, SPACE, 5))
    assert index.term_counts(scope, ["leave", "tax"]) == (2, {"leave": 2, "tax": 0})

    index.replace(tenant, [document(2, passage(3, "tax")), document(3, passage(4, "tax"), access_set=HIDDEN)])
    assert index.term_counts(scope, ["tax"]) == (2, {"tax": 0})
    index.follow(tenant, 2)
    assert index.term_counts(scope, ["tax"]) == (3, {"tax": 1})
