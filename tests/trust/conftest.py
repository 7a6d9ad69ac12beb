import socket
from urllib.parse import urlsplit

import pytest

from knowledge.ingest.parsing import Parsed


@pytest.fixture
def plain_parser(monkeypatch):
    """Reads a file as text in this process, so that no forked child starts a parser of its own."""
    monkeypatch.setattr(
        "knowledge.ingest.building.parse_file", lambda path, *_: Parsed(path.read_text(), None, [], [])
    )


@pytest.fixture
def no_calls_out(monkeypatch, settings):
    """Generated input can name any address. Only the configured servers can be reached."""
    urls = [*settings.ELASTICSEARCH.get("urls", []), settings.NEO4J.get("url", ""), settings.BROKER_URL]
    allowed = {(parts.hostname, parts.port) for parts in map(urlsplit, filter(None, urls))}
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def guarded_resolve(host, port, *options, **named):
        if (host, port) not in allowed:
            raise socket.gaierror("No calls out in this test.")
        return resolve(host, port, *options, **named)

    def guarded_connect(connection, address):
        if tuple(address[:2]) not in allowed:
            raise ConnectionRefusedError("No calls out in this test.")
        return connect(connection, address)

    monkeypatch.setattr(socket, "getaddrinfo", guarded_resolve)
    monkeypatch.setattr(socket.socket, "connect", guarded_connect)
