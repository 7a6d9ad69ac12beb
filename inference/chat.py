"""A chat model behind any OpenAI-compatible endpoint."""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import parse_qsl

from inference.chat_forms import alternating, with_reasoning_lifted
from inference.cut_prompts import was_cut
from inference.mending import MENDS, RENAMED_CAP, Mend, Request
from inference.replies import Gathering, Usage
from inference.thinking import ThinkingFilter
from inference.tokens import count_chat, count_tokens
from inference.waiting import Awaited, Busy, end_with_caller, waiting

if TYPE_CHECKING:
    from httpx2 import Client
    from openai import OpenAI

logger = logging.getLogger(__name__)

Messages = Sequence[Mapping[str, Any]]
TokenField = Literal["auto", "max_tokens", "max_completion_tokens"]

# `extra_body` cannot set these.
OWN_FIELDS = frozenset({"model", "messages", "tools", "stream", "n", "max_tokens", "max_completion_tokens"})
THINKING_TOKENS = 4096
_LEAST_WINDOW = 1024
_CUT_REMEMBERED_SECONDS = 600
# A server with another tokenizer may count this much more, and refuses a cap that its window cannot hold.
_COUNT_MARGIN = 1.15


class ChatUnavailable(Exception):
    """Says what kind of failure it was, and no more: an endpoint's error body can quote the prompt."""

    def __init__(self, message: str, *, is_outage: bool = False) -> None:
        super().__init__(message)
        # No answer at all, as against a refusal or a bad reply to one prompt.
        self.is_outage = is_outage


class PromptCut(ChatUnavailable):
    def __init__(self, tokens_read: int) -> None:
        super().__init__(f"The language model's server cut the prompt to {tokens_read:,} tokens.")


@dataclass(frozen=True)
class Reply:
    """Its text holds no thinking. Its calls hold what the model wants back with them."""

    text: str
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    finish_reason: str = "stop"
    # Only a stream's: its text is out before the server says how much it read.
    is_from_cut_prompt: bool = False


@dataclass
class Habits:
    """What this process has seen of an endpoint."""

    mends: frozenset[Mend] = frozenset()
    thinks: bool = False
    starts_thinking: bool = False
    cut_to: int = 0
    cut_at: float = -math.inf


@lru_cache(maxsize=1024)
def _habits(*endpoint: str) -> Habits:
    return Habits()


