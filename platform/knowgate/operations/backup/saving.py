"""Making a backup while the installation serves."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import UUID, uuid4
from zipfile import ZipFile

from django.conf import settings
from django.core.files.storage import default_storage
from django.db import DatabaseError, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone
from filelock import FileLock

from accounts.errors import Conflict
from accounts.models import Tenant
from knowgate.operations.backup import postgresql, sqlite
from knowgate.operations.backup.manifest import MANIFEST, ORIGINALS, SECRET_KEY, Manifest, key_fingerprint
from knowgate.operations.journal.writing import journal_mark, journal_write
from knowledge.models import Document

SCRATCH_PREFIX = ".knowgate-unfinished-"


def incomplete_name(path: Path) -> Path:
    """For a backup that lacks originals, because the installation has lost them."""
    return path.with_name(f"{path.name}.incomplete")


def backup_save(path: Path) -> Manifest:
    """The file appears only when it is whole, and only its owner can read it."""
    if path.exists():
        raise Conflict(f"{path} exists already.")
    with _scratch_in(path.parent) as scratch:
        with (scratch / "partial").open("xb") as file:
            Path(file.name).chmod(0o600)
            with ZipFile(file, "w") as archive:
                manifest = _write(archive)
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(incomplete_name(path) if manifest.damaged_documents else path)
    return manifest


@contextmanager
def _scratch_in(folder: Path) -> Iterator[Path]:
    """Locked while it is in use, so that the next backup can tell what a killed one has left."""
    for earlier in folder.glob(f"{SCRATCH_PREFIX}*/partial"):
        with suppress(OSError), FileLock(earlier.with_name("lock"), blocking=False):
            shutil.rmtree(earlier.parent)
    with TemporaryDirectory(dir=folder, prefix=SCRATCH_PREFIX) as scratch, FileLock(Path(scratch, "lock")):
        yield Path(scratch)


def _write(archive: ZipFile) -> Manifest:
    is_embedded = connection.vendor == "sqlite"
    loader = MigrationExecutor(connection).loader
    manifest = Manifest(
        created_at=timezone.now(),
        database="sqlite" if is_embedded else "postgresql",
        migrations=sorted(key for key in loader.applied_migrations if key in loader.graph.nodes),
        tenants=dict(Tenant.objects.filter(listed=True).values_list("id", "slug")),
        key_fingerprint=key_fingerprint(settings.SECRET_KEY),
        journal_mark=_marked_in_journal(),
    )
    # An original is stored before its row and never changes, so the records' copy says which to take.
    for name, document in (sqlite if is_embedded else postgresql).dump(archive).items():
        _add_original(archive, manifest, name, document)
    stored_key = settings.HOME / SECRET_KEY
    if stored_key.exists() and stored_key.read_text() == settings.SECRET_KEY:
        archive.write(stored_key, SECRET_KEY)
    archive.writestr(MANIFEST, manifest.model_dump_json(indent=2))
    return manifest


def _marked_in_journal() -> UUID | None:
    """Before the copy is taken, so that all which the copy lacks comes after the mark."""
    try:
        journal_write()
        journal_mark(mark := uuid4())
    except (OSError, DatabaseError):
        return None
    return mark


def _add_original(archive: ZipFile, manifest: Manifest, name: str, document: UUID) -> None:
    try:
        original = default_storage.open(name)
    except FileNotFoundError:
        still_held = Document.objects.filter(uuid=document, deleted_at=None, tenant__listed=True).exists()
        (manifest.damaged_documents if still_held else manifest.deleted_documents).append(document)
        return
    with original, archive.open(ORIGINALS + name, "w", force_zip64=True) as stored:
        shutil.copyfileobj(original, stored)
    manifest.originals += 1
