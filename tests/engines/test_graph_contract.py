"""What every graph store does."""

import pytest

from knowledge.index.protocols import EdgeKind, FetchesAhead, Link
from tests.engines.building import HIDDEN, OPEN, document, scope_of

# Names are signed 64-bit hashes, so the extremes must survive.
HANDBOOK, POLICY, MERGER, NOBODY = 2**63 - 1, -(2**63), 3, 4
NAME, MENTION, LINK, CURATED = EdgeKind


@pytest.fixture
def company(graph, tenant):
    graph.replace(
        tenant,
        [
            document(1, edges={HANDBOOK: NAME, POLICY: LINK, MERGER: MENTION, NOBODY: MENTION}),
            document(2, edges={POLICY: NAME, HANDBOOK: CURATED}),
            document(3, edges={MERGER: NAME, POLICY: MENTION}, access_set=HIDDEN),
            document(4, edges={POLICY: NAME}),
        ],
    )


def test_named_lists_the_documents_in_scope(graph, tenant, company):
    found = graph.named(scope_of(tenant, OPEN), [POLICY, HANDBOOK, MERGER, NOBODY, 99])

    assert found == {POLICY: [2, 4], HANDBOOK: [1]}


def test_links_from_keep_their_name_and_kind(graph, tenant, company):
    links = graph.links_from(scope_of(tenant, OPEN), [1, 2])

    assert sorted(links) == [
        Link(1, 2, POLICY, LINK),
        Link(1, 4, POLICY, LINK),
        Link(2, 1, HANDBOOK, CURATED),
    ]


def test_links_to_come_from_sources_in_scope(graph, tenant, company):
    assert graph.links_to(scope_of(tenant, OPEN), [2], 10) == [Link(1, 2, POLICY, LINK)]
    assert sorted(graph.links_to(scope_of(tenant, OPEN, HIDDEN), [2], 10)) == [
        Link(1, 2, POLICY, LINK),
        Link(3, 2, POLICY, MENTION),
    ]


def test_no_step_starts_at_a_hidden_document(graph, tenant, company):
    assert graph.links_from(scope_of(tenant, OPEN), [3]) == []
    assert graph.links_to(scope_of(tenant, OPEN), [3], 10) == []


def test_included_and_excluded_documents_hold_at_both_ends(graph, tenant, company):
    scope = scope_of(tenant, OPEN, included=[3], excluded=[2])

    assert {(link.source, link.target) for link in graph.links_from(scope, [1, 2, 3])} == {
        (1, 3),
        (1, 4),
        (3, 4),
    }
    assert {(link.source, link.target) for link in graph.links_to(scope, [1, 2, 3], 10)} == {(1, 3)}


def test_hidden_sources_do_not_use_up_the_limit(graph, tenant):
    crowd = [
        document(n, edges={POLICY: MENTION}, access_set=OPEN if n % 20 == 0 else HIDDEN)
        for n in range(2, 102)
    ]
    graph.replace(tenant, [document(1, edges={POLICY: NAME}), *crowd])

    sources = [link.source for link in graph.links_to(scope_of(tenant, OPEN), [1], 3)]

    assert sources == [20, 40, 60]


def test_links_do_not_depend_on_the_order_of_arrival(graph, tenant):
    graph.replace(tenant, [document(1, edges={POLICY: MENTION})])
    graph.replace(tenant, [document(2, edges={POLICY: NAME})])
    graph.replace(tenant, [document(3, edges={POLICY: MENTION})])

    assert {link.source for link in graph.links_to(scope_of(tenant, OPEN), [2], 10)} == {1, 3}


def test_an_edge_goes_with_the_document_that_states_it(graph, tenant, company):
    graph.replace(tenant, [document(1, edges={HANDBOOK: NAME}), document(4)])
    scope = scope_of(tenant, OPEN, HIDDEN)

    assert sorted(graph.links_from(scope, [1, 2, 3])) == [
        Link(2, 1, HANDBOOK, CURATED),
        Link(3, 2, POLICY, MENTION),
    ]


@pytest.mark.parametrize(("private", "cap", "expected"), [(False, 10, 2), (False, 1, 1), (True, 10, 1)])
def test_mention_counts(graph, tenant, company, private, cap, expected):
    counts = graph.mention_counts(scope_of(tenant, OPEN, private=private), [POLICY, 99], cap)

    assert counts[POLICY] == expected
    assert not counts.get(99)


def test_nothing_asked_is_nothing_found(graph, tenant, company):
    scope = scope_of(tenant, OPEN)

    assert graph.named(scope, []) == graph.mention_counts(scope, [], 10) == {}
    assert graph.links_from(scope, []) == graph.links_to(scope, [], 10) == []


@pytest.mark.parametrize("private", [False, True])
def test_what_is_fetched_ahead_is_what_single_questions_give(graph, tenant, private):
    if not isinstance(graph, FetchesAhead):
        pytest.skip("It makes no round trips.")
    rare, common, other = 501, 502, 503
    named = {rare: NAME, common: MENTION}
    graph.replace(
        tenant,
        [
            document(1, edges=named),
            document(2, edges=named, access_set=HIDDEN),
            document(3, edges={other: NAME, rare: LINK}),
            *(document(n, edges={common: NAME, other: MENTION}) for n in range(4, 10)),
        ],
    )
    scope = scope_of(tenant, OPEN, private=private)

    answers = [
        (
            each.named(scope, [rare, common]),
            each.links_from(scope, [1, 2, 3, 4]),
            each.mention_counts(scope, [rare, common, other], 5),
        )
        for each in (graph, graph.fetched_ahead(scope, [rare, common], [2, 3], 5))
    ]

    assert answers[0] == answers[1] and len(answers[0][1]) == 8
