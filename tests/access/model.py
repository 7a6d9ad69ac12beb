"""Who may read what, written again in plain Python. It imports nothing from the product."""

from dataclasses import dataclass, field

LABELS = ["public", "internal", "confidential", "restricted"]
PERMISSIONS = ["read", "write", "manage"]


@dataclass
class Person:
    name: str
    roles: set[str] = field(default_factory=set)
    is_agent: bool = False
    active: bool = True


@dataclass
class Doc:
    title: str
    collection: str
    label: str = "internal"
    inherits: bool = True
    # By ("role", name) or ("user", name).
    grants: dict[tuple[str, str], str] = field(default_factory=dict)
    draft: bool = False
    # Archived, superseded, or outside its dates.
    retired: bool = False
    deleted: bool = False


@dataclass
class KeyLimits:
    max_label: str = "restricted"
    collections: set[str] | None = None
    read_only: bool = False


@dataclass
class Company:
    clearances: dict[str, str] = field(
        default_factory=lambda: {"everyone": "internal", "admin": "restricted"}
    )
    people: dict[str, Person] = field(default_factory=dict)
    collection_grants: dict[str, dict[tuple[str, str], str]] = field(default_factory=dict)
    documents: dict[str, Doc] = field(default_factory=dict)

    def permission(self, name, doc, limits=None):
        """The highest permission that the person has on the document through such a key, or None."""
        person, limits = self.people[name], limits or KeyLimits()
        roles = person.roles | (set() if person.is_agent else {"everyone"})
        clearance = max((LABELS.index(self.clearances[role]) for role in roles), default=0)
        if not person.active or doc.deleted:
            return None
        if LABELS.index(doc.label) > min(clearance, LABELS.index(limits.max_label)):
            return None
        if limits.collections is not None and doc.collection not in limits.collections:
            return None
        tables = [doc.grants, self.collection_grants[doc.collection] if doc.inherits else {}]
        identities = [("user", name), *(("role", role) for role in roles)]
        held = [table[identity] for table in tables for identity in identities if identity in table]
        if not held:
            return None
        best = "read" if limits.read_only else max(held, key=PERMISSIONS.index)
        return None if doc.draft and best == "read" else best

    def readable(self, name, limits=None):
        return {title for title, doc in self.documents.items() if self.permission(name, doc, limits)}

    def searchable(self, name, limits=None):
        documents = (self.documents[title] for title in self.readable(name, limits))
        return {doc.title for doc in documents if not doc.draft and not doc.retired}


def as_api_grants(grants):
    return [{kind: name, "permission": permission} for (kind, name), permission in grants.items()]
