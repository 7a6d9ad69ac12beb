"""A synthetic tenant. Its rows are written straight to SQL, and the product's own code indexes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
from django.conf import settings
from django.contrib.auth.models import Permission
from django.db import transaction

from accounts.actor import Actor, actor_for_user
from accounts.models import Tenant, User
from accounts.roles import NewRole, role_create
from accounts.tenants import NewTenant, tenant_create
from accounts.users import NewUser, user_create
from inference.embedder import Vectors, quantize
from knowgate.operations.migrating import migrate_if_needed
from knowledge.access.sets import access_key, access_set_for
from knowledge.collections import NewCollection, collection_create
from knowledge.index.contents import indexed_documents
from knowledge.index.engines import all_engines
from knowledge.models import (
    GRANT_MODELS,
    Collection,
    Document,
    KnowledgeBase,
    Passage,
    PassageVector,
    Version,
)

WORDS_PER_PASSAGE = 70
PASSAGES_PER_DOCUMENT = 5
DIMENSIONS = 384
COLLECTIONS = 100
BATCH = 2000
DIRECT_GRANTS = 10_000
# Each directly granted document is shared with one of these too, so that few have the same readers.
COLLEAGUES = 47
# How many collections each reader's role may read.
READERS = {"1%": 1, "10%": 10, "100%": COLLECTIONS, "direct": 0}

_SYLLABLES = ["".join(pair) for pair in product("bdfgklmnprstvz", "aiou")]
_WORDS = np.array(["".join(parts) for parts in product(_SYLLABLES, repeat=3)][::3][:50_000])
_ZIPF = np.cumsum(1 / np.arange(1, len(_WORDS) + 1))


class Row(NamedTuple):
    document: int
    text: str
    vector: Vectors


def title_of(document: int) -> str:
    return f"{_WORDS[-1 - document % 997]} {_WORDS[-1000 - document // 997]}".title()


def metadata_of(document: int) -> dict[str, str]:
    """Each value is spread over all collections. They match a half, a tenth and a hundredth of the documents."""
    row = document // COLLECTIONS
    return {"language": f"l{row % 2}", "region": f"r{row % 10}", "team": f"t{row % 100}"}


def username_of(reader: str) -> str:
    return f"reader-{reader.removesuffix('%')}"


def readers_of(document: int) -> list[str]:
    by_role = [reader for reader, reach in READERS.items() if document % COLLECTIONS < reach]
    return by_role + ["direct"] * (document % 2 == 0 and document < 2 * DIRECT_GRANTS)


@dataclass(frozen=True)
class Company:
    passages: int

    @property
    def slug(self) -> str:
        return f"synthetic-{self.passages}"

    def actor(self, reader: str) -> Actor:
        return actor_for_user(User.objects.get(tenant__slug=self.slug, username=username_of(reader)))

    def batches(self) -> Iterator[list[Row]]:
        """Words follow Zipf's law, and each passage mentions one document by its title."""
        random, documents = np.random.default_rng(0), self.passages // PASSAGES_PER_DOCUMENT
        for start in range(0, documents, BATCH):
            owners = np.arange(start, min(start + BATCH, documents)).repeat(PASSAGES_PER_DOCUMENT).tolist()
            words = _WORDS[_ZIPF.searchsorted(random.random((len(owners), WORDS_PER_PASSAGE)) * _ZIPF[-1])]
            mentioned = random.integers(documents, size=len(owners)).tolist()
            texts = [
                f"{' '.join(row)} {title_of(n)}." for row, n in zip(words.tolist(), mentioned, strict=True)
            ]
            vectors = quantize(random.standard_normal((len(owners), DIMENSIONS), np.float32))
            yield list(map(Row, owners, texts, vectors))

    def queries(self, count: int) -> list[Row]:
        """Six words of a passage, frequent ones included. Every other query names a document too."""
        random, rows = np.random.default_rng(1), next(self.batches())
        chosen = [rows[index] for index in random.choice(len(rows), count, replace=False)]
        return [
            row._replace(
                text=" ".join(random.choice(row.text.split()[:WORDS_PER_PASSAGE], 6, replace=False))
                + f" {title_of(row.document)}" * (index % 2)
            )
            for index, row in enumerate(chosen)
        ]

    def built(self) -> "Company":
        migrate_if_needed()
        if not Tenant.objects.filter(slug=self.slug).exists():
            with transaction.atomic():
                writer = _Writer(self.slug)
                for rows in self.batches():
                    writer.add(rows)
        return self


class _Writer:
    def __init__(self, slug: str) -> None:
        admin = actor_for_user(tenant_create(NewTenant(slug=slug, admin="admin")).user)
        self.tenant = admin.tenant_id
        self.people = {}
        for name in [*map(username_of, READERS), *(f"colleague-{n}" for n in range(COLLEAGUES))]:
            role_create(actor=admin, data=NewRole(name=name))
            self.people[name] = user_create(actor=admin, data=NewUser(username=name, roles=[name])).id
        self.collections = []
        for number in range(COLLECTIONS):
            roles = [username_of(reader) for reader, reach in READERS.items() if number < reach]
            data = NewCollection(name=str(number), grants=[{"role": r, "permission": "read"} for r in roles])
            self.collections.append(Collection.objects.get(id=collection_create(actor=admin, data=data).id))
        self.access_sets: dict[str, int] = {}
        KnowledgeBase.objects.filter(tenant=self.tenant).update(index_revision=1)

    def add(self, rows: list[Row]) -> None:
        documents = self._documents([row.document for row in rows[::PASSAGES_PER_DOCUMENT]])
        passages = Passage.objects.bulk_create(
            Passage(
                document=documents[row.document],
                version_id=documents[row.document].serving_version_id,
                ordinal=index % PASSAGES_PER_DOCUMENT,
                text=row.text,
            )
            for index, row in enumerate(rows)
        )
        PassageVector.objects.bulk_create(
            PassageVector(
                passage=passage, space=settings.EMBEDDING_MODEL, windows=1, data=row.vector.tobytes()
            )
            for passage, row in zip(passages, rows, strict=True)
        )
        contents = indexed_documents(list(documents.values()), settings.EMBEDDING_MODEL)
        for engine in all_engines():
            engine.replace(self.tenant, contents)

    def _documents(self, numbers: list[int]) -> dict[int, Document]:
        documents, versions, grants = {}, [], []
        for number in numbers:
            collection, version = (
                self.collections[number % COLLECTIONS],
                Version(number=1, size=0, built=True),
            )
            document = documents[number] = Document(
                tenant_id=self.tenant,
                collection=collection,
                title=title_of(number),
                masked_title=title_of(number),
                metadata=metadata_of(number),
                sensitivity=collection.sensitivity,
                serving_version_id=version.id,
                latest_version_id=version.id,
                index_revision=1,
            )
            names = [username_of("direct"), f"colleague-{number % COLLEAGUES}"]
            grantees = [self.people[name] for name in names] if "direct" in readers_of(number) else []
            if (key := access_key(document, grantees)) not in self.access_sets:
                self.access_sets[key] = access_set_for(self.tenant, key)
            document.access_set_id = self.access_sets[key]
            version.document, version.status = document, Version.Status.READY
            versions.append(version)
            grants += [(document, user) for user in grantees]
        Document.objects.bulk_create(documents.values())
        Version.objects.bulk_create(versions)
        grant, read = GRANT_MODELS[Document][0], Permission.objects.get(codename="read_document")
        grant.objects.bulk_create(
            grant(content_object=d, user_id=user, permission=read) for d, user in grants
        )
        return documents