@dataclass(frozen=True)
class ChatModel:
    url: str
    name: str
    key: str = field(default="", repr=False)
    max_sensitivity: int = 0  # text labelled higher must not be sent here
    window: int = 8192
    timeout: float = 60
    retries: int = 2
    extra_body: Mapping[str, Any] = field(default_factory=dict, hash=False)
    headers: Mapping[str, str] = field(default_factory=dict, hash=False, repr=False)
    # The name of the cap on tokens. `auto` tries the older, and follows a refusal.
    token_field: TokenField = "auto"
    # Added to every cap. With None, a model that is seen to think gets what the window has left.
    thinking_tokens: int | None = None
    # Its chat template opens the block of thinking, so a reply has only the end of it.
    starts_thinking: bool = False
    # Makes the HTTP client, for an endpoint whose address is not the operator's own choice.
    http: "Callable[[], Client] | None" = None
    # Hears of every call that the endpoint worked on, also of one whose reply is of no use.
    meter: Callable[[Usage], None] | None = field(default=None, compare=False)

    @property
    def habits(self) -> Habits:
        # Two tenants may name one endpoint with different options, and must not teach each other.
        return _habits(self.url, self.name, self.key, repr(self.headers), repr(self.extra_body))

    @property
    def usable_window(self) -> int:
        """For a while after the server has cut a prompt, no more than it read of that."""
        if time.monotonic() - self.habits.cut_at > _CUT_REMEMBERED_SECONDS:
            return self.window
        return min(self.window, max(self.habits.cut_to, _LEAST_WINDOW))

    def complete(self, messages: Messages, *, max_tokens: int, tools: Messages = ()) -> Reply:
        *_, reply = self._tries(messages, max_tokens, tools, stream=False)
        assert isinstance(reply, Reply)
        return reply

    def stream(
        self, messages: Messages, *, max_tokens: int, tools: Messages = ()
    ) -> Generator[str | Reply, None, None]:
        """Pieces of text as they come, and last the whole reply."""
        return self._tries(messages, max_tokens, tools, stream=True)

    def _tries(
        self, messages: Messages, max_tokens: int, tools: Messages, *, stream: bool
    ) -> Generator[str | Reply, None, None]:
        """A second one only for a model that turns out to spend its cap on thinking."""
        messages, habits = alternating(map(with_reasoning_lifted, messages)), self.habits
        cap = self._cap(messages, max_tokens, tools)
        got = yield from self._try(messages, cap, tools, stream=stream)
        is_spent = got.finish_reason == "length" and (got.has_thought or not (got.written or got.calls))
        habits.thinks |= got.has_thought or is_spent
        is_shown = stream and got.thinking.text
        if is_spent and not is_shown and (more := self._cap(messages, max_tokens, tools)) > cap:
            got = yield from self._try(messages, more, tools, stream=stream)
        if is_cut := was_cut(messages, got.tokens_read):
            habits.cut_to, habits.cut_at = got.tokens_read, time.monotonic()
            logger.warning("%s Raise its window, or lower the one set here.", PromptCut(got.tokens_read))
            if not stream:
                raise PromptCut(got.tokens_read)
        if not got.thinking.text.strip() and not got.calls:
            why = "spent its tokens on thinking" if is_spent else "gave an empty reply"
            raise ChatUnavailable(f"The language model {why}.")
        yield Reply(got.thinking.text, got.calls, got.finish_reason or "stop", is_cut)

    def _cap(self, messages: Messages, max_tokens: int, tools: Messages) -> int:
        if self.thinking_tokens is not None or not (self.habits.thinks or self.starts_thinking):
            return max_tokens + (self.thinking_tokens or 0)
        left = self.window - int(_COUNT_MARGIN * count_chat(messages, tools))
        return max(max_tokens, min(max_tokens + THINKING_TOKENS, left))

    def _try(
        self, messages: Messages, cap: int, tools: Messages, *, stream: bool
    ) -> Generator[str, None, Gathering]:
        habits = self.habits
        thinking = ThinkingFilter(starts_inside=self.starts_thinking or habits.starts_thinking)
        got = Gathering(thinking)
        # The client's timeout is per read, which an endpoint that drips never reaches.
        deadline = time.monotonic() + 10 * self.timeout
        with self._metered(messages, tools, got), _stepping_aside(), _translated_errors():
            response = self._create(self._request(messages, cap, tools, stream=stream))
            if stream:
                with response as chunks:
                    for chunk in chunks:
                        text = got.take(chunk.to_dict(warnings=False))
                        if thinking.has_leaked:
                            habits.starts_thinking = True
                            raise ChatUnavailable("The language model began with its thinking. Ask again.")
                        if time.monotonic() > deadline:
                            raise ChatUnavailable("The language model timed out.")
                        if text:
                            yield text
                if got.finish_reason is None:
                    raise ChatUnavailable("The language model's reply broke off.")
            else:
                got.take(response.to_dict(warnings=False))
        if got.finish_reason != "length" or thinking.began_inside:
            habits.starts_thinking = thinking.began_inside
        if rest := thinking.finish(is_cut=got.finish_reason == "length"):
            yield rest
        return got

    @contextmanager
    def _metered(self, messages: Messages, tools: Messages, got: Gathering) -> Iterator[None]:
        try:
            yield
        finally:
            if self.meter and got.has_begun:
                self.meter(
                    got.usage or Usage(count_chat(messages, tools), count_tokens(got.written), estimated=True)
                )

    def _request(self, messages: Messages, cap: int, tools: Messages, *, stream: bool) -> Request:
        request: Request = {"model": self.name, "messages": messages, "stream": stream}
        request["max_tokens" if self.token_field == "auto" else self.token_field] = cap
        if tools:
            request["tools"] = tools
        if stream:
            request["stream_options"] = {"include_usage": True}
        return request

    def _create(self, request: Request) -> Any:
        """A change that the endpoint asks for is kept for later calls once it has worked."""
        from openai import APIStatusError, omit

        possible = [mend for mend in MENDS if mend is not RENAMED_CAP or self.token_field == "auto"]
        chosen = self.habits.mends
        extra = {name: value for name, value in self.extra_body.items() if name not in OWN_FIELDS}
        # A gateway that takes its key in another header may refuse a made-up one in this.
        has_key = self.key or "authorization" in map(str.lower, self.headers)
        headers = {} if has_key else {"Authorization": omit}
        while True:
            mended = request
            for mend in filter(chosen.__contains__, possible):
                mended = mend.apply(mended)
            try:
                response = _client(self).chat.completions.create(
                    **mended, extra_body=extra, extra_headers=headers
                )
            except APIStatusError as error:
                refusal = str(error.body) if error.status_code in (400, 422, 500) else ""
                untried = (mend for mend in possible if mend not in chosen)
                if not (wanted := next((mend for mend in untried if mend.answers(refusal, mended)), None)):
                    # Another model may stand behind the address by now.
                    self.habits.mends = frozenset() if refusal else self.habits.mends
                    raise
                chosen |= {wanted}
            else:
                self.habits.mends = chosen
                return response


@lru_cache(maxsize=64)
def _client(model: ChatModel) -> "OpenAI":
    from openai import DefaultHttpxClient, OpenAI

    # Without a key the client would send OPENAI_API_KEY from the environment to this endpoint.
    key = model.key or "none"
    http = model.http() if model.http else DefaultHttpxClient()
    http.event_hooks["request"].append(end_with_caller)
    url, _, query = model.url.partition("?")
    return OpenAI(
        base_url=url,
        default_query=dict(parse_qsl(query)),
        default_headers=model.headers,
        api_key=key,
        timeout=model.timeout,
        max_retries=model.retries,
        http_client=http,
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
