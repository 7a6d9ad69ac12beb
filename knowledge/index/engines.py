"""The configured engines, made once per process."""

from functools import cache
from typing import Any

from django.conf import settings
from django.utils.module_loading import import_string

from knowledge.index.protocols import Engine, GraphStore, KeywordIndex, VectorIndex


@cache
def _engine(path: str) -> Any:
    return import_string(path)()


def keyword_index() -> KeywordIndex:
    return _engine(settings.KEYWORD_INDEX)


def vector_index() -> VectorIndex:
    return _engine(settings.VECTOR_INDEX)


def graph_store() -> GraphStore:
    return _engine(settings.GRAPH_STORE)


# Checking a protocol is slow.
_follows = cache(issubclass)


def able_to(protocol: Any, engine: Engine) -> Any:
    """The engine if it follows the protocol, or None."""
    kind: Any = type(engine)
    return engine if _follows(kind, protocol) else None


def holds_only_vectors(engine: Engine) -> bool:
    """Then it knows nothing of a passage that the embedder may not get."""
    return engine is vector_index() and engine is not keyword_index()


def engines_by_leg() -> dict[str, Engine]:
    return {"bm25": keyword_index(), "dense": vector_index(), "graph": graph_store()}


def all_engines() -> list[Engine]:
    """Each one once, also when it serves two legs."""
    return list(dict.fromkeys(engines_by_leg().values()))
