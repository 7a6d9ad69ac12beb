"""The embedded default: SQLite, local files and in-process engines."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from knowgate.settings.environment import HOME, env, stored_secret_key

SECRET_KEY = env.str("SECRET_KEY", "") or stored_secret_key()
DEBUG = False
# The address at which users reach this installation. Links in results start with it.
PUBLIC_URL = env.str("PUBLIC_URL", "http://127.0.0.1:8000").rstrip("/")
ALLOWED_HOSTS = [
    "localhost",
    "127.0.0.1",
    "[::1]",
    urlsplit(PUBLIC_URL).hostname,
    *env.list("ALLOWED_HOSTS", default=[]),
]
TIME_ZONE = env.str("TIME_ZONE", "UTC")
USE_TZ = True

ROOT_URLCONF = "knowgate.urls"
APPEND_SLASH = False
REQUEST_THREADS = env.int("REQUEST_THREADS", 16)
REQUEST_QUEUE = env.int("REQUEST_QUEUE", 256)
CLIENT_TIMEOUT = env.float("CLIENT_TIMEOUT", 60)
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.staticfiles",
    "guardian",
    "jobs",
    "accounts",
    "knowledge",
    "memory",
    "context",
    "knowgate",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "knowgate.http.problems.problem_middleware",
    "django.middleware.common.CommonMiddleware",
]
TEMPLATES: list[dict[str, Any]] = [
    {"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True, "OPTIONS": {}}
]
STATIC_URL = "/static/"
# Assets are served from the installed packages, so there is no collect step to forget.
WHITENOISE_USE_FINDERS = True


def _sqlite(filename: str) -> dict[str, Any]:
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": HOME / filename,
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # Writers queue for the lock from the start, instead of failing when they upgrade to it.
            "transaction_mode": "IMMEDIATE",
            "timeout": 120,
            "init_command": (
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; PRAGMA cache_size=-8000"
            ),
        },
    }


DATABASES = {"default": _sqlite("knowgate.sqlite3"), "reads": _sqlite("reads.sqlite3")}
DATABASE_ROUTERS = ["accounts.routers.ReadLogRouter"]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

STORAGES: dict[str, dict[str, Any]] = {
    "default": {"BACKEND": "knowledge.storage.DurableFileStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
MEDIA_ROOT = HOME / "originals"
DATA_UPLOAD_MAX_MEMORY_SIZE = 32 * 1024 * 1024

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["knowledge.access.backend.VisibilityBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
ANONYMOUS_USER_NAME = None
GUARDIAN_GROUP_OBJ_PERMS_MODEL = "accounts.GenericRoleGrant"
GUARDIAN_MONKEY_PATCH_USER = False
GUARDIAN_MONKEY_PATCH_GROUP = False
# A username is unique in its tenant, not in the installation. Guardian's backend is replaced on purpose.
SILENCED_SYSTEM_CHECKS = ["auth.W004", "guardian.W001"]

# Dotted paths of factories without arguments. Two parts that name the same one share its engine.
KEYWORD_INDEX = "knowledge.index.tantivy.TantivyIndex"
VECTOR_INDEX = "knowledge.index.vector_scan.VectorScan"
GRAPH_STORE = "knowledge.graph.sql.SqlGraph"
INDEX_DIR = HOME / "indexes"

JOB_NOTIFIER: str | None = None
JOB_LEASE_SECONDS = env.float("JOB_LEASE_SECONDS", 30)

EMBEDDER = "inference.embedder.LocalEmbedder"
DEFAULT_EMBEDDING_MODEL = "ibm-granite/granite-embedding-97m-multilingual-r2"
NAMED_EMBEDDING_MODEL = env.str("EMBEDDING_MODEL", "")
EMBEDDING_MODEL = NAMED_EMBEDDING_MODEL or DEFAULT_EMBEDDING_MODEL
EMBEDDING_PROMPTS = env.json("EMBEDDING_PROMPTS", {})
RERANK_MODEL = env.str("RERANK_MODEL", "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1")
MODEL_DIR = Path(env.str("MODEL_DIR", "~/.cache/knowgate/models")).expanduser()
INFERENCE_DEVICE = env.str("DEVICE", "auto")
INFERENCE_THREADS = env.int("INFERENCE_THREADS", os.cpu_count() or 1)
