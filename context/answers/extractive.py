"""The wording of an answer that no model writes."""

import re

from context.answers.quoting import Quote, quotes
from context.candidates import Block
from context.draft import Draft
from context.pipeline import Served

_HAN = re.compile(r"[\u3400-\u9fff]")
MAX_QUOTED_ANSWER = 2000
_NOTICES = {
    "no_model": ("From the sources:", "资料中的原文："),
    "model_failed": (
        "The language model is not available, so this is quoted from the sources:",
        "语言模型暂时不可用，以下是资料中的原文：",
    ),
    "above_ceiling": (
        "The sources are too sensitive for the language model, so this is quoted from them:",
        "资料的密级高于语言模型的上限，以下是其中的原文：",
    ),
    "unsure": (
        "I am not sure that this answers you. It is the closest that I found.",
        "不确定以下内容能否回答您的问题，这是找到的最接近的内容。",
    ),
    "for_others": ("(Meant for {}, not for you.)", "（适用于 {}，不适用于您。）"),
    "nothing_found": (
        "I found nothing about this in the knowledge that you may read.",
        "在您有权查看的资料中没有找到相关内容。",
    ),
}


def _language(draft: Draft) -> int:
    return 1 if _HAN.search(draft.question.content) else 0


def nothing_found(draft: Draft) -> str:
    return _NOTICES["nothing_found"][_language(draft)]


def quoted_answer(draft: Draft, served: Served, reason: str) -> tuple[str, list[Quote]]:
    """Its first line says why it is a quotation. Without quotes it is of no use."""
    language = _language(draft)
    notice = _NOTICES[reason][language]
    if served.context.confidence != "high":
        notice = f"{_NOTICES['unsure'][language]} {notice}"
    hits = [part for part in served.parts if isinstance(part, Block) and part.is_for_others]
    marks = {block: _for_others(block, language) for block in hits}
    room = MAX_QUOTED_ANSWER - len(notice) - sum(sorted(map(len, marks.values()))[-3:])
    found = quotes(served.parts, draft.query, room)
    return "\n\n".join([notice, *(marks.get(quote.block, "") + _cited(quote) for quote in found)]), found


def _for_others(block: Block, language: int) -> str:
    roles = ", ".join(block.cites.document.applies_to if block.cites else ())
    return _NOTICES["for_others"][language].format(roles[:100]) + "\n\n"


def _cited(quote: Quote) -> str:
    """A source's own bracketed numbers would read as our citations, and a client would load its images."""
    text = re.sub(r"\[(\d+)\](?!\()", r"(\1)", quote.text).replace("![", "[")
    if not quote.number:
        return text
    # On a table's last row, the mark would be taken for a cell.
    return f"{text}\n\n[{quote.number}]" if text.endswith(("|", "```")) else f"{text} [{quote.number}]"
