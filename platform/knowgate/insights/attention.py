"""One list of what has gone wrong or is about to, as far as the reader can do something about it."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from typing import Any, Literal
from uuid import UUID

from django.db.models import Q, QuerySet
from django.utils import timezone
from pydantic import BaseModel, Field

from accounts.actor import Actor
from accounts.keys import key_list
from accounts.levels import Capability, Label
from accounts.models import Connection, PasswordLink
from knowledge.documents.inputs import DocumentFilters
from knowledge.documents.outputs import DocumentView, Failure, document_views
from knowledge.documents.reading import document_list
from knowledge.models import Document, Need
from knowledge.sensitivity.masking import mask
from knowledge.sync.outputs import source_view
from knowledge.sync.sources import source_list

LISTED = 10
KEY_WARNING = timedelta(days=14)

Kind = Literal[
    "failed_sync",
    "failed_connection",
    "failed_upload",
    "outdated_pin",
    "review_due",
    "key_expiring",
    "failed_mail",
]


class Item(BaseModel):
    id: UUID = Field(description="Of the source, connection, document, key or user.")
    name: str
    error: Failure | None = None
    due: date | datetime | None = None
    sensitivity: Label | None = None
    may_change: bool = Field(True, description="An admin also sees documents that they have no grant on.")


class Group(BaseModel):
    kind: Kind
    total: int
    items: list[Item] = Field(description=f"The first {LISTED}.")


def _group(kind: Kind, rows: QuerySet[Any], items: Callable[[list[Any]], list[Item]]) -> Group:
    return Group(kind=kind, total=rows.count(), items=items(list(rows[:LISTED])))


def _of_documents(actor: Actor) -> Iterator[Group]:
    def group(kind: Kind, detail: Callable[[DocumentView], dict[str, Any]], **filters: Any) -> Group:
        rows = document_list(actor=actor, filters=DocumentFilters(archived=False, **filters))
        if not actor.can(Capability.ADMIN):
            rows = rows.filter(id__in=Document.objects.permitted_to(actor, Need.WRITE).values("id"))
        current = rows.filter(Q(superseded_at=None) | Q(superseded_at__gt=timezone.now()))
        return _group(
            kind,
            current.order_by("review_date" if kind == "review_due" else "-id", "id"),
            lambda documents: [
                Item(
                    id=view.id,
                    name=mask(view.title, True),
                    sensitivity=view.sensitivity,
                    may_change=view.permission in (Need.WRITE, Need.MANAGE),
                    **detail(view),
                )
                for view in document_views(actor, documents)
            ],
        )

    yield group("failed_upload", lambda view: {"error": view.error}, status="failed")
    if actor.can(Capability.ADMIN):
        yield group("outdated_pin", lambda view: {}, pin_outdated=True)
    yield group("review_due", lambda view: {"due": view.review_date}, review_due=True)


def _of_syncs(actor: Actor) -> Iterator[Group]:
    lapsed = Q(mirrors_permissions=True, confirmed_until__lt=timezone.now())
    yield _group(
        "failed_sync",
        source_list(actor=actor).filter(~Q(error_code="") | lapsed).order_by("location"),
        lambda sources: [
            Item(id=view.id, name=view.location, error=view.error) for view in map(source_view, sources)
        ],
    )
    yield _group(
        "failed_connection",
        Connection.objects.filter(tenant=actor.tenant_id).exclude(error_code="").order_by("name"),
        lambda rows: [
            Item(id=c.id, name=c.name, error=Failure(code=c.error_code, detail=c.error_detail)) for c in rows
        ],
    )


def _groups(actor: Actor) -> Iterator[Group]:
    now = timezone.now()
    if actor.can(Capability.ADMIN):
        yield from _of_syncs(actor)
    yield from _of_documents(actor)
    yield _group(
        "key_expiring",
        key_list(actor=actor)
        .filter(expires_at__range=(now, now + KEY_WARNING), user__is_active=True)
        .order_by("expires_at"),
        lambda keys: [
            Item(id=k.id, name=f"{k.name or k.prefix} ({k.user.username})", due=k.expires_at) for k in keys
        ],
    )
    if actor.can(Capability.ADMIN):
        unsent = PasswordLink.objects.filter(
            user__tenant=actor.tenant_id, mail_failed=True, expires_at__gt=now
        )
        yield _group(
            "failed_mail",
            unsent.select_related("user").order_by("created_at"),
            lambda links: [Item(id=link.user_id, name=link.user.email) for link in links],
        )


def needing_attention(*, actor: Actor) -> list[Group]:
    """For an admin, all of it. For others, the documents that they may change and their own keys."""
    return [group for group in _groups(actor) if group.total]
