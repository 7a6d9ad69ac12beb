"""/healthz and /readyz, and the warm-up that readiness waits for."""

import gc
import logging
import threading
from concurrent.futures import Future
from contextlib import nullcontext, suppress
from functools import cache

from django.conf import settings
from django.db import connections
from django.http import HttpRequest, HttpResponse, JsonResponse

from inference.calibration import calibration_of
from inference.runtime import ModelUnavailable
from inference.tokens import count_tokens
from knowgate.http.problems import problem
from knowledge.embedding import embedder_of, is_remote
from knowledge.index.damage import degraded_legs
from knowledge.index.engines import all_engines
from knowledge.models import KnowledgeBase
from knowledge.retrieval.spelling import is_english

logger = logging.getLogger(__name__)


@cache
def warm_up() -> Future[None]:
    """Loads the models, the engines' clients and the dictionary in the background, ahead of the first search."""
    done: Future[None] = Future()

    def load() -> None:
        try:
            in_use = set(KnowledgeBase.objects.values_list("vector_space", flat=True))
            for model in in_use or {settings.EMBEDDING_MODEL}:
                # Without its embedding server, a search still has its other legs.
                with suppress(ModelUnavailable) if is_remote(model) else nullcontext():
                    calibration_of(embedder_of(model))
            count_tokens("warm up")
            all_engines()
            is_english("warm")
            # What has been loaded stays, and a full collection would go through it all in the middle of a search.
            gc.freeze()
            done.set_result(None)
        except Exception as error:
            logger.exception("Searches cannot be served yet")
            warm_up.cache_clear()
            done.set_exception(error)
        finally:
            connections.close_all()

    threading.Thread(target=load, daemon=True).start()
    return done


def healthz(request: HttpRequest) -> HttpResponse:
    return JsonResponse({"status": "ok"})


def readyz(request: HttpRequest) -> HttpResponse:
    try:
        degraded = degraded_legs()
        warm_up().result(timeout=1)
    except TimeoutError:
        return problem(503, "starting", "The embedding model is loading.")
    except Exception:
        return problem(
            503,
            "unavailable",
            "The database, the embedding model or an engine's client cannot be used. See the log.",
        )
    # Still 200: the other legs answer, and every host would be taken out of service alike.
    return JsonResponse({"status": "degraded", "degraded": degraded} if degraded else {"status": "ready"})
