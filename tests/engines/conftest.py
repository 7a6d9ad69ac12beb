"""Each contract test runs once on the embedded engine and once on the real server."""

from uuid import uuid4

import pytest
from django.utils.module_loading import import_string

from tests.engines.building import BUDGET_NAME, OTHER_BUDGET_NAME, SPACE, direction, documents_of

ELASTICSEARCH = "knowledge.index.elasticsearch.ElasticsearchIndex"
NEO4J = "knowledge.graph.neo4j.Neo4jGraph"
SQL_GRAPH = "tests.engines.sql_graph.SqlGraphWithRows"
IMPLEMENTATIONS = {
    "keywords": {"tantivy": "knowledge.index.tantivy.TantivyIndex", "elasticsearch": ELASTICSEARCH},
    "vectors": {"scan": "knowledge.index.vector_memory.VectorMemory", "elasticsearch": ELASTICSEARCH},
    "graph": {"sql": SQL_GRAPH, "neo4j": NEO4J},
}


MARKS = {"elasticsearch": pytest.mark.services, "neo4j": pytest.mark.services, "sql": pytest.mark.django_db}


def cases(*kinds):
    return [
        pytest.param(
            (kind, path),
            id=f"{kind}-{name}",
            marks=MARKS.get(name, ()),
        )
        for kind in kinds
        for name, path in IMPLEMENTATIONS[kind].items()
    ]


@pytest.fixture
def tenant():
    return uuid4()


@pytest.fixture
def other_tenant():
    return uuid4()


@pytest.fixture
def make_engine(tenant, other_tenant):
    made = []

    def make(path):
        made.append(import_string(path)())
        return made[-1]

    yield make
    for engine in made:
        engine.drop(tenant)
        engine.drop(other_tenant)


@pytest.fixture(params=cases("keywords"))
def keywords(request, make_engine):
    return make_engine(request.param[1])


@pytest.fixture(params=cases("vectors"))
def vectors(request, make_engine):
    return make_engine(request.param[1])


@pytest.fixture(params=cases("graph"))
def graph(request, make_engine):
    return make_engine(request.param[1])


@pytest.fixture(params=cases(*IMPLEMENTATIONS))
def any_case(request):
    return request.param


@pytest.fixture
def engine(any_case, make_engine):
    return make_engine(any_case[1])


@pytest.fixture
def find(any_case, engine, tenant):
    """The documents about budgets, asked for in this kind of engine's own way."""

    def named(scope):
        name = BUDGET_NAME if scope.tenant == tenant else OTHER_BUDGET_NAME
        return set(engine.named(scope, [name]).get(name, []))

    return {
        "keywords": lambda scope: documents_of(engine.match(scope, {"budget": 1.0}, 5)),
        "vectors": lambda scope: documents_of(
            hit for hit in engine.nearest(scope, direction(100), SPACE, 5) if hit.score > 0
        ),
        "graph": named,
    }[any_case[0]]
