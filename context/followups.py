"""Telling a question that leans on the conversation from one that stands alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

MAX_SEARCH_CHARACTERS = 1000

_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\W\u3400-\u9fff]+")
_CONTINUES = re.compile(
    r"^\W*(?:(?:ok|okay|thanks|so|great|好的?|谢谢)\W+)?"
    r"(?:(?:and|but|or|also|what about|how about|what if|same for)\b|(?:那么?|还有|如果是))"
    r"|^.{1,12}呢[?？]?$",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(
    r"\b(?:it|its|that|this|they|them|their|those|these|he|she|the same|too|else|more)\b"
    r"|[它他她]|这[个些样种]|那[个些样]|上述|刚才",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Wording:
    """What to search for."""

    own: str
    # The question after those that it leans on, if it seems to.
    with_conversation: str = ""
    # False for "and for managers?", which means nothing alone.
    stands_alone: bool = True

    @property
    def best(self) -> str:
        return self.own if self.stands_alone else self.with_conversation


def _clipped(text: str, limit: int) -> str:
    """In a long message the request is at the start or at the end."""
    text = text.strip()
    return text if len(text) <= limit else f"{text[: limit // 2 - 1]} {text[-limit // 2 + 1 :]}"


def _is_fragment(question: str) -> bool:
    return bool(_CONTINUES.search(question)) and len(_WORD.findall(question)) <= 8


def _may_lean(question: str) -> bool:
    words = len(_WORD.findall(question))
    return words <= 3 or (words <= 12 and bool(_CONTINUES.search(question) or _REFERS_BACK.search(question)))


def _topic(newest_first: Sequence[str]) -> str:
    """Back to the question that set the topic. The fragments in between are what the new one replaces."""
    chain: list[str] = []
    for text in newest_first:
        if not _is_fragment(text) and len(_WORD.findall(text)) > 2:
            chain.insert(0, text)
            if not (_may_lean(text) and _REFERS_BACK.search(text)):
                break
    return " ".join(chain) or newest_first[0]


def wording_of(question: str, earlier: Sequence[str]) -> Wording:
    """`earlier` are the user's messages before the question, newest first."""
    own = _clipped(question, MAX_SEARCH_CHARACTERS)
    if not earlier or not _may_lean(own):
        return Wording(own)
    leaned_on = _topic([_clipped(text, MAX_SEARCH_CHARACTERS // 2) for text in earlier])
    return Wording(own, _clipped(f"{leaned_on} {own}", MAX_SEARCH_CHARACTERS), not _is_fragment(own))
