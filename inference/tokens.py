"""Token counting, and cutting text to a number of tokens."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import tiktoken

from inference.chat_forms import REASONING_FIELDS
from inference.sentences import sentence_spans, unwrapped

DEFAULT_ENCODING = "cl100k_base"
REPLY_OVERHEAD = 3
_JSON_FIELDS = ("tool_calls", *REASONING_FIELDS)
MESSAGE_OVERHEAD = 3
ELLIPSIS = "…"

_SLICE = 50_000
# Each context of a conversation counts the same turns and policies again.
_REMEMBERED_CHARACTERS = 2000
# Bounds how much of a long text is read to find its first tokens. Prose has about four.
_CHARACTERS_PER_TOKEN = 16

# The default table ships in a package, because tiktoken's download fails behind a firewall.
_sources = {DEFAULT_ENCODING: "tiktoken:cl100k_base_offline"}


class EncodingUnavailable(Exception):
    pass


def register_encoding(name: str, source: str) -> None:
    """`source` is `tiktoken:NAME`, a tokenizer.json, a folder with one, or a Hugging Face model id."""
    _sources[name] = source
    _counter.cache_clear()


def encoding_names() -> list[str]:
    return sorted(_sources)


def _tiktoken_counter(name: str) -> Callable[[str], int]:
    table = tiktoken.get_encoding(name)

    def count(text: str) -> int:
        try:
            return len(table.encode(text, disallowed_special=()))
        except ValueError:
            # A run of a million spaces overflows the stack of tiktoken's regex engine.
            return sum(count(text[start : start + _SLICE]) for start in range(0, len(text), _SLICE))

    return count


def _hugging_face_counter(source: str) -> Callable[[str], int]:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    path = Path(source).expanduser()
    if path.is_dir():
        path /= "tokenizer.json"
    elif path.suffix != ".json":
        path = Path(hf_hub_download(source, "tokenizer.json"))
    # A file may ask for truncation or padding, and either would falsify the count.
    definition = json.loads(path.read_bytes()) | {"truncation": None, "padding": None}
    tokenizer = Tokenizer.from_str(json.dumps(definition))
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)


@cache
def _counter(encoding: str) -> Callable[[str], int]:
    if encoding not in _sources:
        raise EncodingUnavailable(f"Unknown encoding {encoding!r}. Known: {', '.join(encoding_names())}.")
    source = _sources[encoding]
    try:
        if source.startswith("tiktoken:"):
            return _tiktoken_counter(source.removeprefix("tiktoken:"))
        return _hugging_face_counter(source)
    except Exception as error:  # tokenizers raises plain Exception
        raise EncodingUnavailable(f"The tokenizer for {encoding!r} could not be loaded.") from error


@lru_cache(maxsize=8192)
def _remembered_count(text: str, counter: Callable[[str], int]) -> int:
    return counter(text)


def count_tokens(text: str, encoding: str = DEFAULT_ENCODING) -> int:
    counter = _counter(encoding)
    return _remembered_count(text, counter) if len(text) <= _REMEMBERED_CHARACTERS else counter(text)


def count_json(value: Any, encoding: str = DEFAULT_ENCODING) -> int:
    return count_tokens(json.dumps(value, ensure_ascii=False), encoding)


def count_message(message: Mapping[str, Any], encoding: str = DEFAULT_ENCODING) -> int:
    tokens = MESSAGE_OVERHEAD + count_tokens(message["role"], encoding)
    tokens += count_tokens(message.get("content") or "", encoding)
    return tokens + sum(count_json(message[name], encoding) for name in _JSON_FIELDS if message.get(name))


def count_chat(
    messages: Iterable[Mapping[str, Any]],
    tools: Sequence[Mapping[str, Any]] = (),
    encoding: str = DEFAULT_ENCODING,
) -> int:
    """The size of a whole request to a chat model."""
    tokens = REPLY_OVERHEAD + sum(count_message(message, encoding) for message in messages)
    return tokens + (count_json(tools, encoding) if tools else 0)


def _longest(cuts: Sequence[int], fits: Callable[[int], bool]) -> int:
    """Bisects. Counts are not quite monotonic, so only a cut that was seen to fit is returned."""
    best, low, high = 0, 0, len(cuts)
    while low < high:
        middle = (low + high) // 2
        if fits(cuts[middle]):
            best, low = cuts[middle], middle + 1
        else:
            high = middle
    return best


def truncate(text: str, limit: int, encoding: str = DEFAULT_ENCODING) -> str:
    """The longest start of `text` within `limit` tokens that ends with a sentence.

    A first sentence that is too long is cut between characters, and ends in an ellipsis.
    """
    head = text[: max(limit, 0) * _CHARACTERS_PER_TOKEN]
    if len(head) == len(text) and count_tokens(text, encoding) <= limit:
        return text
    ends = [end for _, end in sentence_spans(unwrapped(head))[:-1]]
    end = _longest(ends, lambda cut: count_tokens(head[:cut].rstrip(), encoding) <= limit)
    if whole := head[:end].rstrip():
        return whole
    end = _longest(range(len(head) + 1), lambda cut: count_tokens(head[:cut] + ELLIPSIS, encoding) <= limit)
    return head[:end] + ELLIPSIS if end else ""
