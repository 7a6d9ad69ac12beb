"""A chat model behind any OpenAI-compatible endpoint."""

import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from inference.tokens import count_chat, count_tokens
from inference.waiting import Awaited, Busy, end_with_caller, waiting

if TYPE_CHECKING:
    from httpx2 import Client
    from openai import OpenAI

Messages = Sequence[Mapping[str, Any]]


class ChatUnavailable(Exception):
    """Says what kind of failure it was, and no more: an endpoint's error body can quote the prompt."""

    def __init__(self, message: str, *, is_outage: bool = False) -> None:
        super().__init__(message)
        # No answer at all, as against a refusal or a bad reply to one prompt.
        self.is_outage = is_outage


@dataclass(frozen=True)
class Usage:
    prompt_tokens: int
    completion_tokens: int
    # Counted here, because the endpoint reported none: it never does, or the stream ended early.
    estimated: bool = False


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    finish_reason: str = "stop"


@dataclass(frozen=True)
class ChatModel:
    url: str
    name: str
    key: str = field(default="", repr=False)
    max_sensitivity: int = 0  # text labelled higher must not be sent here
    window: int = 8192
    timeout: float = 60
    retries: int = 2
    # Makes the HTTP client, for an endpoint whose address is not the operator's own choice.
    http: "Callable[[], Client] | None" = None
    # Hears of every call that the endpoint worked on, also of one whose reply is of no use.
    meter: Callable[[Usage], None] | None = field(default=None, compare=False)

    def complete(self, messages: Messages, *, max_tokens: int, tools: Messages = ()) -> Reply:
        with self._metered(messages, tools) as spent, _stepping_aside(), _translated_errors():
            completion = self._create(messages, max_tokens, tools, stream=False)
            spent.note(completion)
            choice = completion.choices[0]
            spent.text = choice.message.content or ""
            calls = [
                _tool_call(call.id, call.function.name, call.function.arguments)
                for call in choice.message.tool_calls or ()
            ]
            return _reply(choice.message.content or "", calls, choice.finish_reason or "stop")

    def stream(
        self, messages: Messages, *, max_tokens: int, tools: Messages = ()
    ) -> Generator[str | Reply, None, None]:
        """Pieces of text as they come, and last the whole reply."""
        calls: dict[int, dict[str, Any]] = {}
        finish_reason = None
        # The client's timeout is per read, which an endpoint that drips never reaches.
        deadline = time.monotonic() + 10 * self.timeout
        with (
            self._metered(messages, tools) as spent,
            _stepping_aside(),
            _translated_errors(),
            self._create(messages, max_tokens, tools, stream=True) as chunks,
        ):
            for chunk in chunks:
                spent.note(chunk)
                if time.monotonic() > deadline:
                    raise ChatUnavailable("The language model timed out.")
                for choice in chunk.choices or ():
                    finish_reason = choice.finish_reason or finish_reason
                    for part in choice.delta.tool_calls or ():
                        call = calls.setdefault(part.index, _tool_call(part.id, "", ""))
                        if part.function:
                            call["function"]["name"] += part.function.name or ""
                            call["function"]["arguments"] += part.function.arguments or ""
                    if choice.delta.content:
                        spent.text += choice.delta.content
                        yield choice.delta.content
            if finish_reason is None:
                raise ChatUnavailable("The language model's reply broke off.")
        yield _reply(spent.text, list(calls.values()), finish_reason)

    @contextmanager
    def _metered(self, messages: Messages, tools: Messages) -> Iterator["_Spent"]:
        spent = _Spent()
        try:
            yield spent
        finally:
            if self.meter and spent.has_begun:
                self.meter(
                    spent.reported
                    or Usage(count_chat(messages, tools), count_tokens(str(spent.text)), estimated=True)
                )

    def _create(self, messages: Messages, max_tokens: int, tools: Messages, *, stream: bool) -> Any:
        options: dict[str, Any] = {"model": self.name, "messages": messages, "stream": stream}
        if tools:
            options["tools"] = tools
        if stream:
            options["stream_options"] = {"include_usage": True}
        # OpenAI's newer models refuse the old name, and many other servers ignore the new one.
        is_openai = _client(self).base_url.host.endswith((".openai.com", ".openai.azure.com"))
        options["max_completion_tokens" if is_openai else "max_tokens"] = max_tokens
        return _client(self).chat.completions.create(**options)


@dataclass
class _Spent:
    has_begun: bool = False
    text: str = ""
    reported: Usage | None = None

    def note(self, response: Any) -> None:
        self.has_begun, usage = True, getattr(response, "usage", None)
        counts: list[Any] = [getattr(usage, name, None) for name in ("prompt_tokens", "completion_tokens")]
        if all(type(count) is int and 0 <= count < 2**31 for count in counts):
            self.reported = Usage(*counts)


def _tool_call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _reply(text: str, calls: list[dict[str, Any]], finish_reason: str) -> Reply:
    if not text.strip() and not calls:
        raise ChatUnavailable("The language model's reply was empty.")
    return Reply(text, calls, finish_reason)


@lru_cache(maxsize=64)
def _client(model: ChatModel) -> "OpenAI":
    from openai import DefaultHttpxClient, OpenAI

    # Without a key the client would send OPENAI_API_KEY from the environment to this endpoint.
    key = model.key or "none"
    http = model.http() if model.http else DefaultHttpxClient()
    http.event_hooks["request"].append(end_with_caller)
    return OpenAI(
        base_url=model.url, api_key=key, timeout=model.timeout, max_retries=model.retries, http_client=http
    )


@contextmanager
def _stepping_aside() -> Iterator[None]:
    try:
        with waiting(Awaited.CHAT):
            yield
    except Busy as error:
        raise ChatUnavailable(str(error)) from None


@contextmanager
def _translated_errors() -> Iterator[None]:
    import openai

    try:
        yield
    except ChatUnavailable:
        raise
    except openai.APITimeoutError:
        raise ChatUnavailable("The language model timed out.", is_outage=True) from None
    except openai.APIStatusError as error:
        raise ChatUnavailable(f"The language model answered with status {error.status_code}.") from None
    except openai.APIConnectionError:
        raise ChatUnavailable("The language model could not be reached.", is_outage=True) from None
    except Exception as error:
        # The client validates no reply, so a malformed one fails in any way at all.
        raise ChatUnavailable(f"The language model's reply was unusable ({type(error).__name__}).") from None
