"""Which of the server's failures are outages, to be waited out, and which are ours."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from elasticsearch import ApiError, BadRequestError, NotFoundError, TransportError

from knowledge.index.breaker import NoAnswer
from knowledge.index.elasticsearch.layout import Json
from knowledge.index.protocols import EngineUnavailable


class BulkWriteFailed(Exception):
    """The server refused entries for a reason that waiting will not mend."""


@contextmanager
def translating_errors() -> Iterator[None]:
    """Anything but a malformed request can be mended on the server's side, so it counts as an outage."""
    try:
        yield
    except BadRequestError:
        raise
    except NotFoundError as error:
        raise EngineUnavailable("The tenant's Elasticsearch index was deleted or replaced.") from error
    except ApiError as error:
        raise EngineUnavailable(f"Elasticsearch answered with status {error.status_code}.") from error
    except TransportError as error:
        raise NoAnswer(f"Elasticsearch did not answer ({type(error).__name__}).") from error


def raise_for(failures: Sequence[Json]) -> None:
    """A bulk request succeeds even when its items fail."""
    if not failures:
        return
    # Only the types are reported: the server's reasons quote the entry's terms.
    types = ", ".join(sorted({failure["error"]["type"] for failure in failures}))
    message = f"Elasticsearch refused {len(failures)} passages ({types})."
    if any(failure["status"] == 400 for failure in failures):
        raise BulkWriteFailed(message)
    raise EngineUnavailable(message)
