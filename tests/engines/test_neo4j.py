"""What only the Neo4j engine does, against the real server."""

import re
from dataclasses import replace

import pytest

from knowledge.index.protocols import EdgeKind, EngineUnavailable
from tests.engines.building import OPEN, document, scope_of
from tests.engines.conftest import NEO4J

pytestmark = pytest.mark.services


@pytest.fixture
def graph(make_engine):
    return make_engine(NEO4J)


def test_no_link_crosses_tenants_even_when_hashes_collide(graph, tenant, other_tenant):
    graph.replace(tenant, [document(1, edges={1: EdgeKind.MENTION, 2: EdgeKind.NAME})])
    graph.replace(other_tenant, [document(2, edges={1: EdgeKind.NAME, 2: EdgeKind.MENTION})])
    scope = scope_of(tenant, OPEN, included=[2])

    assert graph.links_from(scope, [1, 2]) == []
    assert graph.links_to(scope, [1, 2], 10) == []
    assert not graph.mention_counts(scope, [2], 10).get(2)


def test_a_name_is_kept_only_while_a_document_uses_it(graph, tenant):
    def names():
        query = "MATCH (name:Name {tenant: $tenant}) RETURN name.hash"
        return {row[0] for row in graph._writer.execute_query(query, tenant=tenant.hex).records}

    shared = {1: EdgeKind.MENTION}
    graph.replace(tenant, [document(1, edges=shared | {2: EdgeKind.NAME}), document(2, edges=shared)])

    graph.replace(tenant, [document(1)])
    assert names() == {1}
    graph.drop(tenant)
    assert names() == set()


@pytest.mark.parametrize(
    "name", ["NAMED", "LINKS_FROM", "LINKS_TO", "MENTIONS", "AROUND", "DOCUMENT_IDS", "HOLDINGS"]
)
def test_no_query_scans_the_graphs_of_other_tenants(graph, tenant, name):
    from knowledge.graph import neo4j

    def operators(plan):
        return [plan["operatorType"], *(o for child in plan.get("children", []) for o in operators(child))]

    graph.replace(tenant, [document(1, edges={1: EdgeKind.NAME})])

    queries = getattr(neo4j, name)

    for query in queries.values() if isinstance(queries, dict) else [queries]:
        plan = graph._writer.execute_query(f"EXPLAIN {query}").summary.plan
        assert any("IndexSeek" in operator for operator in operators(plan))
        assert not any("Scan" in operator for operator in operators(plan))


def test_a_wrong_password_is_an_outage_that_names_its_cause(graph, tenant):
    refused = type(graph)(replace(graph.options, url=re.sub(r":\w+@", ":wrong@", graph.options.url)))

    with pytest.raises(EngineUnavailable, match="Unauthorized"):
        refused.named(scope_of(tenant, OPEN), [1])
