"""docker-compose.yml, as Docker Compose reads it."""

import subprocess

import pytest

from tests.engines.compose import COMPOSE_FILE, compose_config, make_env

pytestmark = pytest.mark.services

OUR_SERVICES = {"migrate", "web", "worker", "scheduler"}
SERVERS = {"postgres", "redis", "elasticsearch", "neo4j"}


@pytest.fixture
def services(tmp_path):
    make_env(tmp_path)
    return compose_config(tmp_path)["services"]


def test_only_the_web_port_is_published(services):
    assert set(services) == OUR_SERVICES | SERVERS
    published = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert list(published) == ["web"]
    assert [(port["host_ip"], port["published"]) for port in published["web"]] == [("127.0.0.1", "8000")]


def test_all_that_keeps_running_has_a_health_check(services):
    assert {name for name, service in services.items() if "healthcheck" not in service} == {"migrate"}


def test_all_that_holds_data_has_a_volume(services):
    assert {name for name, service in services.items() if "volumes" not in service} == {"redis"}


def test_nothing_runs_as_root(services):
    dockerfile = COMPOSE_FILE.with_name("Dockerfile").read_text().splitlines()
    image_user = [line.split()[1] for line in dockerfile if line.startswith("USER ")][-1]
    for service in services.values():
        user = service.get("user", image_user) if "build" in service else service["user"]
        assert user.partition(":")[0] not in ("0", "root")


def test_every_secret_is_required(tmp_path):
    make_env(tmp_path)
    lines = (tmp_path / ".env").read_text().splitlines()
    assert len(lines) == 5
    for missing in lines:
        (tmp_path / ".env").write_text("\n".join(line for line in lines if line != missing))
        with pytest.raises(subprocess.CalledProcessError) as refusal:
            compose_config(tmp_path)
        assert missing.partition("=")[0] in refusal.value.stderr


def test_existing_secrets_are_never_overwritten(tmp_path):
    make_env(tmp_path)
    before = (tmp_path / ".env").read_text()

    with pytest.raises(subprocess.CalledProcessError):
        make_env(tmp_path)

    assert (tmp_path / ".env").read_text() == before
