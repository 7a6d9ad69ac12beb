import pytest

from inference.embedder import get_embedder
from knowledge.ingest.parsing import Options, parse_file
from tests.ingest.share import Share


@pytest.fixture
def parse(tmp_path):
    def parse(name, content, **options):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return parse_file(path, name, Options(**options))

    return parse


@pytest.fixture
def library(world):
    """The id of a collection that everyone reads."""
    return world.collection("Library", "everyone")


@pytest.fixture
def reader(world):
    return world.user("rita")


@pytest.fixture
def embedded():
    """The windows that the model has been given since the test began."""
    windows = get_embedder().embedded
    windows.clear()
    return windows


@pytest.fixture
def share(world, library, tmp_path, settings):
    settings.SYNC_ROOTS = [str(tmp_path / "{tenant}")]
    (tmp_path / world.slug).mkdir()
    return Share(world, library, tmp_path / world.slug)
