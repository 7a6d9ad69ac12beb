"""However a word is typed, it finds its passage."""

import pytest

from knowledge.index.prose import prose


@pytest.fixture
def notes(world):
    return world.collection("Notes", "everyone")


@pytest.mark.parametrize(
    ("typed", "written", "lookalike"),
    [
        ("guarentee", "The guarantee lasts a year.", "The guard leaves at six."),
        ("reimbursment", "Reimbursement takes a week.", "Reinforcement takes a week."),
        ("tidewrne", "Tidewren was founded here.", "The tide was low here."),
        ("華東倉庫", "华东仓库周一盘点。", "华南车库周一清洗。"),
        ("华东仓库", "華東倉庫週一盤點。", "華南車庫週一清洗。"),
        ("ZX4410", "Order part ZX-4410.", "Order part ZX-4401."),
        ("ZX-4410", "Order part ZX4410.", "Order part ZX 17 or 4410."),
        ("4.2.7", "Fixed in v4.2.7 today.", "Fixed in v4.7.2 today."),
        ("v4.2.7", "Fixed in 4.2.7 today.", "Fixed in 7.2.4 today."),
        ("48250", "It cost 48,250 euros.", "It cost 48 or 250 euros."),
        ("48,250", "It cost 48250 euros.", "It cost 48 or 250 euros."),
        ('"from the dock to the yard"', "Carry it from the dock to the yard by hand.", "Yard to dock."),
        ("“先付款后发货”", "对于新的客户一律先付款后发货。", "先发货后付款。"),
    ],
)
def test_another_spelling_finds_the_passage_first(world, notes, typed, written, lookalike):
    world.document(notes, "Near", lookalike, settle=False)
    world.document(notes, "Right", written)

    assert world.admin.titles(typed, legs=["bm25"])[0] == "Right"


def test_a_correction_comes_only_from_text_that_the_reader_may_see(world, notes):
    world.document(notes, "Menu", "The canteen opens at noon.", settle=False)
    world.document(world.collection("Board"), "Plan", "The acquisition closes in May.")
    query = "cantene aquisition"

    assert world.user("ana").post("/search", query=query)["corrections"] == {"cantene": "canteen"}
    assert world.admin.post("/search", query=query)["corrections"]["aquisition"] == "acquisition"


def test_a_correction_follows_new_text_and_revocations(world, notes):
    world.document(notes, "Menu", "The canteen opens at noon.")
    board, ana = world.collection("Board", "everyone"), world.user("ana")

    def corrections():
        return ana.post("/search", query="acquisiton")["corrections"]

    assert corrections() == {}
    world.document(board, "Plan", "The acquisition closes in May.")
    assert corrections() == corrections() == {"acquisiton": "acquisition"}
    world.admin.put(f"/collections/{board}/grants", grants=[])
    assert corrections() == {}


def test_a_real_word_that_no_document_has_is_not_corrected(world, notes):
    world.document(notes, "Tenders", "Send the band a bid.")

    assert world.admin.post("/search", query="bank")["corrections"] == {}


@pytest.mark.parametrize(
    ("markdown", "read"),
    [
        ("See [the form](https://example.com/a_(b)).", "See the form."),
        ('Ask {% slack "help" %}[HR]({{ site.url }}/hr/)', "Ask  HR"),
        ("![A map](map.png) <b>here</b>", "A map  here "),
        ("Write `{{ name }}` if a < b", "Write `{{ name }}` if a < b"),
    ],
)
def test_what_a_reader_does_not_read_is_left_out(markdown, read):
    assert prose(markdown) == read


def test_a_links_target_is_shown_and_not_searched(world, notes):
    world.document(notes, "Forms", "Use [the claim form](https://example.com/zeppelin).")

    assert world.admin.search("zeppelin", legs=["bm25"]) == []
    assert "example.com/zeppelin" in world.admin.search("claim form")[0]["text"]


def test_front_matters_keywords_find_the_page(world, notes):
    page = b"---\ntitle: Leave\nkeywords: [sabbatical]\n---\n\nYou may rest for a month."
    world.admin.upload("leave.md", page, collection=notes)
    world.settle()

    assert world.admin.titles("sabbatical", legs=["bm25"]) == ["Leave"]
