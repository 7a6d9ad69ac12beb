"""Where settings come from: KNOWGATE_* variables, and the home folder."""

import json
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

import environ
from django.core.exceptions import ImproperlyConfigured
from filelock import FileLock

env = environ.Env()
env.prefix = "KNOWGATE_"

HOME = Path(env.str("HOME", "~/.knowgate")).expanduser().resolve()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)


def json_object(variable: str, values: type = object) -> dict[str, Any]:
    """No message quotes the variable, because it may hold a secret."""
    with suppress(ValueError):
        value = json.loads(env.str(variable, "") or "{}")
        if isinstance(value, dict) and all(isinstance(item, values) for item in value.values()):
            return value
    raise ImproperlyConfigured(f'KNOWGATE_{variable} must be a JSON object, such as {{"name": "value"}}.')


def stored_secret_key() -> str:
    path = HOME / "secret_key"
    with FileLock(HOME / "secret_key.lock"):
        if not path.exists() or not path.read_text():
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()
