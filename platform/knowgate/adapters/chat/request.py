"""From a chat completion request to the context pipeline's."""

from collections.abc import Collection
from functools import cache, partial
from itertools import takewhile
from typing import Annotated, Any, Literal

from django.http import HttpRequest
from pydantic import BeforeValidator, ConfigDict, Field

from accounts.actor import Actor, actor_with_assistant
from accounts.errors import Invalid, NotFound, ServiceError
from context.answers.routing import Screen, wording_of
from context.assistants import PLAIN_NAME
from context.pipeline import budget_for
from context.prompts.templates import DEFAULT_TEMPLATE
from context.request import ContextRequest
from inference.chat_forms import reasoning_of
from knowgate.adapters.chat.history import closed_answers
from knowgate.adapters.chat.open_webui import is_open_webui, tools_that_leave_room
from knowgate.adapters.chat.sources import without_citations
from knowgate.adapters.endpoints import LenientInput
from memory.llm import llms_for
from memory.threads.messages import MAX_BATCH_CHARACTERS, MAX_MESSAGES, WITHHELD

_NOT_TEXT = "[attachment left out]"


class UnknownModel(ServiceError):
    status = 404
    code = "model_not_found"

    def __init__(self) -> None:
        super().__init__(
            f"The model is `{PLAIN_NAME}` or an assistant's name. Add `:PROJECT` to work in a project."
        )


def actor_for_model(actor: Actor, model: str) -> Actor:
    """A model's name is an assistant's, and `:PROJECT` may follow it."""
    name = model.partition(":")[0]
    try:
        return actor_with_assistant(actor, None if name == PLAIN_NAME else name)
    except NotFound:
        raise UnknownModel from None


class _Part(LenientInput):
    text: str | None = None


class _Function(LenientInput):
    name: str
    arguments: str | None = None


class _ToolCall(LenientInput):
    model_config = ConfigDict(extra="allow")

    id: str
    function: _Function


def _as_parts(content: Any) -> Any:
    return [{"text": content or ""}] if isinstance(content, str | None) else content


class _Message(LenientInput):
    model_config = ConfigDict(extra="allow")

    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Annotated[list[_Part], BeforeValidator(_as_parts)] = []
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        return "\n".join(_NOT_TEXT if part.text is None else part.text for part in self.content)

    @property
    def calls(self) -> list[dict[str, Any]]:
        """The first has the message's reasoning."""
        calls = [call.model_dump(exclude_none=True) for call in self.tool_calls or ()]
        return calls and [calls[0] | reasoning_of(self.model_extra or {}), *calls[1:]]


class _ToolDefinition(LenientInput):
    name: str
    description: str | None = None
    parameters: dict[str, Any] | None = None


class _Tool(LenientInput):
    function: _ToolDefinition


class _StreamOptions(LenientInput):
    include_usage: bool | None = False


class ChatRequest(LenientInput):
    model: str
    messages: list[_Message] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: bool | None = False
    stream_options: _StreamOptions | None = None
    max_tokens: int | None = Field(None, ge=1)
    max_completion_tokens: int | None = Field(None, ge=1)
    n: Literal[1] | None = 1
    tools: list[_Tool] | None = None
    tool_choice: Any = None


def _leading(chat: ChatRequest) -> list[_Message]:
    return list(takewhile(lambda message: message.role in ("system", "developer"), chat.messages))


def screen_for(actor: Actor, chat: ChatRequest) -> Screen:
    """The front end keeps old answers and sends them back, so their sources are checked again here."""
    messages = enumerate(chat.messages[len(_leading(chat)) :])
    answers = {
        place: wording_of(message.text, message.calls)
        for place, message in messages
        if message.role == "assistant"
    }
    return cache(partial(closed_answers, actor, answers))


def _history(messages: list[_Message], closed: Collection[int]) -> list[dict[str, Any]]:
    turns = []
    for place, message in enumerate(messages):
        turn = message.model_dump(include={"role", "tool_call_id"}, exclude_none=True)
        turn |= {"content": message.text, "tool_calls": message.calls}
        if message.role == "assistant":
            turn["content"] = WITHHELD if place in closed else without_citations(message.text)
        if place in closed:
            turn["tool_calls"] = [
                {"id": c.id, "function": {"name": c.function.name}} for c in message.tool_calls or ()
            ]
        turns.append(turn)
    return turns


def _window(actor: Actor) -> int:
    return min([budget_for(actor, ContextRequest()).max_tokens, *(llm.window for llm in llms_for(actor))])


def _output_reserve(actor: Actor, chat: ChatRequest) -> int | None:
    """Front ends ask for as much as a far larger model could write. Half is kept for the context."""
    wanted = chat.max_completion_tokens or chat.max_tokens
    return None if wanted is None or not llms_for(actor) else min(wanted, max(_window(actor) // 2, 1))


def context_request(request: HttpRequest, actor: Actor, chat: ChatRequest, screen: Screen) -> ContextRequest:
    if sum(len(message.text) for message in chat.messages) > MAX_BATCH_CHARACTERS:
        raise Invalid(f"messages: at most {MAX_BATCH_CHARACTERS:,} characters.")
    # An attachment earlier in the chat is only noted, or one would make the whole chat unusable.
    if any(part.text is None for part in chat.messages[-1].content):
        raise Invalid("Only text can be read here. Send the question without the image or file.")
    leading, has_template = _leading(chat), actor.assistant and actor.assistant.template
    system = "\n\n".join(message.text for message in leading).strip()
    tools = [] if chat.tool_choice == "none" else [tool.model_dump() for tool in chat.tools or ()]
    if are_unasked := bool(tools) and is_open_webui(request, tools):
        tools = tools_that_leave_room(tools, _window(actor))
    return ContextRequest.model_validate(
        {
            "messages": _history(chat.messages[len(leading) :], screen(actor.clearance)),
            "project": chat.model.partition(":")[2] or None,
            # The front end's instructions add to the admin's, and never replace them.
            "template": DEFAULT_TEMPLATE if system and not has_template else None,
            "system": system or None,
            "tools": tools,
            "without_material": "decline" if are_unasked else "tools_only",
            "output_reserve": _output_reserve(actor, chat),
        }
    )
