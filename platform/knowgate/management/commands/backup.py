import signal
import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import DatabaseError
from django.utils import timezone

from knowgate.management.base import KnowgateCommand, all_tenants
from knowgate.operations.backup.saving import backup_save, incomplete_name
from knowgate.settings.environment import env


class Command(KnowgateCommand):
    help = "Write the whole installation to one file, while it serves."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("path", type=Path, help="a new .zip file, or a folder for one named by the time")

    def handle(self, **options: Any) -> None:
        all_tenants()
        path = options["path"].expanduser()
        if path.is_dir() or not path.suffix:
            path /= f"knowgate-{timezone.now():%Y%m%dT%H%M%SZ}.zip"
        # A scheduler's time limit then leaves as little behind as Ctrl-C.
        usual = signal.signal(signal.SIGTERM, lambda *_: sys.exit("No backup was made: it was stopped."))
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            manifest = backup_save(path)
        except (OSError, DatabaseError) as error:
            raise CommandError(f"No backup was made: {error}") from error
        finally:
            signal.signal(signal.SIGTERM, usual)
        path = incomplete_name(path) if manifest.damaged_documents else path
        self.stdout.write(
            f"Wrote {path} ({path.stat().st_size / 1e6:,.1f} MB). "
            f"It holds {', '.join(sorted(manifest.tenants.values()))}, unencrypted."
        )
        self.stdout.write(
            f"A restore also needs {settings.JOURNAL} as it is on that day, for the revocations from now on."
            if manifest.journal_mark
            else f"{settings.JOURNAL} cannot be written, so a restore of this backup will serve only admins."
        )
        if env.str("SECRET_KEY", ""):
            self.stdout.write("It does not hold KNOWGATE_SECRET_KEY, which a restore needs. Keep that too.")
        if manifest.damaged_documents:
            ids = ", ".join(map(str, manifest.damaged_documents[:5]))
            raise CommandError(
                f"{len(manifest.damaged_documents):,} originals are lost, and so are missing from the "
                f"backup: {ids}. `knowgate verify` lists them."
            )
