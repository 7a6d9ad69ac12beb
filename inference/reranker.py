"""A cross-encoder that reads the query and a passage together."""

import math
import threading
from collections.abc import Sequence
from functools import cache, partial

from django.conf import settings

from inference.endpoint import Endpoint
from inference.remote_reranker import RemoteReranker
from inference.runtime import OnnxModel, awaiting_model, exported_folder, thread_pool

_loading = threading.Lock()


@cache
def _model(name: str) -> OnnxModel:
    return OnnxModel(exported_folder("reranker", name))


@cache
def _remote(model: str, url: str) -> RemoteReranker:
    return RemoteReranker(model, Endpoint("rerank server", **settings.RERANK_SERVER))


def remote_reranker() -> RemoteReranker | None:
    return _remote(settings.RERANK_MODEL, settings.RERANK_SERVER["url"]) if settings.RERANK_SERVER else None


def rerank_scores(query: str, texts: Sequence[str]) -> list[float]:
    """How well each text answers the query, from 0 to 1."""
    # The model's own threads do the work.
    with awaiting_model():
        with _loading:
            model = _model(settings.RERANK_MODEL)
        found = list(thread_pool().map(partial(model.run, query), texts))
    return [1 / (1 + math.exp(-float(logits[0]))) for logits in found]
