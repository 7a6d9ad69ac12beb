import pytest

from knowledge.ingest.parsing import Parsed


@pytest.fixture
def plain_parser(monkeypatch):
    """Reads a file as text in this process, where a test of something else would start a parser in each child."""
    monkeypatch.setattr(
        "knowledge.ingest.building.parse_file", lambda path, *_: Parsed(path.read_text(), None, [], [])
    )
