"""A mistyped server setting is refused at start, by name, and without showing its password."""

import os
import runpy

import pytest
from django.core.exceptions import ImproperlyConfigured

from knowgate.settings import servers


@pytest.fixture
def load(monkeypatch):
    for name in [name for name in os.environ if name.startswith("KNOWGATE_")]:
        monkeypatch.delenv(name)

    def load(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"KNOWGATE_{name}", value)
        return runpy.run_path(servers.__file__)

    return load


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://me:hunter2@127.0.0.1/knowgate"),
        ("DATABASE_URL", "postgresql://me:hunter2/x@127.0.0.1/knowgate"),
        ("ELASTICSEARCH_URL", "127.0.0.1:9200"),
        ("NEO4J_URL", "http://me:hunter2@127.0.0.1:7474"),
        ("BROKER_URL", "amqp://me:hunter2@127.0.0.1"),
        ("ENGINE_TIMEOUT", "soon"),
        ("ENGINE_TIMEOUT", "0"),
    ],
)
def test_a_bad_value(load, name, value):
    with pytest.raises(ImproperlyConfigured, match=f"KNOWGATE_{name}") as refusal:
        load(**{name: value})

    assert "hunter2" not in str(refusal.value)


def test_each_url_moves_only_its_own_part(load):
    loaded = load(ELASTICSEARCH_URL="http://127.0.0.1:9200, http://127.0.0.1:9201 ", NEO4J_URL="")

    assert loaded["ELASTICSEARCH"]["urls"] == ["http://127.0.0.1:9200", "http://127.0.0.1:9201"]
    assert loaded["DATABASES"]["default"]["ENGINE"].endswith("sqlite3")
    assert not loaded["NEO4J"]
    assert not loaded["BROKER_URL"]
