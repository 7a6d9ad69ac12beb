import pytest

from context.pipeline import context_build
from context.request import ContextRequest
from tests.context.fake_llm import serving


@pytest.fixture
def llm(settings):
    with serving(settings) as fake:
        yield fake


@pytest.fixture
def ann(world):
    return world.user("ann", display_name="Ann Lee")


@pytest.fixture
def handbook(world):
    return world.collection("Handbook", "everyone")


@pytest.fixture
def build(ann):
    """Ann's context."""
    actor = ann.actor
    return lambda **fields: context_build(actor=actor, request=ContextRequest(**fields))
