"""The configured language model, and what it may be shown."""

from dataclasses import replace

from django.conf import settings

from accounts.actor import Actor
from accounts.levels import Capability, Sensitivity
from inference.chat import ChatModel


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


def capped(actor: Actor, ceiling: int) -> Actor:
    """The actor as a reader with no more clearance than the ceiling, so that one check serves for both."""
    return replace(
        actor,
        clearance=min(actor.clearance, Sensitivity(ceiling)),
        capabilities=actor.capabilities - {Capability.UNMASK},
    )
