"""The product's settings, in a scratch home, with a quick stand-in for the embedding model."""

import atexit
import os
import shutil
import tempfile

os.environ["KNOWGATE_HOME"] = tempfile.mkdtemp(prefix="knowgate-test-")
atexit.register(shutil.rmtree, os.environ["KNOWGATE_HOME"], ignore_errors=True)

from knowgate.settings import *  # noqa: E402, F403
from knowgate.settings import DATABASES, HOME  # noqa: E402

EMBEDDER = "tests.fake_embedder.WordEmbedder"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

for _alias, _database in DATABASES.items():
    if _database["ENGINE"].endswith("sqlite3"):
        # Files, because threads share an in-memory database badly.
        _database["TEST"] = {"NAME": str(HOME / f"test-{_alias}.sqlite3")}
        _database["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
