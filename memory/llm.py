"""The configured language model, and what it may be shown."""

from dataclasses import asdict, replace
from functools import cache

from django.conf import settings

from accounts.actor import Actor
from accounts.levels import Capability, Sensitivity
from inference.chat import ChatModel, ChatUnavailable, Messages, Reply
from knowledge.index.breaker import Breaker

_PAUSE_SECONDS = 60


def chat_model() -> ChatModel | None:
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
        token_field=settings.LLM_TOKEN_FIELD,
        thinking_tokens=settings.LLM_THINKING_TOKENS,
        starts_thinking=settings.LLM_STARTS_THINKING,
    )


class _BackgroundModel(ChatModel):
    """After a failure it is left alone for a while, so that jobs do not each wait for their own timeout."""

    def complete(self, messages: Messages, *, max_tokens: int, tools: Messages = ()) -> Reply:
        with _breaker(self.url).guard():
            return super().complete(messages, max_tokens=max_tokens, tools=tools)


@cache
def _breaker(url: str) -> Breaker:
    return Breaker(_PAUSE_SECONDS, lambda error: isinstance(error, ChatUnavailable) and error.is_outage)


def background_model() -> ChatModel | None:
    model = chat_model()
    return _BackgroundModel(**asdict(model)) if model else None


def capped(actor: Actor, ceiling: int) -> Actor:
    """The actor as a reader with no more clearance than the ceiling, so that one check serves for both."""
    return replace(
        actor,
        clearance=min(actor.clearance, Sensitivity(ceiling)),
        capabilities=actor.capabilities - {Capability.UNMASK},
    )
