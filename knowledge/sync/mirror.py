"""Turning a source's own permissions into rules, and keeping its documents on them."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import cast
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from accounts.audit import audit_system_change
from accounts.identity.principals import principals_named
from jobs.overtaking import urgent_transaction
from knowledge.access.rules import Entry, Gate, rule_for, simplest
from knowledge.access.sets import documents_follow_source
from knowledge.models import Document, KnowledgeBase, Source, SourceFile, Version
from knowledge.sync.connectors.kinds import settings_of
from knowledge.sync.connectors.protocol import Item, Permissions, Unreadable

# The values of `Document.closed`.
REMOVED, UNREADABLE = "removed", "permissions_unreadable"


def closed_detail(unreadable: Unreadable) -> str:
    return f"It is closed, because its permissions cannot be read whole. {unreadable.reason}"


class Mirror:
    def __init__(self, source: Source) -> None:
        assert source.connection
        self.source, self.realm, self.settings = (
            source,
            source.connection.realm,
            settings_of(source.connection),
        )
        self._rules: dict[Permissions, int | Unreadable] = {}

    def gates(self, permissions: Permissions) -> list[Gate[int]] | Unreadable:
        """An allow for someone unknown admits nobody. A deny for someone unknown may mean anybody."""
        if isinstance(permissions, Unreadable):
            return permissions
        plain = [simplest(gate) for gate in permissions]
        rows = principals_named(self.realm, {entry.principal: "" for gate in plain for entry in gate.entries})
        for entry in (entry for gate in plain for entry in gate.entries if not entry.allows):
            if not rows[entry.principal].is_account and not rows[entry.principal].is_active:
                return Unreadable(
                    f"They deny {entry.principal}, whose members the directory does not list. "
                    "Remove the entry, or list them in the connection's local_groups."
                )
        return [
            Gate(gate.name, tuple(Entry(rows[e.principal].id, e.allows, e.until) for e in gate.entries))
            for gate in plain
        ]

    def rule(self, permissions: Permissions) -> int | Unreadable:
        """Call outside a transaction: the id is remembered."""
        if permissions not in self._rules:
            gates = self.gates(permissions)
            with urgent_transaction():
                KnowledgeBase.lock(self.source.tenant_id)
                self._rules[permissions] = (
                    gates if isinstance(gates, Unreadable) else rule_for(self.source.id, gates)
                )
        return self._rules[permissions]

    def apply(self, listed: Sequence[tuple[SourceFile, Item, int | Unreadable]]) -> list[SourceFile]:
        """Returns the entries whose document changed."""
        changes = {}
        for entry, item, rule in listed:
            assert entry.document
            held = (entry.document.source_rule_id, entry.document.closed)
            if held != ((held[0], UNREADABLE) if isinstance(rule, Unreadable) else (rule, "")):
                changes[entry.document.id] = entry, item, rule
        if not changes:
            return []
        with urgent_transaction():
            KnowledgeBase.lock(self.source.tenant_id)
            documents = list(Document.objects.filter(id__in=changes, deleted_at=None))
            for document in documents:
                entry, item, rule = changes[document.id]
                if entry.stamp != item.stamp:  # The new permissions may be meant for the new text only.
                    Version.objects.filter(id=cast(UUID, document.latest_version_id), rule=None).update(
                        rule=document.source_rule_id
                    )
                if isinstance(rule, Unreadable):
                    document.closed, problem = UNREADABLE, (UNREADABLE, closed_detail(rule))
                else:
                    document.source_rule_id, document.closed, problem = rule, "", ("", "")
                SourceFile.objects.filter(id=entry.id).update(
                    problem_code=problem[0], problem_detail=problem[1]
                )
                entry.document = document
            documents_follow_source(self.source.tenant_id, documents)
            self._audit(len(documents))
        return [entry for entry, _, _ in changes.values()]

    @urgent_transaction()
    def close(self, entries: Iterable[SourceFile], reason: str) -> None:
        KnowledgeBase.lock(self.source.tenant_id)
        by_document = {entry.document_id: entry for entry in entries if entry.document_id}
        documents = list(Document.objects.filter(id__in=by_document, deleted_at=None))
        for document in documents:
            document.closed, by_document[document.id].document = reason, document
        documents_follow_source(self.source.tenant_id, documents)
        self._audit(len(documents))

    @transaction.atomic
    def confirm(self, listed_since: datetime) -> None:
        """Every open document's rule has been read since then, under the connection's present settings."""
        assert self.source.connection
        KnowledgeBase.lock(self.source.tenant_id)
        Source.objects.filter(id=self.source.id, connection__settings=self.source.connection.settings).update(
            confirmed_until=listed_since + timedelta(hours=self.settings.max_age_hours),
            next_permissions_at=timezone.now() + self.settings.renewal(self.source.permissions_minutes),
        )
        KnowledgeBase.scopes_changed(self.source.tenant_id)

    def _audit(self, count: int) -> None:
        audit_system_change(
            tenant_id=self.source.tenant_id,
            action="source.permissions",
            target=self.source.id,
            documents=count,
        )
