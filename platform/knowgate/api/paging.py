"""Lists, a page at a time. A cursor names the last row seen, so rows that come and go skip nothing."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from django.core import signing
from django.db.models import Model, Q, QuerySet
from django.http import HttpRequest
from pydantic import BaseModel, Field

from accounts.errors import Invalid
from accounts.inputs import Input

MAX_PAGE_SIZE = 500

Item = TypeVar("Item")
Row = TypeVar("Row", bound=Model)


class Paging(Input):
    limit: int = Field(100, ge=1, le=MAX_PAGE_SIZE)
    cursor: str | None = Field(None, max_length=500, description="From the previous page's `next`.")

    def position(self, request: HttpRequest) -> Any:
        try:
            return signing.Signer(salt=request.path).unsign_object(self.cursor) if self.cursor else None
        except signing.BadSignature:
            raise Invalid("The cursor is not one that this list gave out.") from None


class Page(BaseModel, Generic[Item]):
    results: list[Item]
    next: str | None = None


def next_url(request: HttpRequest, position: Any) -> str:
    query = request.GET.copy()
    query["cursor"] = signing.Signer(salt=request.path).sign_object(position)
    return request.build_absolute_uri(f"{request.path}?{query.urlencode()}")


def page_from(
    request: HttpRequest,
    paging: Paging,
    remaining: QuerySet[Row],
    position_of: Callable[[Row], Any],
    render: Callable[[list[Row]], Sequence[Any]],
) -> dict[str, Any]:
    """`remaining` is ordered, and starts after the cursor."""
    rows = list(remaining[: paging.limit + 1])
    more, rows = len(rows) > paging.limit, rows[: paging.limit]
    return {"results": render(rows), "next": next_url(request, position_of(rows[-1])) if more else None}


def paginate(
    request: HttpRequest, paging: Paging, rows: QuerySet[Any], render: Callable[[Any], Any]
) -> dict[str, Any]:
    """Oldest first, for rows with a `created_at` and a UUID key."""
    if position := paging.position(request):
        rows = rows.filter(Q(created_at__gt=position[0]) | Q(created_at=position[0], pk__gt=position[1]))
    return page_from(
        request,
        paging,
        rows.order_by("created_at", "pk"),
        lambda row: [row.created_at.isoformat(), str(row.pk)],
        lambda page: [render(row) for row in page],
    )
