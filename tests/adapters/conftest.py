import pytest

from tests.adapters.fake_provider import providing
from tests.context.conftest import llm  # noqa: F401
from tests.live_server import server  # noqa: F401


@pytest.fixture
def handbook(world):
    return world.collection("Handbook", "everyone")


@pytest.fixture
def agent(world):
    """A delegating key."""
    world.admin.post("/users", username="bot", kind="agent")
    return world.key("bot", delegate=True)


@pytest.fixture
def provider(world, settings):
    """A running identity provider whose access tokens the world accepts."""
    settings.OIDC_ALLOW_HTTP = True
    with providing() as fake:
        fake.register(world)
        yield fake
