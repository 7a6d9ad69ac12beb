from itertools import permutations

import pytest

REFERENCES = {
    "title": ({"title": "Expense Rules"}, "Claims follow the Expense Rules."),
    "code": ({"title": "POL-017 Expenses"}, "Claims follow POL-017."),
    "alias": (
        {"title": "Expenses", "metadata": {"aliases": ["Green Book"]}},
        "Claims follow the Green Book.",
    ),
    "book marks": ({"title": "差旅费管理办法"}, "报销按《差旅费管理办法》执行。"),
    "link": ({"title": "Expenses", "external_id": "hr/costs.md"}, "Claims follow [these](../hr/costs.md)."),
    "opening": (
        {"title": "scan_0042", "text": "Amber Scheme is how we repay."},
        "Claims follow the Amber Scheme.",
    ),
}


@pytest.mark.parametrize(("target", "reference"), REFERENCES.values(), ids=REFERENCES)
def test_a_named_document_brings_what_it_refers_to(world, target, reference):
    collection = world.collection("All")
    world.document(collection, "Offsite Guide", reference)
    world.document(collection, "Canteen Menu", "Soup.")
    world.document(collection, **{"text": "Keep receipts.", **target})

    assert world.admin.titles("what does the offsite guide say", legs=["graph"]) == [
        "Offsite Guide",
        target["title"],
    ]


def test_the_order_of_ingestion_changes_nothing(new_world):
    texts = {
        "Alder Report": "See Birch Memo and POL-9.",
        "Birch Memo": "See POL-9.",
        "POL-9 Cedar": "See Birch Memo.",
    }
    found = set()
    for titles in list(permutations(texts))[::2]:
        world = new_world()
        collection = world.collection("All")
        for title in titles:
            world.document(collection, title, texts[title])
        results = world.admin.search("Alder Report", legs=["graph"])
        found.add(
            frozenset((result["document"]["title"], result["legs"]["graph"] == 1) for result in results)
        )

    assert found == {frozenset({("Alder Report", True), ("Birch Memo", False), ("POL-9 Cedar", False)})}


def test_a_curated_relation_is_followed_until_it_is_removed(world):
    collection = world.collection("All")
    source, target = (world.document(collection, title, "Text.") for title in ("Alder Report", "Birch Memo"))

    relation = world.admin.post(f"/documents/{source}/relations", target=target, label="amended by")
    world.settle()
    assert world.admin.titles("Alder Report", legs=["graph"]) == ["Alder Report", "Birch Memo"]

    world.admin.delete(f"/documents/{source}/relations/{relation['id']}")
    world.settle()
    assert world.admin.titles("Alder Report", legs=["graph"]) == ["Alder Report"]
