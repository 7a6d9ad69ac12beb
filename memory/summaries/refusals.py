"""Telling what a model made of a text from its refusal, or from talk about the task."""

import re

from knowledge.index.analyzer import analyze

# The share of a summary's longer words that the text has.
_LEAST_SHARED = 0.25
_SPEAKS_OF_ITSELF = re.compile(
    r"^\W*(?:(?:i'm|i am|so) )?(?:sorry|unfortunately|as an ai\b)"
    r"|^\W*i(?: apologi[sz]e| can(?:no|')t| won't| (?:will|do) not| don't|(?:'m| am) (?:unable|not able|afraid))"
    r"|^\W*(?:很|非常)?(?:抱歉|对不起)|^\W*(?:作为.{0,12}[,，])?我(?:无法|不能)",
    re.IGNORECASE,
)


def is_refusal(reply: str, text: str) -> bool:
    """Unless the text itself says that much."""
    reply = reply.replace("’", "'")
    return bool(_SPEAKS_OF_ITSELF.search(reply)) and reply.strip()[:40] not in text.replace("’", "'")


def is_about(summary: str, text: str) -> bool:
    """A refusal in any language has next to none of the text's words."""
    terms = {term for term in analyze(summary) if len(term) > (3 if term.isascii() else 1)}
    shared = terms.intersection(analyze(text))
    return bool(summary) and not is_refusal(summary, text) and len(shared) >= _LEAST_SHARED * len(terms)
