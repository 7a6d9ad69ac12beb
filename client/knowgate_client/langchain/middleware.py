"""Knowgate in an agent's middleware chain."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from knowgate_client.clients import Knowgate
from knowgate_client.langchain.messages import chat_form, restored
from knowgate_client.types import Context, ContextOptions, ContextSettings, Id

# The key in a reply's `response_metadata`. It names the thread, and marks all before it as recorded, so a
# conversation carries its own place with or without a checkpointer.
STAMP = "knowgate"


def _last_recorded(messages: Sequence[BaseMessage]) -> int:
    stamped = (
        i for i, message in enumerate(messages) if message.response_metadata.get(STAMP, {}).get("thread")
    )
    return max(stamped, default=-1)


def thread_of(messages: Sequence[BaseMessage]) -> str | None:
    """The Knowgate thread of an agent's messages, for a tool that searches or remembers on it."""
    last = _last_recorded(messages)
    return messages[last].response_metadata[STAMP]["thread"] if last >= 0 else None


@dataclass(frozen=True)
class _Step:
    """One model call."""

    client: Knowgate
    thread: str | None
    unrecorded: Sequence[BaseMessage]
    context: Context
    request: ModelRequest[Any]


class KnowgateMiddleware(AgentMiddleware[Any, Any, Any]):
    """Gives each model call the context that Knowgate builds, and records the turn on a thread afterwards.

    `on_behalf_of` gets the run's `Runtime` and returns the person, for a delegating key. With `record=False`
    nothing is stored, which suits a read-only key, and a revocation does not reach earlier replies.
    """

    def __init__(
        self,
        client: Knowgate,
        *,
        on_behalf_of: Callable[[Any], Id] | None = None,
        record: bool = True,
        remember: bool = False,
        **settings: Unpack[ContextSettings],
    ) -> None:
        super().__init__()
        self._client, self._person, self._settings = client, on_behalf_of, settings
        self._records, self._remembers = record, remember

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        step = self._prepare(request)
        return self._record(step, handler(step.request))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        # In a thread, because an agent outlives any one event loop and an async client does not.
        step = await asyncio.to_thread(self._prepare, request)
        return await asyncio.to_thread(self._record, step, await handler(step.request))

    def _prepare(self, request: ModelRequest[Any]) -> _Step:
        client = self._client.on_behalf_of(self._person(request.runtime)) if self._person else self._client
        thread, held = None, list(request.messages)
        if self._records:
            thread, held = thread_of(held), held[_last_recorded(held) + 1 :]
            if thread is None:
                thread = str(
                    client.create_thread(project=self._settings.get("project"), remember=self._remembers).id
                )
        tools = map(convert_to_openai_tool, request.tools)
        options: ContextOptions = {
            **self._settings,
            "thread": thread,
            "messages": [chat_form(message) for message in held],
            "system": request.system_prompt,
            # Sent to be counted. The model gets the agent's own.
            "tools": [tool for tool in tools if "function" in tool],
        }
        context = client.context(**options)
        system, *conversation = context.messages
        # What other middleware adds for this call alone is no part of the conversation.
        lasting = {message.id for message in request.state["messages"]}
        return _Step(
            client,
            thread,
            [message for message in held if message.id in lasting or message.type == "tool"],
            context,
            request.override(
                system_message=SystemMessage(system["content"]),
                messages=restored(conversation, request.messages),
            ),
        )

    def _record(self, step: _Step, response: ModelResponse[Any]) -> ModelResponse[Any]:
        reply = next(message for message in response.result if isinstance(message, AIMessage))
        if step.thread:
            step.client.append_messages(
                step.thread, [chat_form(message) for message in [*step.unrecorded, reply]]
            )
        citations = [
            {
                "n": cited.n,
                "document": str(cited.document.id),
                "title": cited.document.title,
                "url": cited.passage.url,
            }
            for cited in step.context.citations
        ]
        reply.response_metadata[STAMP] = {
            "thread": step.thread,
            "citations": citations,
            "tokens": step.context.tokens,
        }
        return response
