"""The graph on Neo4j Community: (Document)-[:GOES_BY]->(Name)<-[:REFERS_TO {kind}]-(Document).

Community has one database and no access control. So every node's key holds its tenant, and each query
checks the scope on every document that it touches.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import UUID

from django.conf import settings
from neo4j import READ_ACCESS, Driver, GraphDatabase, Query, Record
from neo4j.exceptions import DriverError, Neo4jError

from knowledge.index.breaker import Breaker, NoAnswer
from knowledge.index.protocols import (
    EdgeKind,
    EngineUnavailable,
    Holding,
    IndexedDocument,
    Link,
    Scope,
    Walkable,
)

WRITE_SECONDS = 60
DOCUMENTS_PER_TRANSACTION = 200
# A walk seldom starts from a name that more documents go by, so their links are not fetched ahead.
MOST_BEARERS_FOLLOWED = 4

SCHEMA = (
    "CREATE CONSTRAINT knowgate_document IF NOT EXISTS FOR (d:Document) REQUIRE (d.tenant, d.id) IS UNIQUE",
    "CREATE CONSTRAINT knowgate_name IF NOT EXISTS FOR (n:Name) REQUIRE (n.tenant, n.hash) IS UNIQUE",
)


def _in_scope(node: str) -> str:
    return f"({node}.id IN $included OR ({node}.access_set IN $access_sets AND NOT {node}.id IN $excluded))"


NAMED = f"""
UNWIND $names AS hash
MATCH (name:Name {{tenant: $tenant, hash: hash}})<-[:GOES_BY]-(document)
USING INDEX name:Name(tenant, hash)
WHERE {_in_scope("document")}
RETURN hash, collect(document.id)
"""

LINKS_FROM = f"""
UNWIND $documents AS id
MATCH (source:Document {{tenant: $tenant, id: id}})
WHERE {_in_scope("source")}
MATCH (source)-[edge:REFERS_TO]->(name)<-[:GOES_BY]-(target)
WHERE {_in_scope("target")}
RETURN source.id, target.id, name.hash, edge.kind
"""

LINKS_TO = f"""
UNWIND $documents AS id
MATCH (target:Document {{tenant: $tenant, id: id}})
WHERE {_in_scope("target")}
MATCH (target)-[:GOES_BY]->(name)<-[edge:REFERS_TO]-(source)
WHERE {_in_scope("source")}
RETURN source.id, target.id, name.hash, edge.kind
ORDER BY source.id, target.id, name.hash
LIMIT $limit
"""

# By whether statistics are private. A node's degree is stored with it, so the first is quick for any name.
_MENTIONS = {
    False: "COUNT { (name)<-[:REFERS_TO]-() }",
    True: f"COUNT {{ MATCH (name)<-[:REFERS_TO]-(other) WHERE {_in_scope('other')} RETURN other LIMIT $cap }}",
}

MENTIONS = {
    is_private: f"UNWIND $names AS hash MATCH (name:Name {{tenant: $tenant, hash: hash}}) RETURN hash, {count}"
    for is_private, count in _MENTIONS.items()
}

# What `NAMED` finds and the given documents, each with its links and how often their names are mentioned.
AROUND = {
    is_private: f"""
CALL {{
    UNWIND $names AS hash
    MATCH (name:Name {{tenant: $tenant, hash: hash}})<-[:GOES_BY]-(document)
    USING INDEX name:Name(tenant, hash)
    WHERE {_in_scope("document")}
    WITH hash, collect(document) AS bearers
    UNWIND bearers AS source
    RETURN hash, source, size(bearers) <= {MOST_BEARERS_FOLLOWED} AS is_followed
  UNION ALL
    UNWIND $documents AS id
    MATCH (source:Document {{tenant: $tenant, id: id}})
    WHERE {_in_scope("source")}
    RETURN null AS hash, source, true AS is_followed
}}
RETURN hash, source.id, CASE WHEN is_followed THEN COLLECT {{
    MATCH (source)-[edge:REFERS_TO]->(name)<-[:GOES_BY]-(target)
    WHERE {_in_scope("target")}
    RETURN [target.id, name.hash, edge.kind, {count}]
}} END
"""
    for is_private, count in _MENTIONS.items()
}

REMOVE_DOCUMENTS = """
UNWIND $documents AS id
MATCH (document:Document {tenant: $tenant, id: id})
OPTIONAL MATCH (document)-->(name)
WITH document, collect(name) AS names
DETACH DELETE document
WITH names UNWIND names AS name
WITH DISTINCT name WHERE NOT (name)--()
DELETE name
"""

ADD_DOCUMENTS = """
UNWIND $rows AS row
CREATE (document:Document {tenant: $tenant, id: row.id, access_set: row.access_set})
FOREACH (hash IN row.names |
    MERGE (name:Name {tenant: $tenant, hash: hash})
    CREATE (document)-[:GOES_BY]->(name))
