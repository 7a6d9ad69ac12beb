"""A chat model behind any OpenAI-compatible endpoint."""

import time
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from openai import OpenAI

Messages = Sequence[Mapping[str, Any]]


class ChatUnavailable(Exception):
    """Says what kind of failure it was, and no more: an endpoint's error body can quote the prompt."""

    def __init__(self, message: str, *, is_outage: bool = False) -> None:
        super().__init__(message)
        # No answer at all, as against a refusal or a bad reply to one prompt.
        self.is_outage = is_outage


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

    def complete(self, messages: Messages, *, max_tokens: int, tools: Messages = ()) -> Reply:
        with _translated_errors():
            choice = self._create(messages, max_tokens, tools, stream=False).choices[0]
            calls = [
                _tool_call(call.id, call.function.name, call.function.arguments)
                for call in choice.message.tool_calls or ()
            ]
            return _reply(choice.message.content or "", calls, choice.finish_reason or "stop")

    def stream(
        self, messages: Messages, *, max_tokens: int, tools: Messages = ()
    ) -> Generator[str | Reply, None, None]:
        """Pieces of text as they come, and last the whole reply."""
        pieces: list[str] = []
        calls: dict[int, dict[str, Any]] = {}
        finish_reason = None
        # The client's timeout is per read, which an endpoint that drips never reaches.
        deadline = time.monotonic() + 10 * self.timeout
        with _translated_errors(), self._create(messages, max_tokens, tools, stream=True) as chunks:
            for chunk in chunks:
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
                        pieces.append(choice.delta.content)
                        yield choice.delta.content
            if finish_reason is None:
                raise ChatUnavailable("The language model's reply broke off.")
            yield _reply("".join(pieces), list(calls.values()), finish_reason)

    def _create(self, messages: Messages, max_tokens: int, tools: Messages, *, stream: bool) -> Any:
        options: dict[str, Any] = {"model": self.name, "messages": messages, "stream": stream}
        if tools:
            options["tools"] = tools
        # OpenAI's newer models refuse the old name, and many other servers ignore the new one.
        is_openai = _client(self).base_url.host.endswith((".openai.com", ".openai.azure.com"))
        options["max_completion_tokens" if is_openai else "max_tokens"] = max_tokens
        return _client(self).chat.completions.create(**options)


def _tool_call(call_id: str, name: str, arguments: str) -> dict[str, Any]:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _reply(text: str, calls: list[dict[str, Any]], finish_reason: str) -> Reply:
    if not text.strip() and not calls:
        raise ChatUnavailable("The language model's reply was empty.")
    return Reply(text, calls, finish_reason)


@cache
def _client(model: ChatModel) -> "OpenAI":
    from openai import OpenAI

    # Without a key the client would send OPENAI_API_KEY from the environment to this endpoint.
    key = model.key or "none"
    return OpenAI(base_url=model.url, api_key=key, timeout=model.timeout, max_retries=model.retries)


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
