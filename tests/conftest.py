import gc

import pytest
from django.db import connection, connections
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from knowledge.index.engines import all_engines
from tests.context.fake_llm import listening
from tests.migrated import copy_migrated
from tests.world import World

# Django's queries make garbage fast, and each full collection goes through all that was ever imported.
gc.set_threshold(50_000)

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


@pytest.fixture(scope="session")
def django_db_keepdb(django_db_keepdb):
    return django_db_keepdb or connection.vendor == "sqlite"


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_modify_db_settings):
    for each in connections.all():
        if each.vendor == "sqlite":
            copy_migrated(each.alias, each.settings_dict["TEST"]["NAME"])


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
def llm_to_register(settings):
    settings.OUTBOUND_HOSTS = ["127.0.0.1"]
    with listening() as llm:
        yield llm


@pytest.fixture
def real_embedder(settings):
    settings.EMBEDDER = "inference.embedder.LocalEmbedder"
