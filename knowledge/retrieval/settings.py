"""A tenant's own search settings."""

from typing import Annotated

from pydantic import BaseModel, Field

from accounts.actor import Actor
from accounts.audit import audit_change, changed, facts_of
from accounts.inputs import Input, Name
from accounts.levels import Capability
from knowledge.access.checks import changing_knowledge
from knowledge.models import KnowledgeBase

MAX_SYNONYM_GROUPS = 2000


class SearchSettingsChanges(Input):
    synonyms: list[Annotated[list[Name], Field(min_length=2, max_length=20)]] | None = Field(
        None,
        max_length=MAX_SYNONYM_GROUPS,
        description='Groups of phrases that mean the same, such as `["PTO", "annual leave", "年假"]`.',
    )
    private_statistics: bool | None = Field(
        None, description="Take term and name statistics only from what each reader may search."
    )
    rerank: bool | None = Field(None, description="For searches, contexts and answers that do not say.")


class SearchSettings(BaseModel):
    synonyms: list[list[str]]
    private_statistics: bool
    rerank: bool
    embedding_model: str


def search_settings_get(*, actor: Actor) -> SearchSettings:
    actor.require(Capability.ADMIN)
    base = KnowledgeBase.of(actor.tenant_id)
    return SearchSettings(
        synonyms=base.synonyms,
        private_statistics=base.private_statistics,
        rerank=base.rerank,
        embedding_model=base.vector_space,
    )


def search_settings_update(*, actor: Actor, changes: SearchSettingsChanges) -> SearchSettings:
    actor.require(Capability.ADMIN)
    fields = changes.model_dump(exclude_none=True)
    with changing_knowledge(actor) as base:
        before = facts_of(base, ("private_statistics", "rerank"))
        KnowledgeBase.objects.filter(tenant=actor.tenant_id).update(**fields)
        base.refresh_from_db()
        audit_change(
            actor=actor,
            action="search_settings.update",
            target=actor.tenant_id,
            fields=sorted(fields),
            changes=changed(before, base),
        )
    return search_settings_get(actor=actor)
