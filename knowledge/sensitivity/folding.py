"""One plain spelling of a text for the detectors to read, with the way back to the original's offsets."""

import re
from bisect import bisect_right

# Stands in for each character of a value that is already masked. No detector reads across it.
BLANK = "\ufffc"

_PLAIN = {
    **{chr(ord(char) + 0xFEE0): char for char in map(chr, range(0x21, 0x7F)) if char not in ",;?"},
    **dict.fromkeys("\u00a0\u202f\u205f\u3000", " "),
    **dict.fromkeys(map(chr, range(0x2000, 0x200B)), " "),
    **dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212\ufe63", "-"),
    **dict.fromkeys("“”「」", '"'),
    **dict.fromkeys("‘’", "'"),
    # Both are typed for the X that ends some Chinese ids.
    **dict.fromkeys("×Ⅹ", "X"),
    # The only letter that lower() makes longer, which would shift every offset after it.
    "İ": "I",
}
_VARIANT = re.compile(f"[{''.join(_PLAIN)}]")
# Markdown's backslash escapes, and characters of no width.
_UNSEEN = re.compile(r"\\([!-/:-@\[-`{-~])|[\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")


class Folded:
    """`text` has ASCII for full-width forms, odd spaces and dashes, and nothing that a reader cannot see."""

    def __init__(self, original: str) -> None:
        # For each dropped character, the offset in `text` of the character that followed it.
        self._escapes: list[int] = []
        self._invisibles: list[int] = []
        text = original
        if "\\" in text or not text.isascii():
            text = _UNSEEN.sub(self._drop, text)
            text = _VARIANT.sub(lambda match: _PLAIN[match[0]], text)
        self.text = text

    def _drop(self, match: re.Match[str]) -> str:
        offset = match.start() - len(self._escapes) - len(self._invisibles)
        (self._escapes if match[1] else self._invisibles).append(offset)
        return match[1] or ""

    def original_span(self, start: int, end: int) -> tuple[int, int]:
        """Where `text[start:end]` came from, with the backslash of an escaped first character."""
        return (
            start + bisect_right(self._escapes, start - 1) + bisect_right(self._invisibles, start),
            end + bisect_right(self._escapes, end - 1) + bisect_right(self._invisibles, end - 1),
        )
