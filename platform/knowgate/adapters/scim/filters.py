"""Filters: `eq` joined by `and`, which is all that Okta and Entra send. Anything else is refused."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from django.db.models import Q

from accounts.errors import Invalid
from accounts.inputs import check_storable
from knowgate.adapters.scim.protocol import CORE

MAX_FILTER_CHARACTERS = 2000

_STRING = r'"(?:[^"\\]|\\.)*+"'
BRACKETED = rf'\[(?P<inner>(?:{_STRING}|[^"\]])++)\]'
_TERM = re.compile(
    rf"\s*+(?P<name>[\w:.$-]++)(?:{BRACKETED}(?P<part>\.\w++)?)?"
    rf"(?:\s++eq\s++(?P<value>{_STRING}|true|false))?(?:\s++and\s++(?=\S)|\s*+\Z)",
    re.IGNORECASE,
)
_CORE_PREFIX = re.compile(rf"^{re.escape(CORE)}(?:User|Group):", re.IGNORECASE)


def _refused(detail: str = 'Write a filter as `name eq "value"`, joined by `and`.') -> Invalid:
    return Invalid(detail, code="invalid_filter")


def without_core_schema(name: str) -> str:
    return _CORE_PREFIX.sub("", name)


def _literal(text: str) -> Any:
    try:
        value = json.loads(text if text.startswith('"') else text.lower())
        check_storable(value)
    except ValueError:
        raise _refused() from None
    return value


def comparisons(text: str) -> list[tuple[str, Any]]:
    """Each attribute, in lower case, and the value that it must have. `a[b eq 1]` is read as `a.b eq 1`."""
    if len(text) > MAX_FILTER_CHARACTERS:
        raise _refused(f"A filter may have at most {MAX_FILTER_CHARACTERS:,} characters.")
    found, position = [], 0
    while position < len(text):
        term = _TERM.match(text, position)
        if term is None or (term["value"] is None) != bool(term["inner"] and not term["part"]):
            raise _refused()
        name, position = without_core_schema(term["name"]).lower(), term.end()
        found += [(f"{name}.{part}", value) for part, value in comparisons(term["inner"] or "")]
        if term["value"]:
            found.append((name + (term["part"] or "").lower(), _literal(term["value"])))
    return found


def condition(text: str, lookups: Mapping[str, Callable[[Any], Q]]) -> Q:
    wanted = Q()
    for name, value in comparisons(text):
        if name not in lookups:
            raise _refused(f"These attributes can be filtered: {', '.join(lookups)}.")
        wanted &= lookups[name](value)
    return wanted
