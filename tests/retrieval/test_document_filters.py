"""Filters by id and by date."""

from datetime import UTC, datetime

import pytest

from knowledge.models import Version


@pytest.mark.parametrize("leg", ["bm25", "dense", "graph"])
def test_they_apply_inside_each_leg(world, leg):
    notes = world.collection("Notes", "everyone")
    for n in range(12):
        world.document(notes, f"Canteen {n}", "The canteen menu. Canteen menu. See Old Notice.", settle=False)
    old = world.document(notes, "Old Notice", "Parking rules, bicycles, lockers and one canteen.")
    hidden = world.document(world.collection("Vault"), "Hidden", "The canteen menu.")
    Version.objects.filter(document__uuid=old).update(created_at=datetime(2024, 5, 1, 12, tzinfo=UTC))
    ann = world.user("ann")

    def found(**filters):
        return ann.search("canteen menu in Old Notice", legs=[leg], top_k=1, filters=filters)

    for filters in (
        {"documents": [old, hidden]},
        {"updated_after": "2024-05-01", "updated_before": "2024-05-01"},
    ):
        [result] = found(**filters)
        assert (result["document"]["id"], result["document"]["updated_at"]) == (old, "2024-05-01T12:00:00Z")
    assert found(documents=[]) == found(documents=[old], updated_after="2024-05-02") == []
    ann.post(
        "/search", 400, query="x", filters={"updated_after": "2025-01-01", "updated_before": "2024-01-01"}
    )
