"""A version's life: what waits with it, when it takes over, and the protection that it keeps afterwards.

A document's columns describe the version that serves. A waiting version's columns say what they will be.
"""

from collections.abc import Iterable, Sequence
from typing import Any
from uuid import UUID

from django.db.models import F, Max, QuerySet
from django.utils import timezone

from accounts.audit import audit_system_change
from accounts.levels import label_of
from knowledge.access.readerships import readership_now
from knowledge.access.rules import rules_joined
from knowledge.access.sets import document_save
from knowledge.documents.editing import Edit, check_dates
from knowledge.documents.superseding import supersession_refresh
from knowledge.models import Document, Version

# Columns of both a document and a version. They describe the text, so they can wait with it.
DESCRIPTIVE = ("title", "title_is_guess", "type", "metadata", "valid_from", "valid_until", "supersedes_id")


def _waiting(document: Document) -> QuerySet[Version]:
    return document.versions.filter(published_at=None, retired_at=None)


def version_close(document: Document) -> None:
    """New text is coming, so the newest version keeps today's protection. Call before any other change."""
    version = document.latest_version
    assert version
    if version.id == document.serving_version_id:
        version.sensitivity, version.draft = document.sensitivity, document.draft
    else:
        label = document.sensitivity if version.label is None else version.label
        version.sensitivity = max(version.sensitivity, label)
    version.readership = readership_now(document, writers_only=version.draft)
    version.rule_id = version.rule_id or document.source_rule_id
    version.save(update_fields=["sensitivity", "draft", "readership", "rule"])
    document.readership_id = document.readership_id or version.readership_id


def version_reopen(document: Document, version: Version) -> None:
    """It is the newest again, and so follows the document's access. The caller saves the document."""
    version.readership = None
    if version.rule_id == document.source_rule_id:
        version.rule = None
    version.save(update_fields=["readership", "rule"])
    document.latest_version = version
    if version.id == document.serving_version_id:
        document.readership = None


def _base(document: Document, version: Version, edit: Edit) -> Document | Version:
    """What new text goes on from. That is a scheduled version only if the text is meant for its date."""
    previous = document.latest_version
    if previous is None or previous.id == document.serving_version_id:
        return document
    if not previous.starts_at or previous.draft or document.draft:
        return previous
    stated_start = edit.stated.get("valid_from")
    is_for_then = stated_start >= previous.starts_at if stated_start else version.sha256 == previous.sha256
    return previous if is_for_then else document


def version_describe(document: Document, version: Version, edit: Edit, *, by_sync: bool = False) -> None:
    """Fills in a new version. A field that is left out keeps the value that was last asked for."""
    previous, serves = document.latest_version, document.serving_version_id is not None
    base = _base(document, version, edit)
    for name in (*DESCRIPTIVE, "draft"):
        setattr(version, name, edit.stated.get(name, getattr(base, name)))
    # A file that is touched at its source must not bring back what a curator has ended.
    if previous and not by_sync:
        _outlive_end(document, version, edit)
    if previous and previous.label is not None:
        version.label = document.sensitivity  # The lower label was meant for other text.
    check_dates(version)
    # A draft takes a waiting version's date at once, so there an equal date still has to be waited for.
    start = version.valid_from if document.draft or version.valid_from != document.valid_from else None
    if serves and start and start > timezone.now() and not (document.draft and version.draft):
        version.starts_at = start
    if serves and not document.draft:
        edit.values.pop("draft", None)
        if version.draft or version.starts_at:
            edit.values = {name: value for name, value in edit.values.items() if name not in DESCRIPTIVE}


def _outlive_end(document: Document, version: Version, edit: Edit) -> None:
    """New text does not inherit a last day that lies before its first."""
    begins = max(filter(None, (version.valid_from, timezone.now())))
    if "valid_until" in edit.stated or not version.valid_until or version.valid_until >= begins:
        return
    version.valid_until = None
    if document.serving_version_id:
        edit.values.pop("valid_from", None)  # The old text stays ended until the new serves.
    else:
        edit.values["valid_until"] = None


def edit_divide(document: Document, edit: Edit, *, with_text: bool) -> None:
    """While newer text waits, what would open the old text moves from the edit onto the newest version."""
    latest = document.latest_version
    assert latest
    waiting = _waiting(document)
    if not with_text:
        _carry_over(document, edit.values)
    if edit.values.get("draft") or (edit.stated.get("draft") and not with_text):
        waiting.update(draft=True)
    elif edit.stated.get("draft") is False:
        waiting.filter(id=latest.id).update(draft=False)
    if latest.id == document.serving_version_id or latest.number == 1:
        return
    if edit.values.get("draft") is False:
        del edit.values["draft"]
    if edit.lowers_label_of(document):
        label = edit.values.pop("sensitivity")
        waiting.filter(label__lt=label).update(label=label)
        waiting.filter(id=latest.id).update(label=label)
    elif "sensitivity" in edit.stated:
        waiting.update(label=None)


