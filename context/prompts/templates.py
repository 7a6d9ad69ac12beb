"""Versioned prompt templates. Saving adds a version; none is ever changed."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from django.db import transaction
from django.db.models import QuerySet
from pydantic import StringConstraints

from accounts.actor import Actor
from accounts.audit import audit_change
from accounts.errors import Conflict, NotFound
from accounts.inputs import Input
from accounts.levels import Capability
from accounts.models import Assistant, Tenant
from accounts.prepared import Parameter, prepared
from context.models import IntentRule, PromptTemplate
from context.packing.budget import DEFAULT_PROFILE, profile_get
from context.prompts.checking import check_room, template_check
from context.prompts.names import check_editable

DEFAULT_TEMPLATE = "default"

_BASE = (
    "You assist {{ user.name }} at work. Today is {{ date }}. "
    "Answer from the material given, in the user's language, and say so when it lacks the answer."
)
BUILT_IN_TEMPLATES = {
    DEFAULT_TEMPLATE: _BASE,
    "hr": f"{_BASE} Say who is eligible and how to apply.",
    "finance": f"{_BASE} Give amounts, limits and approvers exactly.",
    "legal": f"{_BASE} Quote the clause, and do not go beyond it.",
    "technical": f"{_BASE} Keep commands and identifiers exact.",
    "customer_service": f"{_BASE} Give the steps in order, and promise nothing more.",
    "pricing": f"{_BASE} Give prices with their currency and conditions.",
}


class TemplateInput(Input):
    body: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=50_000)]


@dataclass(frozen=True)
class TemplateVersion:
    name: str
    version: int  # 0 is the built-in
    body: str
    created_at: datetime | None = None


def _rows(actor: Actor) -> QuerySet[PromptTemplate]:
    return PromptTemplate.objects.filter(tenant=actor.tenant_id)


def _version(row: PromptTemplate) -> TemplateVersion:
    return TemplateVersion(row.name, row.version, row.body, row.created_at)


@prepared()
def _newest(pinned: bool) -> QuerySet[PromptTemplate]:
    rows = PromptTemplate.objects.filter(tenant=Parameter("tenant"), name=Parameter("name"))
    return rows.filter(version=Parameter("version")) if pinned else rows.order_by("-version")[:1]


def template_resolve(actor: Actor, reference: str) -> TemplateVersion:
    """`name` is its newest version, and `name@3` the third."""
    name, pinned, version = reference.partition("@")
    number = int(version) if version.isdecimal() and len(version) < 9 else 0
    if rows := _newest(bool(pinned)).rows(tenant=actor.tenant_id, name=name, version=number):
        return _version(rows[0])
    if name in BUILT_IN_TEMPLATES and (not pinned or version == "0"):
        return TemplateVersion(name, 0, BUILT_IN_TEMPLATES[name])
    raise NotFound("template")


def template_list(*, actor: Actor) -> list[TemplateVersion]:
    """The newest version of each."""
    actor.require(Capability.ADMIN)
    built_in = {name: TemplateVersion(name, 0, body) for name, body in BUILT_IN_TEMPLATES.items()}
    return list(
        (built_in | {row.name: _version(row) for row in _rows(actor).order_by("name", "version")}).values()
    )


def template_versions(*, actor: Actor, name: str) -> list[TemplateVersion]:
    """Newest first."""
    check_editable(actor, name)
    versions = [_version(row) for row in _rows(actor).filter(name=name).order_by("-version")]
    if name in BUILT_IN_TEMPLATES:
        versions.append(TemplateVersion(name, 0, BUILT_IN_TEMPLATES[name]))
    if not versions:
        raise NotFound("template")
    return versions


def _in_use(actor: Actor) -> set[str]:
    intents = IntentRule.objects.filter(tenant=actor.tenant_id)
    assistants = Assistant.objects.filter(tenant=actor.tenant_id).values_list("template", flat=True)
    return {*assistants, *(intent.definition["template"] for intent in intents)}


def template_try(actor: Actor, body: str, *, stands_alone: bool = True) -> None:
    """Refuses one that would fail every question that it is used for."""
    tokens = template_check(body, stands_alone=stands_alone)
    if stands_alone:
        check_room(tokens, profile_get(actor=actor, name=DEFAULT_PROFILE).available)


@transaction.atomic
def template_save(*, actor: Actor, name: str, data: TemplateInput) -> TemplateVersion:
    check_editable(actor, name)
    template_try(actor, data.body, stands_alone=name in BUILT_IN_TEMPLATES or name in _in_use(actor))
    Tenant.objects.select_for_update(no_key=True).get(id=actor.tenant_id)
    newest = _rows(actor).filter(name=name).order_by("version").last()
    if newest and newest.body == data.body:
        return _version(newest)
    version = newest.version + 1 if newest else 1
    row = PromptTemplate.objects.create(tenant_id=actor.tenant_id, name=name, version=version, body=data.body)
    audit_change(actor=actor, action="template.save", target=None, name=name, version=row.version)
    return _version(row)


@transaction.atomic
def template_delete(*, actor: Actor, name: str) -> None:
    """All of its versions. A built-in template goes back to how it came."""
    template_versions(actor=actor, name=name)

    def is_lost(reference: str) -> bool:
        used, pinned, _ = reference.partition("@")
        return used == name and (bool(pinned) or name not in BUILT_IN_TEMPLATES)

    for intent in IntentRule.objects.filter(tenant=actor.tenant_id):
        if is_lost(intent.definition["template"]):
            raise Conflict(f"The intent {intent.name} uses this template.", code="in_use")
    for assistant in Assistant.objects.filter(tenant=actor.tenant_id):
        if is_lost(assistant.template):
            raise Conflict(f"The assistant {assistant.name} uses this template.", code="in_use")
    _rows(actor).filter(name=name).delete()
    audit_change(actor=actor, action="template.delete", target=None, name=name)
