"""Adding versions, and having them built."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, cast
from uuid import UUID, uuid4

from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Q, QuerySet
from django.dispatch import Signal

from accounts.actor import Actor
from accounts.errors import Invalid, TooLarge
from accounts.inputs import MAX_LIST_ITEMS
from jobs.queue import ALONE, enqueue, enqueue_many
from knowledge.documents.editing import Edit
from knowledge.documents.publishing import next_number, version_describe
from knowledge.ingest.parsing import MAX_FILE_BYTES
from knowledge.models import Document, Version, VersionText

BUILD_JOB = "knowledge.build"
START_JOB = "knowledge.start_version"
_QUICK_BYTES = 200_000

# Sent with `documents` that have begun to mask contact details, so that the apps above can follow.
contacts_masked = Signal()


@dataclass(frozen=True)
class Content:
    """A version's original: posted text, or a file that is already in storage."""

    sha256: str
    size: int
    text: str | None = None
    file: str = ""
    filename: str = ""
    sensitivity: int = 0
    encoding: str = ""
    default_encoding: str = ""

    @classmethod
    def of_text(cls, text: str) -> "Content":
        encoded = text.encode()
        return cls(hashlib.sha256(encoded).hexdigest(), len(encoded), text=text)


def file_digest(upload: "File[Any]") -> str:
    upload.seek(0)
    return hashlib.file_digest(cast(Any, upload), "sha256").hexdigest()


@contextmanager
def stored_file(
    tenant_id: UUID, upload: "File[Any]", encoding: str = "", default_encoding: str = ""
) -> Iterator[Content]:
    """Store the file before the rows that refer to it, and remove it again if they are not written."""
    if upload.size > MAX_FILE_BYTES:
        raise TooLarge(f"The file has {upload.size:,} bytes. The limit is {MAX_FILE_BYTES:,}.")
    if not upload.size:
        raise Invalid("The file is empty.", code="empty_file")
    filename = PureWindowsPath(upload.name or "file").name[-255:]
    digest, key = file_digest(upload), uuid4().hex
    name = f"{tenant_id}/{key[:2]}/{key}"
    try:
        yield Content(
            digest,
            upload.size,
            file=default_storage.save(name, upload),
            filename=filename,
            encoding=encoding,
            default_encoding=default_encoding,
        )
    except BaseException:
        default_storage.delete(name)
        raise


def version_new(actor: Actor, document: Document, content: Content, edit: Edit) -> Version:
    """An unsaved next version. What must not change before it serves moves from the edit onto it."""
    previous = document.latest_version
    version = Version(
        number=next_number(document) if previous else 1,
        file=content.file,
        filename=content.filename,
        sha256=content.sha256,
        size=content.size,
        encoding=content.encoding,
        default_encoding=content.default_encoding,
        sensitivity=content.sensitivity,
        created_by_id=actor.author_id,
        unarchives=edit.unarchives,
    )
    version_describe(document, version, edit, by_sync=actor.is_sync)
    return version


def version_save(document: Document, version: Version, content: Content) -> None:
    version.document = document
    version.save(force_insert=True)
    if content.text is not None:
        VersionText.objects.create(version=version, text=content.text)
    if version.starts_at:
        enqueue(START_JOB, {"document": document.id}, run_at=version.starts_at)


def request_build(version_ids: Iterable[UUID | None]) -> None:
    """A file that may take minutes, such as a scan, is built alone, so that others need not wait."""
    ids = list(filter(None, version_ids))
    may_be_slow = Version.objects.filter(Q(size__gt=_QUICK_BYTES) | Q(filename__iendswith=".pdf"))
    for start in range(0, len(ids), MAX_LIST_ITEMS):
        some = ids[start : start + MAX_LIST_ITEMS]
        alone = {id_: {ALONE: True} for id_ in may_be_slow.filter(id__in=some).values_list("id", flat=True)}
        enqueue_many(BUILD_JOB, ({"version": str(id_), **alone.get(id_, {})} for id_ in some))


def request_rebuild(documents: QuerySet[Document]) -> None:
    """For when a title or the masking has changed, which are part of what is embedded."""
    pairs = documents.values_list("serving_version", "latest_version")
    request_build({version_id for pair in pairs for version_id in pair})
