"""Lists, a page at a time. There is no total, which would cost a check of every row's grants."""

from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest

PAGE_SIZE = 50


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    previous: int | None
    next: int | None


def whole_number(request: HttpRequest, name: str) -> int | None:
    given = request.GET.get(name, "")
    return int(given) if given.isascii() and given.isdecimal() and len(given) < 8 else None


def page_of(request: HttpRequest, rows: QuerySet[Any]) -> Page:
    number = whole_number(request, "page") or 1
    found = list(rows[(number - 1) * PAGE_SIZE : number * PAGE_SIZE + 1])
    return Page(found[:PAGE_SIZE], number - 1 or None, number + 1 if len(found) > PAGE_SIZE else None)
