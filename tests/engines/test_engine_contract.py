"""What every engine does, whatever it searches by: scopes, tenants, replacing and forgetting."""

from knowledge.index.protocols import EdgeKind, Holding
from tests.engines.building import (
    BUDGET_NAME,
    HIDDEN,
    OPEN,
    OTHER_BUDGET_NAME,
    direction,
    document,
    passage,
    scope_of,
)


def about_budgets(id, access_set=OPEN, *, strongly=False, name=BUDGET_NAME):
    """A document that `find` finds in any kind of engine."""
    text, window = ("budget", direction(100)) if strongly else ("draft budget for it", direction(60, 80))
    return document(id, passage(id, text, [window]), access_set=access_set, edges={name: EdgeKind.NAME})


def test_an_unknown_tenant_has_nothing(engine, find, tenant):
    assert find(scope_of(tenant, OPEN)) == set()
    assert engine.document_ids(tenant) == set()
    engine.replace(tenant, [])
    engine.replace(tenant, [document(1)])
    assert engine.document_ids(tenant) == set()


def test_the_scope_decides(engine, find, tenant):
    engine.replace(
        tenant, [about_budgets(1), about_budgets(2), about_budgets(3, HIDDEN), about_budgets(4, 3)]
    )

    assert find(scope_of(tenant)) == set()
    assert find(scope_of(tenant, excluded=[1])) == set()
    assert find(scope_of(tenant, 99)) == set()
    assert find(scope_of(tenant, OPEN)) == {1, 2}
    assert find(scope_of(tenant, OPEN, 3)) == {1, 2, 4}
    assert find(scope_of(tenant, included=[3])) == {3}
    assert find(scope_of(tenant, OPEN, included=[3], excluded=[2])) == {1, 3}
    assert find(scope_of(tenant, OPEN, included=[2], excluded=[1, 2])) == {2}


def test_a_scope_may_hold_very_many_ids(engine, find, tenant):
    last = 70_000
    engine.replace(
        tenant, [about_budgets(1, last), about_budgets(last, last), about_budgets(2 * last, HIDDEN)]
    )
    scope = scope_of(
        tenant, *range(3, last + 1), excluded=range(2, last + 1), included=range(last + 1, 2 * last + 1)
    )

    assert find(scope) == {1, 2 * last}


def test_hidden_documents_do_not_crowd_out_visible_ones(engine, find, tenant):
    hidden = [about_budgets(n, HIDDEN, strongly=True) for n in range(1, 600)]
    engine.replace(tenant, [*hidden, about_budgets(600)])

    assert find(scope_of(tenant, OPEN)) == {600}


def test_tenants_are_apart(engine, find, tenant, other_tenant):
    engine.replace(tenant, [about_budgets(1)])
    engine.replace(other_tenant, [about_budgets(2, name=OTHER_BUDGET_NAME)])

    assert find(scope_of(tenant, OPEN, included=[2])) == {1}
    assert engine.document_ids(other_tenant) == {2}


def test_a_new_access_set_holds_at_once(engine, find, tenant):
    scope = scope_of(tenant, OPEN)
    engine.replace(tenant, [about_budgets(1), about_budgets(2)])
    assert find(scope) == {1, 2}

    engine.replace(tenant, [about_budgets(1, HIDDEN)])

    assert find(scope) == {2}
    assert find(scope_of(tenant, HIDDEN)) == {1}


def test_replacing_leaves_nothing_of_the_old_content(engine, find, tenant):
    engine.replace(tenant, [about_budgets(1), about_budgets(2)])

    unrelated = document(1, passage(9, "menu", [direction(-100)]), edges={1: EdgeKind.NAME})
    engine.replace(tenant, [unrelated])

    assert find(scope_of(tenant, OPEN)) == {2}
    assert engine.document_ids(tenant) == {1, 2}


def test_an_empty_document_is_removed(engine, find, tenant):
    engine.replace(tenant, [about_budgets(1), about_budgets(2)])

    engine.replace(tenant, [document(1)])

    assert find(scope_of(tenant, OPEN, included=[1])) == {2}
    assert engine.document_ids(tenant) == {2}


def test_holdings_are_every_entry_with_its_access_set(engine, tenant, other_tenant):
    assert engine.holdings(tenant) == set()
    edges = {11: EdgeKind.NAME, 12: EdgeKind.MENTION}
    engine.replace(tenant, [document(1, passage(11), passage(12), edges=edges), about_budgets(2)])
    engine.replace(tenant, [about_budgets(2, HIDDEN, name=2)])
    engine.replace(other_tenant, [about_budgets(3)])

    assert engine.holdings(tenant) == {Holding(1, OPEN, 11), Holding(1, OPEN, 12), Holding(2, HIDDEN, 2)}


def test_ids_may_exceed_32_bits(engine, find, tenant):
    large = 2**40 + 1
    engine.replace(tenant, [about_budgets(large, large)])

    assert find(scope_of(tenant, large)) == {large}


def test_a_dropped_tenant_can_start_again(engine, find, tenant, other_tenant):
    engine.replace(tenant, [about_budgets(1)])
    engine.replace(other_tenant, [about_budgets(2, name=OTHER_BUDGET_NAME)])
    assert find(scope_of(tenant, OPEN)) == {1}

    engine.drop(tenant)
    engine.drop(tenant)

    assert find(scope_of(tenant, OPEN)) == engine.document_ids(tenant) == set()
    assert find(scope_of(other_tenant, OPEN)) == {2}
    engine.replace(tenant, [about_budgets(3)])
    assert find(scope_of(tenant, OPEN)) == {3}
