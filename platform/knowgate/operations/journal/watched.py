"""Which rows decide access, and which of two values gives less of it."""

import hashlib
import json
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.core.serializers.json import DjangoJSONEncoder
from django.db.models import Field, Model

from accounts import models as accounts
from accounts.key_limits import STRICTER, stricter
from knowgate.insights.models import CuratedQuestion
from knowledge import models as knowledge
from memory.models import ForgottenMemory, Memory, Thread

Key = tuple[Any, ...]
State = dict[str, Any] | None
"""The watched fields of a row, or None for one that is gone."""
Narrower = Callable[[Any, Any], Any]


def _earlier(stored: Any, noted: Any) -> Any:
    return min(filter(None, (stored, noted)), default=None)


def _in_both(stored: list[str], noted: list[str]) -> list[str]:
    return [item for item in stored if item in noted]


def _stricter_list(stored: list[str] | None, noted: list[str] | None) -> list[str] | None:
    """Null is no limit."""
    if stored is None or noted is None:
        return noted if stored is None else stored
    return _in_both(stored, noted)


def _unless_changed(stored: Any, noted: Any) -> Any:
    return stored if stored == noted else None


def _higher_if_any(stored: int | None, noted: int | None) -> int | None:
    return None if stored is None or noted is None else max(stored, noted)


def fingerprint(value: str) -> str:
    return hashlib.sha256(value.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Watch:
    model: type[Model]
    key: tuple[str, ...] = ("id",)
    """Lookups that name a row in every copy of the database. A sequence's number does not."""
    fields: Mapping[str, Narrower] = field(default_factory=dict)
    voids: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Fields that are noted only as a fingerprint, each with what to set if it has changed."""
    context: tuple[str, ...] = ()
    """Noted along with a change."""
    reopens: bool = False
    """Whether only the last state counts. Text stays closed, as a reopening may be meant for later text."""
    is_deleted: bool = True

    @property
    def columns(self) -> list[str]:
        return [*self.fields, *self.voids]

    def field_at(self, lookup: str) -> "Field[Any, Any]":
        model: Any = self.model
        for name in lookup.split("__"):
            found = model._meta.get_field(name)
            model = found.related_model
        return found

    def typed_key(self, values: Sequence[Any]) -> Key:
        return tuple(self.field_at(name).to_python(v) for name, v in zip(self.key, values, strict=True))

    def states(self, keys: Sequence[Key]) -> dict[Key, State]:
        """As the rows are now, in JSON's types."""
        among = {f"{name}__in": {key[at] for key in keys} for at, name in enumerate(self.key)}
        found = {}
        for row in self.model._base_manager.filter(**among).values(*self.key, *self.columns, *self.context):
            key = tuple(row.pop(name) for name in self.key)
            row |= {name: fingerprint(row[name]) for name in self.voids}
            found[key] = json.loads(json.dumps(row, cls=DjangoJSONEncoder))
        return {key: found.get(key) for key in keys}


_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_LABEL = {"sensitivity": max}

# In the order of their replay. A name is stored in journals, so it never changes.
WATCHED: dict[str, Watch] = {
    "tenant": Watch(accounts.Tenant, fields={"listed": operator.and_}),
    "user": Watch(
        accounts.User,
        fields={"is_active": operator.and_, "session_epoch": max},
        voids={"password": {"password": UNUSABLE_PASSWORD_PREFIX}},
        reopens=True,
    ),
    "role": Watch(accounts.Role, fields={"clearance": min, "capabilities": _in_both}, reopens=True),
    "membership": Watch(accounts.Membership, ("user", "role"), reopens=True),
    "key": Watch(
        accounts.ApiKey,
        fields={"revoked_at": _earlier, "previous_until": _earlier}
        | {column: partial(stricter, column) for column in STRICTER},
        # The backup has only the secret that a rotation replaced.
        voids={"digest": {"revoked_at": _LONG_AGO}},
    ),
    "assistant": Watch(
        accounts.Assistant, fields={"role_ids": _in_both, "collection_ids": _stricter_list}, reopens=True
    ),
    "llm": Watch(
        accounts.Llm, fields={"max_sensitivity": min}, voids={"url": {"max_sensitivity": 0}}, reopens=True
    ),
    "provider": Watch(
        accounts.IdentityProvider,
        ("tenant",),
        dict.fromkeys(("enabled", "create_users", "trust_email", "allow_passwords"), operator.and_)
        | {"allowed_domains": _stricter_list, "other_audiences": _in_both, "other_issuers": _in_both},
        voids={
            "issuer": {"enabled": False},
            "subject_claim": {"enabled": False},
            "audience": {"audience": ""},
        },
        reopens=True,
    ),
    "identity": Watch(accounts.ProviderIdentity, ("user",)),
    "mapping": Watch(accounts.GroupMapping, ("role", "id")),
    "provisioned_user": Watch(accounts.ProvisionedUser, ("user",), {"deleted": operator.or_}, reopens=True),
    "provisioned_group": Watch(accounts.ProvisionedGroup),
    "provisioned_member": Watch(
        accounts.ProvisionedGroup.members.through, ("provisionedgroup", "user"), reopens=True
    ),
    "principal": Watch(
        accounts.Principal, ("uuid",), {"user": _unless_changed}, reopens=True, is_deleted=False
    ),
    "principal_role": Watch(accounts.Principal.roles.through, ("principal__uuid", "role"), reopens=True),
    "collection": Watch(knowledge.Collection, fields=_LABEL | {"mask_contacts": operator.or_}),
    **{
        f"{kind.__name__.lower()}_{grantee}_grant": Watch(
            model,
            ("content_object__uuid" if kind is knowledge.Document else "content_object", grantee),
            context=("permission__codename",),
        )
        for kind, models in knowledge.GRANT_MODELS.items()
        for grantee, model in zip(("user", "group"), models, strict=True)
    },
    "document": Watch(
        knowledge.Document,
        ("uuid",),
        _LABEL | {"inherit_access": operator.and_, "draft": operator.or_, "collection": _unless_changed},
        context=("latest_version",),
        is_deleted=False,
    ),
    "document_life": Watch(
        knowledge.Document,
        ("uuid",),
        dict.fromkeys(("deleted_at", "archived_at", "valid_until"), _earlier) | {"closed": max},
        reopens=True,
        is_deleted=False,
    ),
    "version": Watch(knowledge.Version, fields=_LABEL | {"label": _higher_if_any}, is_deleted=False),
    "pin": Watch(knowledge.Pin, ("document__uuid", "role")),
    "relation": Watch(knowledge.Relation),
    "pointer": Watch(knowledge.Pointer),
    "question": Watch(CuratedQuestion),
    "source": Watch(knowledge.Source),
    "connection": Watch(accounts.Connection),
    "project": Watch(knowledge.Project, fields=_LABEL),
    "entry": Watch(knowledge.ProjectEntry, fields=_LABEL),
    "thread": Watch(Thread),
    "memory": Watch(Memory, fields=_LABEL | {"project": _unless_changed}),
    "forgotten_memory": Watch(ForgottenMemory, reopens=True),
}
