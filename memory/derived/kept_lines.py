"""Recognising an answer that was made from text above some model's ceiling, when a caller sends it back as history.

Such a caller names no thread, and may cut the answer or renumber its citations. So each line is known by a digest.
"""

import re
from collections.abc import Sequence
from hashlib import blake2b

from accounts.actor import Actor
from memory.models import KeptLine

_PER_QUERY = 10_000
_NOT_WORDING = re.compile(r"\[\d+\]|[\W_]")


def _digests(actor: Actor, text: str) -> set[int]:
    lines = filter(None, (_NOT_WORDING.sub("", line) for line in text.splitlines()))
    digests = (blake2b(line.encode(), digest_size=8, salt=actor.user_id.bytes).digest() for line in lines)
    return {int.from_bytes(digest, signed=True) for digest in digests}


def keep_from_models(actor: Actor, answer: str, level: int) -> None:
    """From those whose ceiling is below the level."""
    rows = [KeptLine(owner_id=actor.user_id, digest=n, sensitivity=level) for n in _digests(actor, answer)]
    KeptLine.objects.bulk_create(rows, ignore_conflicts=True)


def kept_levels(actor: Actor, answers: Sequence[str]) -> dict[str, int]:
    """Those of these answers that hold such a line, each with the highest level among its lines."""
    digests = {answer: _digests(actor, answer) for answer in answers}
    wanted, kept = sorted(set[int]().union(*digests.values())), dict[int, int]()
    for start in range(0, len(wanted), _PER_QUERY):
        rows = KeptLine.objects.filter(owner=actor.user_id, digest__in=wanted[start : start + _PER_QUERY])
        kept.update(rows.order_by("sensitivity").values_list("digest", "sensitivity"))
    levels = {answer: [kept[digest] for digest in own & kept.keys()] for answer, own in digests.items()}
    return {answer: max(found) for answer, found in levels.items() if found}
