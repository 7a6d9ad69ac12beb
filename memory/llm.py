"""The language models that a caller may use, and what each may be shown."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import cast
from uuid import UUID

from django.conf import settings

from accounts.actor import Actor
from accounts.encryption import decrypt
from accounts.errors import LimitReached
from accounts.levels import Capability, Sensitivity
from accounts.models import Assistant, Llm
from accounts.usage import Meter
from inference.chat import ChatModel, ChatUnavailable, Messages, Reply, TokenField
from knowledge.index.breaker import Breaker

OWN_ID, OWN_NAME = UUID(int=1), "default"
_PAUSE_SECONDS = 60


def chat_model() -> ChatModel | None:
    """The installation's own."""
    if not settings.LLM_URL:
        return None
    return ChatModel(
        url=settings.LLM_URL,
        name=settings.LLM_MODEL,
        key=settings.LLM_KEY,
        max_sensitivity=Sensitivity.of(settings.LLM_MAX_SENSITIVITY),
        window=settings.LLM_WINDOW,
        timeout=settings.LLM_TIMEOUT,
        retries=settings.LLM_RETRIES,
        extra_body=settings.LLM_EXTRA_BODY,
        headers=settings.LLM_HEADERS,
        token_field=cast(TokenField, settings.LLM_TOKEN_FIELD),
        thinking_tokens=settings.LLM_THINKING_TOKENS,
        starts_thinking=settings.LLM_STARTS_THINKING,
    )


def own_llm() -> Llm | None:
    """The installation's own, in the form of a registered one. It is never stored."""
    if not settings.LLM_URL:
        return None
    return Llm(
        id=OWN_ID,
        name=OWN_NAME,
        model=settings.LLM_MODEL,
        max_sensitivity=Sensitivity.of(settings.LLM_MAX_SENSITIVITY),
        window=settings.LLM_WINDOW,
        prompt_price=settings.LLM_PROMPT_PRICE,
        completion_price=settings.LLM_COMPLETION_PRICE,
        is_default=True,
    )


def all_llms(tenant_id: UUID) -> list[Llm]:
    """The installation's own, and then the tenant's."""
    return [*filter(None, [own_llm()]), *Llm.objects.filter(tenant=tenant_id).order_by("created_at")]


def llms_of(tenant_id: UUID, assistant: Assistant | None) -> list[Llm]:
    """In the order in which they are tried."""
    llms = all_llms(tenant_id)
    if assistant is None or assistant.llm_ids is None:
        return [llm for llm in llms if llm.is_default]
    by_id = {str(llm.id): llm for llm in llms}
    return [by_id[id_] for id_ in assistant.llm_ids if id_ in by_id]


def llms_for(actor: Actor) -> list[Llm]:
    return llms_of(actor.tenant_id, actor.assistant)


def lowest_ceiling(tenant_id: UUID) -> int:
    return min((llm.max_sensitivity for llm in all_llms(tenant_id)), default=Sensitivity.RESTRICTED)


def model_of(llm: Llm, meter: Meter) -> ChatModel:
    own = chat_model() if llm.id == OWN_ID else None
    return replace(own or _registered(llm), meter=partial(meter.note, llm))


def _registered(llm: Llm) -> ChatModel:
    # Imported here: it is slow to load, and most installations register no model.
    from accounts.outbound_httpx import GuardedClient

    return ChatModel(
        url=llm.url,
        name=llm.model,
        key=decrypt(llm.key),
        max_sensitivity=llm.max_sensitivity,
        window=llm.window,
        timeout=settings.LLM_TIMEOUT,
        retries=settings.LLM_RETRIES,
        headers=json.loads(decrypt(llm.headers) or "{}"),
        http=GuardedClient(llm.url),
        **llm.options,
    )


def side_model(meter: Meter, llms: Sequence[Llm]) -> ChatModel | None:
    """For rewriting, summaries, titles and memories: the most cleared, as a person's own words have no label."""
    return model_of(max(llms, key=lambda llm: llm.max_sensitivity), meter) if llms else None


class _BackgroundModel(ChatModel):
    """After a failure it is left alone for a while, so that jobs do not each wait for their own timeout."""

    def complete(self, messages: Messages, *, max_tokens: int, tools: Messages = ()) -> Reply:
        with _breaker(self.url).guard():
            return super().complete(messages, max_tokens=max_tokens, tools=tools)


@cache
def _breaker(url: str) -> Breaker:
    return Breaker(_PAUSE_SECONDS, lambda error: isinstance(error, ChatUnavailable) and error.is_outage)


def background_model(actor: Actor) -> ChatModel | None:
    """None past a quota, too."""
    meter = Meter(actor)
    try:
        meter.check_quotas()
    except LimitReached:
        return None
    model = side_model(meter, llms_for(actor))
    return _BackgroundModel(**vars(model)) if model else None


def capped(actor: Actor, ceiling: int) -> Actor:
    """The actor as a reader with no more clearance than the ceiling, so that one check serves for both."""
    return replace(
        actor,
        clearance=min(actor.clearance, Sensitivity(ceiling)),
        capabilities=actor.capabilities - {Capability.UNMASK},
    )