FOREACH (reference IN row.references |
    MERGE (name:Name {tenant: $tenant, hash: reference[0]})
    CREATE (document)-[:REFERS_TO {kind: reference[1]}]->(name))
"""

# Naming both parts of the key lets its index find the tenant's nodes.
DOCUMENT_IDS = "MATCH (document:Document {tenant: $tenant}) WHERE document.id IS NOT NULL RETURN document.id"

HOLDINGS = """
MATCH (document:Document {tenant: $tenant})-->(name) WHERE document.id IS NOT NULL
RETURN document.id, document.access_set, name.hash
"""


@dataclass(frozen=True)
class Neo4jOptions:
    url: str  # with the user and password, and a database other than `neo4j` as its path
    timeout: float = 1.5


class Neo4jGraph:
    def __init__(self, options: Neo4jOptions | None = None) -> None:
        self.options = options = options or Neo4jOptions(**settings.NEO4J)
        self._database = urlsplit(options.url).path.strip("/") or "neo4j"
        self._reader = _driver(options.url, options.timeout)
        self._writer = _driver(options.url, WRITE_SECONDS)
        self._breaker = Breaker()

    def named(self, scope: Scope, names: Collection[int]) -> dict[int, list[int]]:
        rows = self._read(NAMED, scope, names=list(set(names))) if names else []
        return {name: sorted(documents) for name, documents in rows}

    def links_from(self, scope: Scope, documents: Collection[int]) -> list[Link]:
        return _links(self._read(LINKS_FROM, scope, documents=sorted(set(documents)))) if documents else []

    def links_to(self, scope: Scope, documents: Collection[int], limit: int) -> list[Link]:
        if not documents:
            return []
        return _links(self._read(LINKS_TO, scope, documents=sorted(set(documents)), limit=limit))

    def mention_counts(self, scope: Scope, names: Collection[int], cap: int) -> dict[int, int]:
        query = MENTIONS[scope.private_statistics]
        rows = self._read(query, scope, names=list(set(names)), cap=cap) if names else []
        return dict.fromkeys(names, 0) | {name: min(count, cap) for name, count in rows}

    def fetched_ahead(
        self, scope: Scope, names: Collection[int], documents: Collection[int], cap: int
    ) -> Walkable:
        query = AROUND[scope.private_statistics]
        ahead = _Ahead(self)
        for name, source, links in self._read(
            query, scope, names=list(names), documents=list(documents), cap=cap
        ):
            if name is not None:
                ahead.bearers.setdefault(name, []).append(source)
            if links is not None:
                ahead.links[source] = _links([(source, *link[:3]) for link in links])
                ahead.mentions.update((link[1], min(link[3], cap)) for link in links)
        return ahead

    def replace(self, tenant: UUID, documents: Sequence[IndexedDocument]) -> None:
        if not documents:
            return
        with _translating_errors(), self._writer.session(database=self._database) as session:
            # Every time, because the server may have come back with an empty disk.
            for statement in SCHEMA:
                session.run(statement).consume()
            for start in range(0, len(documents), DOCUMENTS_PER_TRANSACTION):
                batch = documents[start : start + DOCUMENTS_PER_TRANSACTION]
                with session.begin_transaction(timeout=WRITE_SECONDS) as transaction:
                    transaction.run(REMOVE_DOCUMENTS, tenant=tenant.hex, documents=[doc.id for doc in batch])
                    transaction.run(
                        ADD_DOCUMENTS, tenant=tenant.hex, rows=[_row(d) for d in batch if d.edges]
                    )
        self._breaker.reset()

    def is_empty(self, tenant: UUID) -> bool:
        return not self._read(f"{DOCUMENT_IDS} LIMIT 1", Scope(tenant))

    def document_ids(self, tenant: UUID) -> set[int]:
        with _translating_errors(), self._writer.session(database=self._database) as session:
            return set(session.run(DOCUMENT_IDS, tenant=tenant.hex).value())

    def holdings(self, tenant: UUID) -> set[Holding]:
        with _translating_errors(), self._writer.session(database=self._database) as session:
            return set(map(Holding._make, session.run(HOLDINGS, tenant=tenant.hex)))

    def drop(self, tenant: UUID) -> None:
        self.replace(tenant, [IndexedDocument(id, 0, [], {}, "") for id in self.document_ids(tenant)])

    def server_version(self) -> str:
        with _translating_errors(), self._reader.session(database=self._database) as session:
            return session.run("RETURN 1").consume().server.agent

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    def _read(self, query: str, scope: Scope, **parameters: Any) -> list[Record]:
        parameters["tenant"] = scope.tenant.hex
        if "$access_sets" in query:
            parameters["access_sets"] = list(scope.access_sets)
            parameters["included"] = list(scope.included)
            parameters["excluded"] = list(scope.excluded)
        with (
            self._breaker.guard(),
            _translating_errors(),
            self._reader.session(database=self._database, default_access_mode=READ_ACCESS) as session,
        ):
            return list(session.run(Query(query, timeout=self.options.timeout), parameters))


@dataclass
class _Ahead:
    """Answers one walk from what a single query has brought, and asks the server only for the rest."""

    graph: Neo4jGraph
    bearers: dict[int, list[int]] = field(default_factory=dict)
    links: dict[int, list[Link]] = field(default_factory=dict)
    mentions: dict[int, int] = field(default_factory=dict)

    def named(self, scope: Scope, names: Collection[int]) -> dict[int, list[int]]:
        return {name: sorted(documents) for name, documents in self.bearers.items() if name in names}

    def links_from(self, scope: Scope, documents: Collection[int]) -> list[Link]:
        known = [link for document in documents for link in self.links.get(document, ())]
        return sorted(known + self.graph.links_from(scope, set(documents) - self.links.keys()))

    def mention_counts(self, scope: Scope, names: Collection[int], cap: int) -> dict[int, int]:
        known = {name: self.mentions[name] for name in names if name in self.mentions}
        return known | self.graph.mention_counts(scope, set(names) - known.keys(), cap)


def _driver(url: str, timeout: float) -> Driver:
    parts = urlsplit(url)
    return GraphDatabase.driver(
        f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}",
        auth=(unquote(parts.username), unquote(parts.password or "")) if parts.username else None,
        connection_timeout=timeout,
        connection_acquisition_timeout=timeout,
        # The driver has no read timeout, but its check of a pooled connection has one. Checking before
        # each use is what notices a frozen server.
        liveness_check_timeout=0,
        notifications_min_severity="OFF",
        telemetry_disabled=True,
    )


@contextmanager
def _translating_errors() -> Iterator[None]:
    """Anything but a malformed statement can be mended on the server's side, so it counts as an outage."""
    try:
        yield
    except Neo4jError as error:
        if error.category == "Statement" and error.classification == "ClientError":
            raise
        raise EngineUnavailable(f"Neo4j answered {error.code}.") from error
    except (DriverError, OSError) as error:
        raise NoAnswer(f"Neo4j did not answer ({type(error).__name__}).") from error


def _row(document: IndexedDocument) -> dict[str, Any]:
    edges = document.edges.items()
    return {
        "id": document.id,
        "access_set": document.access_set,
        "names": [name for name, kind in edges if kind == EdgeKind.NAME],
        "references": [[name, int(kind)] for name, kind in edges if kind != EdgeKind.NAME],
    }


def _links(rows: Sequence[Sequence[Any]]) -> list[Link]:
    return sorted(Link(source, target, name, EdgeKind(kind)) for source, target, name, kind in rows)
