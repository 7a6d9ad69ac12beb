"""What `knowgate doctor` checks. No finding quotes a password or a document."""

from collections.abc import Iterator

from django.conf import settings

from knowgate.operations.doctor import installation, models, servers
from knowgate.operations.doctor.finding import Finding


def server_findings() -> Iterator[Finding]:
    """Whether each place that holds data can be reached and used."""
    yield servers.database()
    yield servers.storage()
    if settings.ELASTICSEARCH:
        yield servers.elasticsearch()
    if settings.NEO4J:
        yield servers.neo4j()


def all_findings() -> Iterator[Finding]:
    reached = list(server_findings())
    yield from reached
    if settings.BROKER_URL:
        yield from servers.celery()
    yield models.language_model()
    yield from models.rerank_server()
    yield models.text_recognition()
    yield installation.rate_limits()
    down = {found.part for found in reached if found.remedy}
    if servers.DATABASE in down:
        return
    yield (records := installation.records())
    if records.remedy:
        return
    yield installation.secrets()
    yield from installation.journal()
    if servers.STORAGE not in down:
        yield installation.originals()
    if down.isdisjoint([servers.ELASTICSEARCH, servers.NEO4J]):
        yield from installation.indexes()
    yield from installation.jobs()
    yield from models.embedding_models()
