"""Writes the secrets that docker-compose.yml needs to .env, in the current folder."""

import secrets
import sys
from pathlib import Path

SECRETS = ("KNOWGATE_SECRET_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD", "ELASTIC_PASSWORD", "NEO4J_PASSWORD")


def main() -> None:
    path = Path(".env")
    try:
        path.touch(mode=0o600, exist_ok=False)
    except FileExistsError:
        sys.exit(".env exists, and the servers' volumes may depend on its passwords. It was left as it is.")
    # Hexadecimal, because the passwords become parts of URLs.
    path.write_text("".join(f"{name}={secrets.token_hex(32)}\n" for name in SECRETS))
    print("Wrote .env. Keep it with your backups.")


if __name__ == "__main__":
    main()
