"""Telling from the reported usage that a server has cut a prompt to fit its own window, as Ollama does."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from inference.thinking import without_thinking
from inference.tokens import count_tokens

# A run of one character may be a single token.
_HAN_AND_KANA = re.compile(r"([\u3040-\u30ff\u3400-\u9fff])\1*")
_LEAST_PER_CHARACTER = 0.4
# No window is smaller. A lower figure is made up, or leaves out what the server had cached.
_SMALLEST_WINDOW = 256
_TOKENIZERS_DIFFER = 1.05


def was_cut(messages: Sequence[Mapping[str, Any]], reported: int) -> bool:
    """The server's tokenizer is not known, so this goes by what any would need: a token for each word."""
    if reported < _SMALLEST_WINDOW:
        return False
    # Chat templates leave out earlier thinking.
    text = "\n".join(without_thinking(message.get("content") or "") for message in messages)
    spaced, characters = _HAN_AND_KANA.subn(" ", text)
    if (
        reported
        < sum(any(map(str.isalnum, word)) for word in spaced.split()) + _LEAST_PER_CHARACTER * characters
    ):
        return True
    # A slight cut shows in a figure that is exactly a window's size. Tokenizers agree only on English.
    is_a_window = reported.bit_count() == 1 and reported >= 2048
    return (
        is_a_window and count_tokens(text.encode("ascii", "ignore").decode()) > _TOKENIZERS_DIFFER * reported
    )
