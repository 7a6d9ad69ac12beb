from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import DatabaseError

from knowgate.management.base import KnowgateCommand
from knowgate.operations.awaiting import await_indexing
from knowgate.operations.backup.manifest import key_fingerprint
from knowgate.operations.backup.restoring import backup_check, backup_restore
from knowledge.index.protocols import EngineUnavailable


class Command(KnowgateCommand):
    help = "Put a backup into an empty installation."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="a file that `knowgate backup` wrote")
        parser.add_argument(
            "--check", action="store_true", help="only read the file, and say whether it is whole"
        )

    def handle(self, **options: Any) -> None:
        path = options["path"].expanduser()
        try:
            manifest = backup_check(path) if options["check"] else backup_restore(path)
        except (OSError, DatabaseError) as error:
            raise CommandError(f"The backup was not restored: {error}") from error
        except EngineUnavailable as error:
            raise CommandError(
                f"The records are restored. {error} Mend that, and run `knowgate reindex`."
            ) from error
        contents = (
            f"{', '.join(sorted(manifest.tenants.values()))} as of {manifest.created_at:%Y-%m-%d %H:%M} UTC"
        )
        if options["check"]:
            self.stdout.write(f"{path} is whole. It holds {contents}.")
            return
        with self.progress() as progress:
            for tenant_id in progress.track(manifest.tenants, description="Indexing"):
                await_indexing(tenant_id)
        self.stdout.write(f"Restored {contents}. Repeat any revocation or erasure that came after that.")
        if manifest.key_fingerprint not in map(
            key_fingerprint, (settings.SECRET_KEY, *settings.OLD_SECRET_KEYS)
        ):
            self.stdout.write(
                "The backup was made under another secret key. Until that is in KNOWGATE_SECRET_KEY or "
                "KNOWGATE_OLD_SECRET_KEYS, the audit chain cannot be verified."
            )
