"""The audit log, on a page and as CSV."""

import json
from collections.abc import Iterator
from datetime import datetime
from uuid import UUID

from django import forms
from django.http import HttpResponse, StreamingHttpResponse
from django.utils.translation import gettext_lazy as _

from accounts.actor import Actor, actor_refreshed
from accounts.audit import AuditEntry, AuditFilters, audit_list, audit_read
from knowgate.http.spreadsheets import BYTE_ORDER_MARK, MEDIA_TYPE, csv_lines
from knowgate.web.audit_sentences import KINDS
from knowgate.web.audit_words import in_sentences
from knowgate.web.forms import DateField, Filters, UserField
from knowgate.web.paging import PAGE_SIZE
from knowgate.web.responses import show
from knowgate.web.stack import Request
from knowledge.documents.outputs import document_titles

_EXPORT_BATCH = 500
_COLUMNS = ("at", "action", "user", "user_id", "via", "key", "target", "documents", "query", "detail")


class AuditForm(Filters):
    user = UserField(label=_("User"), required=False)
    action = forms.ChoiceField(label=_("Action"), required=False)
    document = forms.UUIDField(required=False, widget=forms.HiddenInput)
    since = DateField(label=_("From"))
    until = DateField(label=_("To"))
    key = forms.UUIDField(required=False, widget=forms.HiddenInput)
    before_at = forms.DateTimeField(required=False, widget=forms.HiddenInput)
    before_id = forms.UUIDField(required=False, widget=forms.HiddenInput)

    def fit(self, actor: Actor) -> None:
        """An address may name any action, or the start of one."""
        named = self.data.get("action", "")[:64]
        self.offer(
            "action",
            [*KINDS.items(), *([(named, named)] if named and named not in KINDS else [])],
            _("Any action"),
        )

    @property
    def filters(self) -> AuditFilters:
        return AuditFilters(
            **{name: value for name, value in self.filled.items() if name in AuditFilters.model_fields}
        )

    @property
    def before(self) -> tuple[datetime, UUID] | None:
        chosen = self.filled
        return (
            (chosen["before_at"], chosen["before_id"])
            if chosen.keys() >= {"before_at", "before_id"}
            else None
        )


def index(request: Request) -> HttpResponse:
    actor, form = request.actor, AuditForm(request)
    entries: list[AuditEntry] = []
    if form.is_valid():
        with form.showing_refusals():
            entries = audit_list(actor=actor, filters=form.filters, limit=PAGE_SIZE + 1, before=form.before)
    page = entries[:PAGE_SIZE]
    document = form.cleaned_data.get("document")
    return show(
        request,
        "audit",
        form=form,
        rows=list(zip(in_sentences(actor, page), map(_record, page), strict=True)),
        title_filtered_by=document and document_titles(actor, [document]).get(document),
        last=page[-1].event if len(entries) > PAGE_SIZE else None,
    )


def _record(entry: AuditEntry) -> str:
    event = entry.event
    ids = {"target": event.target_id, "key": event.key_id, "documents": event.documents}
    known = {"action": event.action} | {name: value for name, value in ids.items() if value} | event.detail
    return json.dumps(known, indent=2, ensure_ascii=False, default=str)


def export(request: Request) -> StreamingHttpResponse:
    filters = AuditForm(request).filters
    audit_read(actor=request.actor, action="audit.export", documents=[])
    headers = {"Content-Disposition": 'attachment; filename="audit.csv"'}
    return StreamingHttpResponse(_csv(request.actor, filters), content_type=MEDIA_TYPE, headers=headers)


def _csv(actor: Actor, filters: AuditFilters) -> Iterator[str]:
    yield BYTE_ORDER_MARK + csv_lines([_COLUMNS])
    before = None
    while entries := audit_list(
        actor=actor_refreshed(actor), filters=filters, limit=_EXPORT_BATCH, before=before
    ):
        yield csv_lines(map(_row, entries))
        before = (entries[-1].event.at, entries[-1].event.id)


def _row(entry: AuditEntry) -> tuple[object, ...]:
    event = entry.event
    who = (entry.user, event.user_id, entry.via, event.key_id)
    what = (
        event.target_id,
        " ".join(event.documents),
        entry.query,
        json.dumps(event.detail, ensure_ascii=False),
    )
    return (event.at.isoformat(), event.action, *who, *what)
