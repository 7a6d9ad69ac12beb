import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from knowledge.index.engines import all_engines
from tests.world import World

hypothesis_settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that have a world may use every database. Mark `transactional` those that use threads or a live server."""
    for item in items:
        if "new_world" in item.fixturenames:
            transactional = item.get_closest_marker("transactional") is not None
            item.add_marker(pytest.mark.django_db(databases="__all__", transaction=transactional))


@pytest.fixture
def new_world(_django_db_helper):
    worlds = []

    def make():
        worlds.append(World())
        return worlds[-1]

    yield make
    for world in worlds:
        for engine in all_engines():
            engine.drop(world.tenant.id)


@pytest.fixture
def world(new_world):
    return new_world()


@pytest.fixture
def real_embedder(settings):
    settings.EMBEDDER = "inference.embedder.LocalEmbedder"
