"""The limits that a key can have, and how two sets of them combine."""

from collections.abc import Callable
from datetime import datetime
from typing import Annotated, Any

from django.utils import timezone
from pydantic import Field, field_validator

from accounts.actor import Actor, assistant_for
from accounts.errors import Invalid, NotFound
from accounts.inputs import MAX_LIST_ITEMS, EndTime, Input, Name, Reference, as_uuid
from accounts.levels import Capability, KeyScope, Label, ScopeName, Sensitivity
from accounts.models import ApiKey, Assistant
from accounts.roles import roles_named

TokensPerDay = Annotated[int, Field(ge=1, le=10**12)]
_PerMinute = Annotated[int, Field(ge=1, le=1_000_000)]


class KeyLimits(Input):
    scopes: list[ScopeName] | None = Field(
        None,
        min_length=1,
        max_length=len(KeyScope),
        description="Each includes those before it. Left out: `ask` for a delegating key, else all.",
    )
    assistant: Reference | None = Field(None, description="Every call then goes through this one.")
    delegate_roles: list[Name] | None = Field(
        None, max_length=MAX_LIST_ITEMS, description="Left out, the key may act for anyone."
    )
    max_sensitivity: Label | None = None
    collections: list[Reference] | None = Field(
        None, max_length=MAX_LIST_ITEMS, description="Left out, all. An empty list is none."
    )
    read_only: bool = False
    requests_per_minute: _PerMinute | None = None
    person_requests_per_minute: _PerMinute | None = Field(
        None, description="For each person behind a delegating key. Left out, half of the key's."
    )
    tokens_per_day: TokensPerDay | None = None
    expires_at: EndTime | None = None

    @field_validator("expires_at")
    @classmethod
    def _ahead(cls, moment: datetime | None) -> datetime | None:
        if moment and moment <= timezone.now():
            raise ValueError("this has passed, so the key would never work")
        return moment


def _in_both(first: list[str], second: list[str]) -> list[str]:
    return sorted(set(first) & set(second))


# By column. Null is no limit.
STRICTER: dict[str, Callable[[Any, Any], Any]] = {
    "scope": min,
    "assistant_id": lambda first, second: first,
    "delegate_role_ids": _in_both,
    "max_sensitivity": min,
    "collection_ids": _in_both,
    "read_only": max,
    "expires_at": min,
    "tokens_per_day": min,
}


def stricter(column: str, first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    return STRICTER[column](first, second)


def limit_columns(actor: Actor, key: ApiKey, data: KeyLimits) -> dict[str, Any]:
    """The limits that were given, as the key's columns."""
    if data.delegate_roles == []:
        raise Invalid(
            "delegate_roles: name at least one role, or leave it out to let the key act for anyone."
        )
    for field in ("delegate_roles", "person_requests_per_minute"):
        if getattr(data, field) and not key.delegate:
            raise Invalid(f"{field} needs delegate: true.")
    if not all(map(as_uuid, data.collections or [])):
        raise Invalid("collections: give the collections' ids.")
    roles = roles_named(actor.tenant_id, data.delegate_roles or [])
    converted = {
        "scopes": ("scope", max(map(KeyScope.of, data.scopes)) if data.scopes else key.scope),
        "assistant": ("assistant_id", data.assistant and _assistant(actor, data.assistant).id),
        "delegate_roles": ("delegate_role_ids", sorted({str(role.id) for role in roles}) or None),
        "max_sensitivity": ("max_sensitivity", data.max_sensitivity and Sensitivity.of(data.max_sensitivity)),
        "collections": ("collection_ids", data.collections and sorted(set(data.collections))),
    }
    given = data.model_fields_set & KeyLimits.model_fields.keys()
    return dict(converted.get(field, (field, getattr(data, field))) for field in given)


def _assistant(actor: Actor, reference: str) -> Assistant:
    if actor.can(Capability.ADMIN):
        found = Assistant.objects.filter(tenant=actor.tenant_id).called(reference).first()
    else:
        found = assistant_for(actor, reference)
    if found is None:
        raise NotFound("assistant")
    return found
