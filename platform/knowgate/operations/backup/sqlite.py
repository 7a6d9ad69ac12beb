"""Copying the SQLite files into a backup and out of it."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import UUID
from zipfile import ZIP_DEFLATED, ZipFile

from django.conf import settings
from django.db import connections

from knowgate.operations.backup.manifest import DATABASES, Manifest
from knowledge.models import Document, Version


def dump(archive: ZipFile) -> dict[str, UUID]:
    """Returns the originals that the copy refers to, with their documents."""
    # Beside the backup, so that a killed run leaves no copy in the home for an erasure to miss.
    with TemporaryDirectory(dir=Path(str(archive.filename)).parent, prefix=".knowgate-") as scratch:
        # The log of reads goes second, so it covers everything that the records can have been used for.
        for alias in connections:
            copy = Path(scratch, alias)
            with connections[alias].cursor() as cursor:
                # One read transaction, which holds up no writer. The copy has no free pages.
                cursor.execute("VACUUM INTO %s", [str(copy)])
            archive.write(copy, f"{DATABASES}{alias}.sqlite3", ZIP_DEFLATED, 1)
        with closing(sqlite3.connect(Path(scratch, "default"))) as records:
            rows = records.execute(
                f"SELECT file, uuid FROM {Version._meta.db_table} "
                f"JOIN {Document._meta.db_table} AS document ON document.id = document_id WHERE file <> ''"
            )
            return {file: UUID(document) for file, document in rows}


def load(archive: ZipFile, manifest: Manifest) -> None:
    """The records go last, so that a home has tenants only once it has everything."""
    with TemporaryDirectory(dir=settings.HOME, prefix="restore-") as scratch:
        for alias in reversed(list(connections)):
            copy = Path(scratch, alias)
            with archive.open(f"{DATABASES}{alias}.sqlite3") as stored, copy.open("wb") as file:
                shutil.copyfileobj(stored, file)
            connections[alias].ensure_connection()
            with closing(sqlite3.connect(copy)) as source:
                source.backup(connections[alias].connection)
            connections[alias].close()
