import pytest

from knowledge.ingest.parsing import Parsed


@pytest.fixture
def plain_parser(monkeypatch):
    """Reads a file as text in this process, so that no forked child starts a parser of its own."""
    monkeypatch.setattr(
        "knowledge.ingest.building.parse_file", lambda path, *_: Parsed(path.read_text(), None, [], [])
    )