def _carry_over(document: Document, values: dict[str, Any]) -> None:
    """A change holds for the waiting versions too, except where they came with a value of their own."""
    names = [name for name in DESCRIPTIVE if name in values]
    for version in _waiting(document) if names else ():
        own = {name for name in names if getattr(version, name) != getattr(document, name)}
        if version.title_is_guess:
            own -= {"title"}
        Version.objects.filter(id=version.id).update(**{name: values[name] for name in set(names) - own})


def version_due(document: Document, versions: Iterable[Version]) -> Version | None:
    """The newest version that is fit to serve. An older one never takes over from a newer."""
    now = timezone.now()
    fit = [
        version
        for version in versions
        if version.id == document.serving_version_id
        or (
            version.built
            and not version.cancelled
            and (document.draft or not version.draft)
            and (version.starts_at is None or version.starts_at <= now)
        )
    ]
    return max(fit, key=lambda version: version.number, default=None)


def version_title(document: Document, version: Version) -> str:
    """The title that the document has once this version serves."""
    if version.id == document.serving_version_id:
        return document.title
    return version.found_title or document.title if version.title_is_guess else version.title


def versions_publish(documents: Sequence[Document], versions: dict[int, UUID]) -> None:
    """Lets each document's version serve. Call under the knowledge base's lock, once the indexes have it."""
    # The common case in a large upload: the document describes its only version already.
    first = [
        document.id
        for document in documents
        if not (document.readership_id or document.serving_version_id or document.supersedes_id)
    ]
    Document.objects.filter(id__in=first).update(serving_version=F("latest_version"))
    Version.objects.filter(id__in=[versions[id_] for id_ in first]).update(published_at=timezone.now())
    for document_id in sorted({document.id for document in documents} - set(first)):
        _publish(Document.objects.get(id=document_id), Version.objects.get(id=versions[document_id]))


def _publish(document: Document, version: Version) -> None:
    predecessor_id = document.supersedes_id
    _keep_schedule(document, version)
    for earlier in document.versions.filter(number__lt=version.number, retired_at=None):
        version_retire(document, earlier)
    if version.unarchives:
        document.archived_at = None
    title = version_title(document, version)
    for name in (*DESCRIPTIVE, "draft", "readership_id"):
        setattr(document, name, getattr(version, name))
    document.title = title
    label = max(document.sensitivity if version.label is None else version.label, version.sensitivity)
    if label != document.sensitivity:
        document.sensitivity = label
        _audit(document, "document.label", sensitivity=label_of(label))
    version.published_at, version.starts_at, version.label = timezone.now(), None, None
    version.save(update_fields=["published_at", "starts_at", "label"])
    if document.pins.filter(version=document.serving_version_id).exists():
        _audit(document, "document.pin_outdated", version=version.number)
    document.serving_version = version
    # This asks for one more pass, which takes the previous version out of the indexes.
    document_save(document)
    supersession_refresh(predecessor_id, document.supersedes_id)


def _keep_schedule(document: Document, version: Version) -> None:
    """Versions that are scheduled for after this one move up past it, under new numbers."""
    later = _waiting(document).filter(draft=False, starts_at__gt=version.starts_at or timezone.now())
    if not (scheduled := list(later.filter(number__lt=version.number).order_by("number"))):
        return
    if document.latest_version_id == version.id:
        version.rule_id = version.rule_id or document.source_rule_id
    else:
        version_close(document)
    # Access that was widened for the scheduled text must not open a correction of the old.
    version.readership_id = document.readership_id
    version.save(update_fields=["readership", "rule"])
    for number, each in enumerate(scheduled, start=next_number(document)):
        _audit(document, "document.renumber", version=number, was=each.number)
        each.number = number
        each.save(update_fields=["number"])
    version_reopen(document, scheduled[-1])


def next_number(document: Document) -> int:
    """Past cancelled versions too, so that a number never means two texts."""
    return int(document.versions.aggregate(last=Max("number", default=0))["last"]) + 1


def version_retire(document: Document, version: Version) -> None:
    """Access may have been narrowed while the successor waited, and the old text keeps that too."""
    served = version.id == document.serving_version_id
    version.draft = document.draft if served else version.draft
    version.last_readership = readership_now(document, writers_only=version.draft or not served)
    version.sensitivity = max(version.sensitivity, document.sensitivity)
    version.rule_id = rules_joined(document.source_rule_id, version.rule_id)
    version.retired_at, version.starts_at, version.label = timezone.now(), None, None
    kept = ["draft", "last_readership", "sensitivity", "rule"]
    version.save(update_fields=[*kept, "retired_at", "cancelled", "starts_at", "label"])


def _audit(document: Document, action: str, **detail: Any) -> None:
    audit_system_change(tenant_id=document.tenant_id, action=action, target=document.uuid, **detail)
