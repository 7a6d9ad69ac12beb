"""Where settings come from: KNOWGATE_* variables, and the home folder."""

import secrets
from pathlib import Path

import environ
from filelock import FileLock

env = environ.Env()
env.prefix = "KNOWGATE_"

HOME = Path(env.str("HOME", "~/.knowgate")).expanduser().resolve()
HOME.mkdir(mode=0o700, parents=True, exist_ok=True)


def stored_secret_key() -> str:
    path = HOME / "secret_key"
    with FileLock(HOME / "secret_key.lock"):
        if not path.exists() or not path.read_text():
            path.touch(mode=0o600)
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()
