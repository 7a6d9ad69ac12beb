"""Filters on metadata read a copy in memory, which has to follow every change."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.world import grant


@pytest.fixture
def shelf(world):
    return world.collection("Shelf", "everyone")


def found(api, **metadata):
    return sorted(api.titles("leave", filters={"metadata": metadata}))


def test_values_match_by_json_type_and_lists_by_any_item(world, shelf):
    values = {"one": 1, "text": "1", "list": [2, "x"], "nested": {"a": 1}, "null": None, "minus": -2}
    for title, value in values.items():
        world.document(shelf, title, "Leave.", metadata={"k": value, "all": True}, settle=False)
    world.settle()

    for title, value in values.items():
        assert found(world.admin, k=value, all=True) == [title]
    assert found(world.admin, k=[1.0, "x"]) == ["list", "one"]
    assert found(world.admin, k=-1) == found(world.admin, k=[]) == found(world.admin, other=None) == []


@pytest.mark.parametrize("settle", [False, True])
def test_changes_hold_at_once_whether_or_not_they_are_indexed(world, shelf, settle):
    ana = world.user("ana")
    moved, closed, gone, _ = (
        world.document(shelf, title, "Leave.", metadata={"region": "EU"}) for title in "ABCD"
    )
    assert found(ana, region="EU") == list("ABCD")

    world.admin.patch(f"/documents/{moved}", metadata={"region": "US"})
    world.admin.patch(f"/documents/{closed}", inherit_access=False)
    world.admin.delete(f"/documents/{gone}")
    if settle:
        world.settle()
    assert (found(ana, region="EU"), found(ana, region="US")) == (["D"], ["A"])

    world.admin.put(f"/documents/{closed}/grants", grants=[grant(user="ana")])
    assert found(ana, region="EU") == ["B", "D"]


def test_a_value_cannot_be_probed_once_it_is_masked(world, shelf):
    ana = world.user("ana")
    world.document(shelf, "Leave", "Leave.", metadata={"owner": "bo@example.com"})
    assert found(ana, owner="bo@example.com") == ["Leave"]

    world.admin.patch(f"/collections/{shelf}", mask_contacts=True)

    assert (found(ana, owner="bo@example.com"), found(ana, owner="[EMAIL]")) == ([], ["Leave"])


def test_a_new_value_reads_no_document_again(world, shelf):
    world.document(shelf, "Leave", "Leave.", metadata={"region": "EU"})
    found(world.admin, region="EU")

    with CaptureQueriesContext(connection) as queries:
        assert found(world.admin, region=["US", "EU"]) == ["Leave"]

    assert not [query for query in queries if '"index_revision" >' in query["sql"]]
