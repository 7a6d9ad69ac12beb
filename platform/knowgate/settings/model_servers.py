"""Servers that embed and rerank in place of the local models. See docs/models.md."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured

from knowgate.settings.environment import env, json_object
from knowgate.settings.servers import checked_url, positive

_LABELS = ("public", "internal", "confidential", "restricted")


def _server(part: str, route: str) -> dict[str, Any]:
    """The fields of an `inference.endpoint.Endpoint`, or none."""
    if not (url := env.str(f"{part}_URL", "")):
        return {}
    if not env.str(f"{part}_MODEL", ""):
        raise ImproperlyConfigured(
            f"KNOWGATE_{part}_URL needs the served model's name in KNOWGATE_{part}_MODEL."
        )
    label = env.str(f"{part}_MAX_SENSITIVITY", "").strip().lower() or "internal"
    if label not in _LABELS:
        raise ImproperlyConfigured(f"KNOWGATE_{part}_MAX_SENSITIVITY must be one of {', '.join(_LABELS)}.")
    address, mark, query = checked_url(f"{part}_URL", url, "https", "http").partition("?")
    return {
        "url": address.rstrip("/").removesuffix(route) + route + mark + query,
        "key": env.str(f"{part}_KEY", ""),
        "headers": json_object(f"{part}_HEADERS", str),
        "extra_body": json_object(f"{part}_EXTRA_BODY"),
        "max_sensitivity": _LABELS.index(label),
        "window": max(positive(f"{part}_WINDOW", 512), 32),
        "batch": positive(f"{part}_BATCH", 32),
        "timeout": positive(f"{part}_TIMEOUT", 60.0),
        "search_timeout": positive(f"{part}_SEARCH_TIMEOUT", 5.0),
        "retries": max(env.int(f"{part}_RETRIES", 2), 0),
    }


EMBEDDING_SERVER = _server("EMBEDDING", "/embeddings")
RERANK_SERVER = _server("RERANK", "/rerank")

if EMBEDDING_SERVER:
    EMBEDDING_MODEL = NAMED_EMBEDDING_MODEL = f"remote:{env.str('EMBEDDING_MODEL')}"
