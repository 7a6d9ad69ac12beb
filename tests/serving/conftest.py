from tests.context.conftest import llm  # noqa: F401
from tests.live_server import server  # noqa: F401
