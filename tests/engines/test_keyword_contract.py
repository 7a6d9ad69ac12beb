"""What every keyword index does."""

import pytest

from tests.engines.building import HIDDEN, OPEN, document, passage, passages_of, scope_of, without_vectors


def test_a_passage_without_vectors_is_found(keywords, tenant):
    keywords.replace(tenant, [document(1, without_vectors(11, "merger plan"))])

    assert passages_of(keywords.match(scope_of(tenant, OPEN), {"merger": 1.0}, 10)) == [11]


def test_scores_are_bm25_with_the_given_weights_in_place_of_idf(keywords, tenant):
    texts = {11: "leave leave policy", 12: "leave", 21: "travel policy for staff abroad", 22: "canteen menu"}
    keywords.replace(
        tenant,
        [
            document(1, passage(11, texts[11]), passage(12, texts[12])),
            document(2, passage(21, texts[21]), passage(22, texts[22])),
        ],
    )
    weights = {"leave": 1.0, "policy": 2.5}

    def bm25(words):
        damping = 1.2 * (0.25 + 0.75 * len(words) / 2.75)
        return sum(w * 2.2 * words.count(t) / (words.count(t) + damping) for t, w in weights.items())

    hits = keywords.match(scope_of(tenant, OPEN), weights, 10)

    assert [(hit.passage, hit.document) for hit in hits] == [(11, 1), (21, 2), (12, 1)]
    assert [hit.score for hit in hits] == pytest.approx([bm25(texts[p].split()) for p in (11, 21, 12)], 1e-4)


@pytest.mark.parametrize("term", ["pol-017", "年假", "c++", 'a"b', "terms:*", "and", "(x\\", "é", "x" * 300])
def test_a_term_matches_whole_and_is_never_query_syntax(keywords, tenant, term):
    lookalikes = f"pol 017 年 假 c a b terms x e {'x' * 255}"
    keywords.replace(tenant, [document(1, passage(1, f"{term} rest")), document(2, passage(2, lookalikes))])

    assert passages_of(keywords.match(scope_of(tenant, OPEN), {term: 1.0}, 10)) == [1]


def test_a_query_without_known_terms_finds_nothing(keywords, tenant):
    keywords.replace(tenant, [document(1, passage(1, "leave"))])

    assert keywords.match(scope_of(tenant, OPEN), {"salary": 1.0}, 10) == []
    assert keywords.match(scope_of(tenant, OPEN), {}, 10) == []


def test_a_query_may_have_thousands_of_terms(keywords, tenant):
    keywords.replace(tenant, [document(1, passage(1, "leave")), document(2, passage(2, "travel"))])
    terms = {f"word{n}": 1.0 for n in range(5000)} | {"leave": 1.0}

    assert passages_of(keywords.match(scope_of(tenant, OPEN), terms, 10)) == [1]
    assert keywords.term_counts(scope_of(tenant, OPEN), terms)[1]["leave"] == 1


def test_term_counts_are_of_passages_in_the_tenant(keywords, tenant, other_tenant):
    two_windows = passage(1, "leave leave policy").vectors.repeat(2, axis=0)
    keywords.replace(
        tenant,
        [
            document(1, passage(1, "leave leave policy", list(two_windows)), passage(2, "leave")),
            document(2, passage(3, "leave"), access_set=HIDDEN),
        ],
    )
    keywords.replace(other_tenant, [document(3, passage(4, "leave policy"))])

    total, counts = keywords.term_counts(scope_of(tenant, OPEN), ["leave", "policy", "salary"])

    assert (total, counts) == (3, {"leave": 3, "policy": 1, "salary": 0})


def test_term_counts_of_an_unknown_tenant_are_zero(keywords, tenant):
    assert keywords.term_counts(scope_of(tenant, OPEN), ["leave"]) == (0, {"leave": 0})


def test_private_statistics_ignore_hidden_passages(keywords, tenant):
    visible = [document(1, passage(1, "merger")), document(2, passage(2, "canteen"))]
    keywords.replace(tenant, visible)
    terms = {"merger": 1.0, "canteen": 1.0}
    alone = {hit.passage: hit.score for hit in keywords.match(scope_of(tenant, OPEN), terms, 10)}

    keywords.replace(tenant, [document(n, passage(n, "merger"), access_set=HIDDEN) for n in range(3, 40)])

    scope = scope_of(tenant, OPEN, private=True)
    assert keywords.term_counts(scope, terms) == (2, {"merger": 1, "canteen": 1})
    assert {hit.passage: hit.score for hit in keywords.match(scope, terms, 10)} == pytest.approx(alone, 1e-3)


def test_a_narrow_reader_among_many_hidden_matches_gets_the_same_order_and_no_filler(keywords, tenant):
    own = [
        document(1, passage(1, "tax tax rate")),
        document(2, passage(2, "tax")),
        document(3, passage(3, "soup")),
    ]
    hidden = [document(n, passage(n, "tax rate"), access_set=HIDDEN) for n in range(4, 100)]
    keywords.replace(tenant, [*own, *hidden])
    scope = scope_of(tenant, OPEN, private=True)

    assert passages_of(keywords.match(scope, {"tax": 1, "rate": 1}, 10)) == [1, 2]
    assert keywords.term_counts(scope, ["tax", "rate", "none"]) == (3, {"tax": 2, "rate": 1, "none": 0})


def test_counts_stay_the_same_when_a_reader_keeps_asking_about_typos(keywords, tenant):
    texts = {1: "tax tab tax", 2: "tax 税率", 3: "tag", 4: "tan", 5: "tap 税率", 6: "tar"}
    sets = {1: OPEN, 2: OPEN, 3: HIDDEN, 4: HIDDEN, 5: OPEN, 6: OPEN}
    keywords.replace(tenant, [document(n, passage(n, texts[n]), access_set=sets[n]) for n in texts])
    keywords.replace(tenant, [document(6)])
    scope, other = (scope_of(tenant, OPEN, included=[4], excluded=[n], private=True) for n in (5, 1))
    spellings = [f"{initial}{n}" for initial in "t税" for n in range(300)]
    asked = ["tax", "tab", "tag", "tan", "tap", "tar", "税率", *spellings]

    def held(reader):
        size, counts = keywords.term_counts(reader, asked)
        assert counts.keys() == set(asked)
        return size, {term: count for term, count in counts.items() if count}

    for _ in range(4):
        assert held(scope) == (3, {"tax": 2, "tab": 1, "tan": 1, "税率": 1})
        assert held(other) == (3, {"tax": 1, "tan": 1, "tap": 1, "税率": 2})
