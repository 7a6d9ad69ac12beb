"""The configured language model, and what it may be shown."""

import time
from dataclasses import asdict, replace

from django.conf import settings

from accounts.actor import Actor
from accounts.levels import Capability, Sensitivity
from inference.chat import ChatModel, ChatUnavailable, Messages, Reply

_PAUSE_SECONDS = 60
_paused_until: dict[str, float] = {}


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
    )


class _BackgroundModel(ChatModel):
    """After a failure it is left alone for a while, so that jobs do not each wait for their own timeout."""

    def complete(self, messages: Messages, *, max_tokens: int, tools: Messages = ()) -> Reply:
        if time.monotonic() < _paused_until.get(self.url, 0):
            raise ChatUnavailable("The language model failed a moment ago.")
        try:
            return super().complete(messages, max_tokens=max_tokens, tools=tools)
        except ChatUnavailable as error:
            if error.is_outage:
                _paused_until[self.url] = time.monotonic() + _PAUSE_SECONDS
            raise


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
