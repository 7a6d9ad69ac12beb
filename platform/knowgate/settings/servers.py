"""Each URL moves one part from the embedded default to a server. See docs/scaling.md."""

import re
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured

from knowgate.settings.base import DATABASES, STORAGES
from knowgate.settings.environment import env


def _require_library(variable: str, library: str) -> None:
    if not find_spec(library):
        raise ImproperlyConfigured(
            f'KNOWGATE_{variable} needs the server libraries: pip install ".[servers]"'
        )


def checked_url(variable: str, url: str, *schemes: str) -> str:
    """No message quotes the URL, because it may hold a password."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        raise ImproperlyConfigured(
            f"KNOWGATE_{variable} has a bad host or port. "
            "In a password, write / ? # [ ] as %2F %3F %23 %5B %5D."
        ) from None
    if parts.scheme not in schemes:
        raise ImproperlyConfigured(
            f"KNOWGATE_{variable} must start with {' or '.join(f'{s}://' for s in schemes)}"
        )
    return url


def positive(variable: str, default: Any) -> Any:
    try:
        if (value := type(default)(env.str(variable, "") or default)) > 0:
            return value
    except ValueError:
        pass
    raise ImproperlyConfigured(f"KNOWGATE_{variable} must be a number above zero, such as {default}.")


_timeout = positive("ENGINE_TIMEOUT", 1.5)

# Where `knowgate move` finds the records of an installation that began on SQLite.
EMBEDDED_DATABASES = DATABASES

if _url := env.str("DATABASE_URL", ""):
    _require_library("DATABASE_URL", "psycopg")
    _database = env.db_url_config(checked_url("DATABASE_URL", _url, "postgresql", "postgres"))
    _database["OPTIONS"] = {
        "connect_timeout": 5,
        "application_name": "knowgate",
        # Only for `accounts.prepared`: Django's own cursors never prepare a statement.
        "prepare_threshold": 2,
        **_database.get("OPTIONS", {}),
    }
    DATABASES = {"default": {**_database, "CONN_MAX_AGE": 600, "CONN_HEALTH_CHECKS": True}}

ELASTICSEARCH: dict[str, Any] = {}
if _url := env.str("ELASTICSEARCH_URL", ""):
    _require_library("ELASTICSEARCH_URL", "elasticsearch")
    KEYWORD_INDEX = VECTOR_INDEX = "knowledge.index.elasticsearch.ElasticsearchIndex"
    ELASTICSEARCH = {
        "urls": [checked_url("ELASTICSEARCH_URL", node, "https", "http") for node in _url.split(",")],
        "api_key": env.str("ELASTICSEARCH_API_KEY", ""),
        "ca_file": env.str("ELASTICSEARCH_CA_FILE", ""),
        "prefix": env.str("ELASTICSEARCH_PREFIX", "") or "knowgate",
        "shards": positive("ELASTICSEARCH_SHARDS", 1),
        "timeout": _timeout,
        "expunge": env.bool("ELASTICSEARCH_EXPUNGE", True),
    }
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,99}", ELASTICSEARCH["prefix"]):
        raise ImproperlyConfigured("KNOWGATE_ELASTICSEARCH_PREFIX takes lower-case letters, digits, - and _.")

NEO4J: dict[str, Any] = {}
if _url := env.str("NEO4J_URL", ""):
    _require_library("NEO4J_URL", "neo4j")
    GRAPH_STORE = "knowledge.graph.neo4j.Neo4jGraph"
    _schemes = [f"{protocol}{tls}" for protocol in ("bolt", "neo4j") for tls in ("", "+s", "+ssc")]
    NEO4J = {"url": checked_url("NEO4J_URL", _url, *_schemes), "timeout": _timeout}

# One runs Python while another embeds or scans. More are worth it only while they wait for servers.
SEARCHES_AT_ONCE = 4 if ELASTICSEARCH or NEO4J or "reads" not in DATABASES else 2

BROKER_URL = ""
if _url := env.str("BROKER_URL", ""):
    _require_library("BROKER_URL", "celery")
    BROKER_URL = checked_url("BROKER_URL", _url, "redis", "rediss")
    JOB_NOTIFIER = "knowgate.celery.wake_worker"

EMBEDDED_STORAGE = STORAGES["default"]

if _bucket := env.str("S3_BUCKET", ""):
    _require_library("S3_BUCKET", "storages")
    # What is left out comes from the usual AWS_* variables, or from the machine's role.
    _options = {
        "endpoint_url": env.str("S3_ENDPOINT_URL", ""),
        "region_name": env.str("S3_REGION", ""),
        "access_key": env.str("S3_ACCESS_KEY", ""),
        "secret_key": env.str("S3_SECRET_KEY", ""),
    }
    _options = {"bucket_name": _bucket, **{name: value for name, value in _options.items() if value}}
    STORAGES = {**STORAGES, "default": {"BACKEND": "knowledge.bucket.BucketStorage", "OPTIONS": _options}}
