import pytest

from knowledge.ingest.parsing import Options, parse_file


@pytest.fixture
def parse(tmp_path):
    def parse(name, content, **options):
        path = tmp_path / "upload"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return parse_file(path, name, Options(**options))

    return parse
