"""Dify's metadata conditions, as a test of a document's metadata."""

import operator
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from django.utils import timezone
from django.utils.dateparse import parse_datetime
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)

from accounts.inputs import MAX_LIST_ITEMS
from knowgate.adapters.endpoints import LenientInput


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _reading(annotation: Any) -> Callable[[Any], Any]:
    """Gives None for a value that is not of that type."""
    adapter = TypeAdapter(annotation)

    def read(value: Any) -> Any:
        with suppress(ValidationError):
            return adapter.validate_python(value.strip() if isinstance(value, str) else value)

    return read


_number = _reading(Decimal)
# Dify sends Unix times, and people write ISO dates.
_moment = _reading(
    Annotated[
        datetime,
        # First, or pydantic takes 20260301 for a Unix time.
        BeforeValidator(lambda value: (isinstance(value, str) and parse_datetime(value)) or value),
        AfterValidator(lambda at: at if at.tzinfo else timezone.make_aware(at)),
    ]
)


def _choices(value: Any) -> list[str]:
    return [_text(item).strip() for item in (value if isinstance(value, list) else _text(value).split(","))]


_Reader = Callable[[Any], Any]
# How to read the document's value, how to read the condition's, and how to compare them.
_OPERATORS: dict[str, tuple[_Reader, _Reader, Callable[[Any, Any], bool]]] = {
    "contains": (_text, _text, operator.contains),
    "start with": (_text, _text, str.startswith),
    "end with": (_text, _text, str.endswith),
    "is": (_text, _text, operator.eq),
    "in": (_text, _choices, lambda held, choices: held in choices),
    "=": (_number, _number, operator.eq),
    ">": (_number, _number, operator.gt),
    "<": (_number, _number, operator.lt),
    "≥": (_number, _number, operator.ge),
    "≤": (_number, _number, operator.le),
    "before": (_moment, _moment, operator.lt),
    "after": (_moment, _moment, operator.gt),
}
_OPPOSITES = {"not contains": "contains", "is not": "is", "not in": "in", "≠": "="}
_PRESENCE = ("empty", "not empty")
_SPELLINGS = {"!=": "≠", ">=": "≥", "<=": "≤"}
_EXPECTED: dict[_Reader, str] = {_number: "a number", _moment: "an ISO date or a Unix time"}


class Condition(LenientInput):
    name: list[str] = Field(min_length=1, max_length=50)
    comparison_operator: str
    value: Any = None

    @field_validator("name", mode="before")
    @classmethod
    def _one_or_several(cls, name: Any) -> Any:
        return [name] if isinstance(name, str) else name

    @field_validator("comparison_operator")
    @classmethod
    def _known(cls, name: str) -> str:
        known = [*_OPERATORS, *_OPPOSITES, *_PRESENCE]
        if (name := _SPELLINGS.get(name, name)) not in known:
            raise ValueError(f"must be one of: {', '.join(known)}")
        return name

    @property
    def _positive(self) -> str:
        return _OPPOSITES.get(self.comparison_operator, self.comparison_operator)

    @model_validator(mode="after")
    def _read_value(self) -> Self:
        """Once, and not for every document."""
        if self.comparison_operator in _PRESENCE:
            return self
        read = _OPERATORS[self._positive][1]
        if isinstance(self.value, list) and len(self.value) > MAX_LIST_ITEMS:
            raise ValueError(f"a value may list at most {MAX_LIST_ITEMS} items")
        is_misshapen = isinstance(self.value, dict) or (isinstance(self.value, list) and read is not _choices)
        if self.value is None or is_misshapen or (value := read(self.value)) is None:
            raise ValueError(
                f"`{self.comparison_operator}` needs {_EXPECTED.get(read, 'a text')} as its value"
            )
        self.value = value
        return self

    def passes(self, metadata: dict[str, Any]) -> bool:
        """A list passes if one of its items does. A field without a value passes only `empty`."""
        found = [metadata.get(name) for name in self.name]
        items = [item for value in found for item in (value if isinstance(value, list) else [value])]
        held = [item for item in items if item not in (None, "", {})]
        if self.comparison_operator in _PRESENCE:
            return bool(held) == (self.comparison_operator == "not empty")
        read, _, compare = _OPERATORS[self._positive]
        verdicts = [compare(value, self.value) for value in map(read, held) if value is not None]
        return bool(verdicts) and any(verdicts) != (self.comparison_operator in _OPPOSITES)


class MetadataCondition(LenientInput):
    logical_operator: Literal["and", "or"] | None = "and"
    conditions: list[Condition] | None = Field(None, max_length=50)

    def __hash__(self) -> int:
        """An application sends the same condition with every question, and its scope is kept."""
        return hash(repr(self))

    def __call__(self, metadata: dict[str, Any]) -> bool:
        combine = any if self.logical_operator == "or" else all
        return combine(condition.passes(metadata) for condition in self.conditions or ())
