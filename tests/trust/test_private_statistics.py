"""By default hidden documents move nothing. With the setting off they do, which shows that these tests can fail."""

import pytest

from knowledge.index.engines import keyword_index


def hide(world, text):
    world.admin.post("/documents/bulk", documents=[{"collection": "Vault", "title": "x", "text": text}] * 30)
    world.settle()


@pytest.fixture(params=[False, True], ids=["off", "default"])
def private(request, world):
    if not request.param:
        world.admin.patch("/search/settings", private_statistics=False)
    world.collection("Shelf", "everyone"), world.collection("Vault")
    return request.param


def test_the_order_of_hits_tells_which_word_hidden_documents_hold(world, private):
    for title, text in {"A": "alder alder oak", "B": "birch oak oak"}.items():
        world.document("Shelf", title, text)
    ana = world.user("ana")

    def seen():
        hits = ana.search("alder birch", legs=["bm25"])
        return [(hit["document"]["title"], hit["relevance"]) for hit in hits]

    alone = seen()
    hide(world, "alder elm elm")

    assert [title for title, _ in alone] == ["A", "B"]
    assert seen() == alone if private else [title for title, _ in seen()] == ["B", "A"]


def test_the_graphs_weights_tell_which_name_hidden_documents_mention(world, private):
    world.document("Shelf", "Cedar Notes", "Nothing in common.")
    world.document("Shelf", "Alder Report", "It continues in Cedar Notes.")
    ana = world.user("ana")

    def seen():
        return [
            (hit["document"]["title"], hit["score"]) for hit in ana.search("Alder Report", legs=["graph"])
        ]

    alone = seen()
    hide(world, "All is explained by Cedar Notes.")

    assert len(alone) == 2
    assert (seen() == alone) is private


def test_no_field_of_a_reply_moves_with_hidden_words_or_lengths(world, private):
    world.document("Shelf", "Menu", "The canteen opens at noon.", settle=False)
    world.document("Shelf", "Guesses", "Perhaps the price is 410, 420 or 430, as they say in the canteen.")
    ana = world.user("ana")

    def seen():
        queries = ("canteen takeover", "canteen takeovre", "canteen 420")
        return [ana.post(path, query=q) for path in ("/search", "/context", "/answer") for q in queries]

    alone = seen()
    hide(world, "The takeover price is 420. " + "More is said about it. " * 40)

    assert (seen() == alone) is private


def test_a_metadata_filter_keeps_statistics_private_too(world, private):
    world.document("Shelf", "A", "alder oak", metadata={"kind": "tree"})
    ana = world.user("ana")

    def relevance():
        return ana.search("alder birch", legs=["bm25"], filters={"metadata": {"kind": "tree"}})[0][
            "relevance"
        ]

    alone = relevance()
    hide(world, "birch elm")

    assert (relevance() == alone) is private


def test_which_terms_are_too_common_to_search_by_does_not_depend_on_hidden_ones(world, private, monkeypatch):
    monkeypatch.setattr("knowledge.retrieval.terms.COMMON_PASSAGES", 25)
    monkeypatch.setattr("knowledge.retrieval.terms.NEGLIGIBLE_SHARE", 0.5)
    texts = ["alder birch"] * 3 + ["alder oak"] * 20
    world.admin.post(
        "/documents/bulk", documents=[{"collection": "Shelf", "title": "x", "text": text} for text in texts]
    )
    world.settle()
    ana, asked = world.user("ana"), []
    match = type(keyword_index()).match

    def noting(index, scope, terms, limit):
        asked.append(set(terms))
        return match(index, scope, terms, limit)

    monkeypatch.setattr(type(keyword_index()), "match", noting)

    def searched_by():
        asked.clear()
        assert len(ana.search("alder birch", legs=["bm25"])) == 10
        return list(asked)

    assert searched_by() == [{"alder", "birch"}]
    hide(world, "alder elm")

    # Where the common term is left out, it still fills the places that the other leaves.
    assert searched_by() == ([{"alder", "birch"}] if private else [{"birch"}, {"alder", "birch"}])
