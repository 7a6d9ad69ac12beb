import pytest

from tests.web.visitor import Visitor


@pytest.fixture
def admin(world, settings):
    settings.OIDC_ALLOW_HTTP = True
    return Visitor(world.admin)
