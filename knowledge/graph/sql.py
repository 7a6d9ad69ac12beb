"""The embedded graph: one SQL table of edges between documents and names."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from uuid import UUID

from django.db import connection, transaction
from django.db.models import QuerySet

from knowledge.index.protocols import EdgeKind, Holding, IndexedDocument, Link, Scope
from knowledge.models import Document, Edge

_TABLE = Edge._meta.db_table
_NAME = EdgeKind.NAME.value

# CROSS JOIN fixes SQLite's join order: from the few given documents outwards.
_LINKS = f"""
    SELECT source.document_id, source.access_set, target.document_id, target.access_set, source.name, source.kind
    FROM {_TABLE} {{near}} CROSS JOIN {_TABLE} {{far}}
    WHERE {{near}}.document_id IN ({{marks}}) AND {{far}}.name = {{near}}.name
      AND source.kind > {_NAME} AND target.kind = {_NAME} AND source.document_id <> target.document_id
"""


def _marks(values: Collection[int]) -> str:
    return ", ".join(["%s"] * len(values))


def _fetch(sql: str, values: Collection[int]) -> list[tuple[int, ...]]:
    if not values:
        return []
    with connection.cursor() as cursor:
        cursor.execute(sql, list(values))
        return list(cursor.fetchall())


class SqlGraph:
    """Names and access sets belong to one tenant each, so a query for them meets no other tenant's edges."""

    @transaction.atomic
    def replace(self, tenant: UUID, documents: Sequence[IndexedDocument]) -> None:
        Edge.objects.filter(document__in=[document.id for document in documents]).delete()
        edges = [
            (document.id, name, int(kind), document.access_set)
            for document in documents
            for name, kind in document.edges.items()
        ]
        with connection.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {_TABLE} (document_id, name, kind, access_set) VALUES (%s, %s, %s, %s)", edges
            )

    def is_empty(self, tenant: UUID) -> bool:
        return not Edge.objects.filter(document__tenant=tenant).exists()

    def document_ids(self, tenant: UUID) -> set[int]:
        return set(self._edges(tenant).values_list("document", flat=True).distinct())

    def holdings(self, tenant: UUID) -> set[Holding]:
        return set(map(Holding._make, self._edges(tenant).values_list("document", "access_set", "name")))

    def drop(self, tenant: UUID) -> None:
        self._edges(tenant).delete()

    def _edges(self, tenant: UUID) -> QuerySet[Edge]:
        return Edge.objects.filter(document__in=Document.objects.filter(tenant=tenant))

    def named(self, scope: Scope, names: Collection[int]) -> dict[int, list[int]]:
        sql = f"SELECT name, document_id, access_set FROM {_TABLE} WHERE kind = {_NAME} AND name IN ({_marks(names)})"
        found = defaultdict(list)
        for name, document, access_set in sorted(_fetch(sql, names)):
            if scope.allows(document, access_set):
                found[name].append(document)
        return dict(found)

    def links_from(self, scope: Scope, documents: Collection[int]) -> list[Link]:
        return self._links(scope, documents, near="source", far="target")

    def links_to(self, scope: Scope, documents: Collection[int], limit: int) -> list[Link]:
        return self._links(scope, documents, near="target", far="source")[:limit]

    def _links(self, scope: Scope, documents: Collection[int], **ends: str) -> list[Link]:
        rows = _fetch(_LINKS.format(marks=_marks(documents), **ends), documents)
        return sorted(
            Link(source, target, name, EdgeKind(kind))
            for source, source_set, target, target_set, name, kind in rows
            if scope.allows(source, source_set) and scope.allows(target, target_set)
        )

    def mention_counts(self, scope: Scope, names: Collection[int], cap: int) -> dict[int, int]:
        referring = f"FROM {_TABLE} WHERE kind > {_NAME} AND name"
        if scope.private_statistics:
            rows = _fetch(f"SELECT name, document_id, access_set {referring} IN ({_marks(names)})", names)
            counts = Counter(name for name, *edge in rows if scope.allows(*edge))
            return {name: min(cap, counts[name]) for name in names}
        asked = f"WITH asked (key) AS (VALUES {', '.join(['(%s)'] * len(names))})"
        count = f"SELECT COUNT(*) FROM (SELECT 1 {referring} = asked.key LIMIT {int(cap)}) AS some_edges"
        return {row[0]: row[1] for row in _fetch(f"{asked} SELECT key, ({count}) FROM asked", names)}
