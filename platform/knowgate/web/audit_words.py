"""Audit rows as sentences, with the names and titles that the viewer may see."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

from django.utils.html import format_html
from django.utils.translation import gettext as _

from accounts.actor import Actor
from accounts.audit import AuditEntry
from accounts.levels import Capability
from accounts.models import ApiKey, AuditEvent, Connection, Principal, Role, User
from accounts.readers import servings_of
from knowgate.web.audit_sentences import DETAILS, SENTENCES
from knowgate.web.consequences import some_of
from knowgate.web.tags import moment
from knowgate.web.vocabulary import TERMS
from knowledge.documents.outputs import document_titles
from knowledge.models import Collection, Project, Source
from knowledge.projects import shown_text

DOCUMENTS_SHOWN = 3
_MOST_IDS = 60
_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:\d\d)")
# Rows that record a change also state these, changed or not.
_RESTATED = {"name", "sensitivity", "collection", "clearance", "capabilities", "is_active", "roles"}
_WORDED_VALUES = {"sensitivity", "max_sensitivity", "clearance", "capabilities", "type", "scope", "reason"}


@dataclass(frozen=True)
class Served:
    id: UUID
    title: str | None
    version: int | None
    how: str


@dataclass(frozen=True)
class Line:
    event: AuditEvent
    sentence: str
    how: str
    query: str | None
    details: list[tuple[Any, str]]
    served: list[Served]
    more: int


def _ids_in(event: AuditEvent) -> list[UUID]:
    own = [event.user_id, event.via_id, event.key_id, event.target_id, *event.documents[:DOCUMENTS_SHOWN]]
    return [UUID(found) for found in _ID.findall(f"{own} {event.detail}")[:_MOST_IDS]]


def _names(actor: Actor, ids: set[UUID]) -> dict[UUID, str]:
    """An auditor may know every user and role. Other things are named only for those who may list them."""
    ours = {"tenant": actor.tenant_id, "id__in": ids}
    names = {
        id_: name or login
        for id_, name, login in User.objects.filter(**ours).values_list("id", "display_name", "username")
    }
    names |= dict(Role.objects.filter(**ours).values_list("id", "name"))
    titles = document_titles(actor, ids)
    titles |= dict(Collection.objects.listable_by(actor).filter(id__in=ids).values_list("id", "name"))
    projects = Project.objects.listable_by(actor).filter(id__in=ids).values_list("id", "name")
    titles |= {id_: shown_text(actor, name) for id_, name in projects}
    keys = ApiKey.objects.filter(user__tenant=actor.tenant_id, id__in=ids)
    if actor.can(Capability.ADMIN):
        titles |= dict(Source.objects.filter(**ours).values_list("id", "location"))
        titles |= dict(Connection.objects.filter(**ours).values_list("id", "name"))
        accounts = Principal.objects.filter(connection__tenant=actor.tenant_id, uuid__in=ids)
        titles |= dict(accounts.values_list("uuid", "name"))
    else:
        keys = keys.filter(user=actor.user_id)
    titles |= {id_: name or f"{prefix}…" for id_, name, prefix in keys.values_list("id", "name", "prefix")}
    return names | {id_: f"“{title}”" for id_, title in titles.items()}


class _Words:
    def __init__(self, names: dict[UUID, str]) -> None:
        self._names = names

    def name(self, id_: UUID | str | None) -> str:
        """Hidden and deleted things read alike."""
        return self._names.get(UUID(str(id_)), "") if id_ else ""

    def value(self, field: str, value: Any) -> str:
        if isinstance(value, bool):
            return _("yes") if value else _("no")
        if value in (None, "", [], {}):
            return "–"
        if isinstance(value, list):
            return some_of(self.value(field, each) for each in value)
        if isinstance(value, dict):
            return some_of(
                f"{self.value('', who)} ({TERMS.get(str(what), what)})" for who, what in value.items()
            )
        text = str(value)
        if _ID.fullmatch(text):
            return self.name(text) or _("(hidden or deleted)")
        if _MOMENT.fullmatch(text):
            return moment(datetime.fromisoformat(text))
        return str(TERMS.get(text, text)) if field in _WORDED_VALUES else text

    def details(self, event: AuditEvent) -> Iterator[tuple[Any, str]]:
        changes = event.detail.get("changes")
        restated = _RESTATED if changes is not None or "roles_added" in event.detail else {"name"}
        for field, value in event.detail.items():
            is_news = value not in (None, "", [], {}) and (field, value) not in (
                ("is_active", True),
                ("draft", False),
            )
            if field in DETAILS and field not in restated and is_news:
                yield DETAILS[field], self.value(field, value)
        for field, change in (changes or {}).items():
            label = DETAILS.get(field, field.replace("_", " "))
            yield label, f"{self.value(field, change['from'])} → {self.value(field, change['to'])}"

    def sentence(self, event: AuditEvent) -> str:
        target = event.target_id or next(iter(event.documents), None)
        nobody = _("A sync") if "source" in event.detail else "Knowgate"
        names = {
            "who": self.name(event.user_id) or (_("An erased user") if event.user_id else nobody),
            "target": self.name(target) or event.detail.get("name") or _("(hidden or deleted)"),
        }
        sentence = SENTENCES.get(event.action, f"%(who)s: {event.action}")
        return format_html(str(sentence) % {name: f"<b>{{{name}}}</b>" for name in names}, **names)

    def how(self, event: AuditEvent) -> str:
        said = [_("In a test run.")] if "test_run" in event.detail else []
        if event.via_id and not said:
            sentence = _("Through %(name)s.") if event.key_id else _("A trial by %(name)s.")
            said.append(sentence % {"name": self.name(event.via_id) or _("An erased user")})
        if key := self.name(event.key_id):
            said.append(_("With the key %(name)s.") % {"name": key})
        return " ".join(said)

    def served(self, entry: AuditEntry) -> list[Served]:
        event = entry.event
        if event.action in ("read", "download"):  # The sentence names it.
            return []
        first = {serving.document: serving for serving in reversed(servings_of(event, entry.cited))}
        shown = [first[id_] for id_ in map(UUID, event.documents[:DOCUMENTS_SHOWN]) if id_ in first]
        return [Served(s.document, self.name(s.document), s.version, s.how) for s in shown]


def in_sentences(actor: Actor, entries: Sequence[AuditEntry]) -> list[Line]:
    words = _Words(_names(actor, {id_ for entry in entries for id_ in _ids_in(entry.event)}))
    return [
        Line(
            event=(event := entry.event),
            sentence=words.sentence(event),
            how=words.how(event),
            query=entry.query,
            details=list(words.details(event)),
            served=words.served(entry),
            more=max(len(event.documents) - DOCUMENTS_SHOWN, 0),
        )
        for entry in entries
    ]
