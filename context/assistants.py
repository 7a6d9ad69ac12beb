"""Assistants: instructions, collections, a budget and models under one name, for some roles."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Any
from uuid import UUID

from django.db.models import QuerySet
from pydantic import BaseModel, Field, StringConstraints

from accounts.actor import Actor, may_use
from accounts.administration import administering
from accounts.audit import audit_change, changed, facts_of
from accounts.errors import Conflict, Invalid, NotFound
from accounts.inputs import MAX_LIST_ITEMS, Input, Name, Reference, as_uuid
from accounts.key_limits import TokensPerDay
from accounts.levels import Capability
from accounts.models import ApiKey, Assistant, Llm, Role
from accounts.roles import roles_named
from context.llms import llm_list
from context.packing.budget import Split, budget_of, budget_resolve
from context.prompts.names import check_editable
from context.prompts.templates import template_resolve, template_try
from context.request import BudgetChoice
from inference.tokens import count_tokens
from knowledge.access.checks import access_collection
from knowledge.models import Collection
from memory.llm import llms_of

MAX_ASSISTANTS = 200
# The chat endpoint's name for answering without an assistant.
PLAIN_NAME = "knowgate"
_AUDITED = ("name", "template", "budget", "collection_ids", "role_ids", "llm_ids", "tokens_per_day")


class AssistantChanges(Input):
    """What is left out stays, and null clears."""

    name: Name | None = None
    description: Annotated[str, StringConstraints(strip_whitespace=True, max_length=500)] | None = None
    template: Name | None = Field(None, description="`name`, or `name@version`.")
    instructions: Annotated[str, StringConstraints(strip_whitespace=True, max_length=50_000)] | None = Field(
        None, description="They follow the template. Whoever may use the assistant can read them."
    )
    collections: list[Reference] | None = Field(
        None, max_length=MAX_LIST_ITEMS, description="Without it, all that the person may read."
    )
    budget: BudgetChoice | None = Field(
        None, description="A call may ask for fewer tokens, and not for more."
    )
    llms: list[Reference] | None = Field(
        None, max_length=20, description="In order. Without it, the default models. An empty list is none."
    )
    roles: list[Name] | None = Field(None, max_length=MAX_LIST_ITEMS, description="Without it, `everyone`.")
    tokens_per_day: TokensPerDay | None = None


class NewAssistant(AssistantChanges):
    name: Name


class AssistantView(BaseModel):
    """Only admins get more than its name and description."""

    id: UUID
    name: str
    description: str
    template: str | None = None
    instructions: str | None = None
    collections: list[UUID] | None = None
    budget: str | dict[str, Any] | None = None
    llms: list[str] | None = None
    roles: list[str] | None = None
    tokens_per_day: int | None = None
    created_at: datetime


def _all(tenant_id: UUID) -> QuerySet[Assistant]:
    return Assistant.objects.filter(tenant=tenant_id).order_by("name")


def assistants_usable(*, actor: Actor) -> list[Assistant]:
    if actor.assistant:
        return [actor.assistant]
    return [assistant for assistant in _all(actor.tenant_id) if may_use(actor, assistant)]


def assistants_of_key(key: ApiKey) -> list[Assistant]:
    """For a delegating key that names nobody yet: those that someone behind it may be able to use."""
    rows = _all(key.user.tenant_id)
    return list(rows.filter(id=key.assistant_id) if key.assistant_id else rows)


def assistant_list(*, actor: Actor) -> list[Assistant]:
    return list(_all(actor.tenant_id)) if actor.can(Capability.ADMIN) else assistants_usable(actor=actor)


def assistant_get(*, actor: Actor, assistant_id: UUID) -> Assistant:
    for assistant in assistant_list(actor=actor):
        if assistant.id == assistant_id:
            return assistant
    raise NotFound("assistant")


def assistant_views(actor: Actor, rows: Sequence[Assistant]) -> list[AssistantView]:
    shown = ("id", "name", "description", "created_at")
    views = [AssistantView(**{field: getattr(row, field) for field in shown}) for row in rows]
    if not actor.can(Capability.ADMIN):
        return views
    named: list[Role | Llm] = [*Role.objects.filter(tenant=actor.tenant_id), *llm_list(actor=actor)]
    names = {str(each.id): each.name for each in named}
    for view, row in zip(views, rows, strict=True):
        view.template, view.instructions, view.budget = row.template or None, row.instructions, row.budget
        view.collections = row.collection_ids and list(map(UUID, row.collection_ids))
        view.llms = row.llm_ids and [names[id_] for id_ in row.llm_ids if id_ in names]
        view.roles = sorted(names[id_] for id_ in row.role_ids if id_ in names)
        view.tokens_per_day = row.tokens_per_day
    return views


def _collection_ids(actor: Actor, assistant: Assistant, references: list[str]) -> list[str]:
    """One that was deleted may stay, so that a list which was read can be sent back."""
    existing = Collection.objects.listable_by(actor).values_list("id", flat=True)
    known = {*map(str, existing), *(assistant.collection_ids or ())}
    ids = {str(as_uuid(name) or access_collection(actor, name, need=None).id) for name in references}
    if not ids <= known:
        raise NotFound("collection")
    return sorted(ids)


def _llm_ids(actor: Actor, references: list[str]) -> list[str]:
    ids = {name: str(llm.id) for llm in llm_list(actor=actor) for name in (llm.name.casefold(), str(llm.id))}
    if unknown := [name for name in references if name.casefold() not in ids]:
        raise Invalid(f"llms: no model is called {unknown[0]!r}.", code="unknown_llm")
    return list(dict.fromkeys(ids[name.casefold()] for name in references))


def _columns(actor: Actor, assistant: Assistant, data: AssistantChanges) -> dict[str, Any]:
    roles = roles_named(actor.tenant_id, [Role.EVERYONE] if data.roles is None else data.roles)
    collections = data.collections and _collection_ids(actor, assistant, data.collections)
    converted = {
        "name": ("name", data.name or assistant.name),
        "budget": ("budget", data.budget.model_dump() if isinstance(data.budget, Split) else data.budget),
        "collections": ("collection_ids", collections),
        "llms": ("llm_ids", data.llms and _llm_ids(actor, data.llms)),
        "roles": ("role_ids", sorted({str(role.id) for role in roles})),
        "tokens_per_day": ("tokens_per_day", data.tokens_per_day),
    }
    given = AssistantChanges.model_fields if isinstance(data, NewAssistant) else data.model_fields_set
    return dict(converted.get(field) or (field, getattr(data, field) or "") for field in given)


def _check_workable(actor: Actor, assistant: Assistant) -> None:
    check_editable(actor, assistant.name)
    if as_uuid(assistant.name):
        raise Invalid("name: it must not look like an id.")
    others = _all(actor.tenant_id).exclude(id=assistant.id)
    if assistant.name.casefold() in {PLAIN_NAME, *(other.name.casefold() for other in others)}:
        raise Conflict(f"An assistant called {assistant.name!r} exists already.", code="name_taken")
    if len(others) >= MAX_ASSISTANTS:
        raise Conflict(f"A tenant may have at most {MAX_ASSISTANTS} assistants.", code="too_many")
    try:
        template = template_resolve(actor, assistant.template).body if assistant.template else ""
    except NotFound:
        raise Invalid("template: no such template.", code="unknown_template") from None
    template_try(actor, template)
    budget = budget_resolve(actor, budget_of(assistant), None, None)
    room = min([budget.available, *(llm.window for llm in llms_of(actor.tenant_id, assistant))])
    if (tokens := count_tokens(f"{template}\n{assistant.instructions}")) > room // 2:
        raise Invalid(
            f"instructions: they take {tokens:,} tokens, over half of the {room:,} that there is room for.",
            code="budget_too_small",
        )


def _save(actor: Actor, assistant: Assistant, data: AssistantChanges) -> None:
    for column, value in _columns(actor, assistant, data).items():
        setattr(assistant, column, value)
    _check_workable(actor, assistant)
    assistant.save()


def assistant_create(*, actor: Actor, data: NewAssistant) -> Assistant:
    with administering(actor):
        assistant = Assistant(tenant_id=actor.tenant_id)
        _save(actor, assistant, data)
        facts = facts_of(assistant, _AUDITED)
        audit_change(actor=actor, action="assistant.create", target=assistant.id, **facts)
    return assistant


def assistant_update(*, actor: Actor, assistant_id: UUID, changes: AssistantChanges) -> Assistant:
    with administering(actor):
        assistant = assistant_get(actor=actor, assistant_id=assistant_id)
        before = facts_of(assistant, _AUDITED)
        _save(actor, assistant, changes)
        audit_change(
            actor=actor,
            action="assistant.update",
            target=assistant.id,
            name=assistant.name,
            fields=sorted(changes.model_fields_set),
            changes=changed(before, assistant),
        )
    return assistant


def assistant_delete(*, actor: Actor, assistant_id: UUID) -> None:
    with administering(actor):
        assistant = assistant_get(actor=actor, assistant_id=assistant_id)
        if key := ApiKey.objects.filter(assistant_id=assistant.id, revoked_at=None).first():
            raise Conflict(
                f"The key {key.name or key.prefix} is tied to it. Revoke that first.", code="in_use"
            )
        facts = facts_of(assistant, _AUDITED)
        audit_change(actor=actor, action="assistant.delete", target=assistant.id, **facts)
        assistant.delete()
