"""Telling a question that leans on the conversation from one that stands alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from inference.calibration import calibration_of, unit
from inference.embedder import Embedder
from inference.runtime import ModelUnavailable
from knowledge.embedding import sendable
from knowledge.index.analyzer import simplified
from knowledge.retrieval.wording import Wording, asked_in

# What the conversation gets of a search, at most. The question's own words always keep a say.
_MOST_WEIGHT = 0.8
_WORTH_A_WORDING = 0.15
_LEANING = 0.5
# What a pronoun adds to the model's measure of how little a question names its subject.
_BY_PRONOUN = 0.3

_WORD = re.compile(r"[\u3400-\u9fff]{1,2}|[^\W\u3400-\u9fff]+")
_CONTINUES = re.compile(
    r"^\W*(?:(?:ok|okay|thanks|so|great|好的?|谢谢)\W+)?"
    r"(?:(?:and|but|or|also|what about|how about|what if|same for)\b|(?:那么?|还有|如果是))"
    r"|^.{1,12}呢[?？]?$",
    re.IGNORECASE,
)
# In the first clause: in a later one, a pronoun refers to the question's own subject.
_REFERS_BACK = re.compile(
    r"^[^,，.。]*?(?:\b(?:it|its|that|this|they|them|their|those|these|he|she|the same|too|else)\b"
    r"|[它他她也]|这[个些样种]|那[个些样]|上述|刚才)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Asked:
    """What to search for."""

    own: str
    # The question after those that it may lean on, and how far it does, from 0 to 1.
    with_conversation: str = ""
    leaning: float = 0.0
    # The question as a language model has put it, to stand alone.
    rewritten: str = ""

    @property
    def leans(self) -> bool:
        return self.leaning >= _LEANING

    @property
    def best(self) -> str:
        return self.rewritten or (self.with_conversation if self.leans else self.own)

    @property
    def wordings(self) -> list[Wording]:
        others = list(filter(None, (self.with_conversation, self.rewritten)))
        weight = _MOST_WEIGHT * self.leaning
        return [Wording(self.own, 1 - weight), *(Wording(text, weight / len(others)) for text in others)]


def _is_fragment(question: str) -> bool:
    """Such as "and for managers?", which means nothing alone."""
    return bool(_CONTINUES.search(question)) and len(_WORD.findall(question)) <= 8


def _leaning(question: str, embedder: Embedder | None) -> float:
    if _is_fragment(question):
        return 1
    refers_back = len(_WORD.findall(question)) <= 12 and bool(_REFERS_BACK.search(question))
    if embedder is None:
        return _LEANING * refers_back
    try:
        vector = embedder.embed_query(simplified(sendable(embedder.name, question)))
    except ModelUnavailable:
        return _leaning(question, None)
    vagueness = calibration_of(embedder).vagueness(unit(vector))
    leaning = min(vagueness + _BY_PRONOUN * refers_back, 1)
    return leaning if leaning >= _WORTH_A_WORDING else 0


def _topic(newest_first: Sequence[str], embedder: Embedder | None) -> str:
    """Back to the question that set the topic. The fragments in between are what the new one replaces."""
    chain: list[str] = []
    whole = [text for text in newest_first if not _is_fragment(text)]
    for text in whole:
        chain.insert(0, text)
        if len(whole) == len(chain) or _leaning(text, embedder) < _LEANING:
            break
    return " ".join(chain) or newest_first[0]


def asked_after(question: str, earlier: Sequence[str], embedder: Embedder | None) -> Asked:
    """`earlier` are the user's messages before the question, newest first."""
    own = asked_in(question)
    if not earlier or not (leaning := _leaning(own, embedder)):
        return Asked(own)
    return Asked(own, f"{_topic([asked_in(text) for text in earlier], embedder)} {own}", leaning)
