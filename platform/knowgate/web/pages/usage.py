"""Tokens and cost, by day and by who used them."""

from datetime import timedelta
from typing import Any

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from accounts.usage import UsageQuery, UsageRow, usage_report
from knowgate.http.spreadsheets import models_as_csv
from knowgate.web import charts
from knowgate.web.pages.dashboard import DEFAULT_PERIOD, PERIODS
from knowgate.web.paging import whole_number
from knowgate.web.responses import show
from knowgate.web.stack import Request

_GROUPS: dict[str, Any] = {
    "assistant": _("Assistant"),
    "key": _("API key"),
    "role": _("Role"),
    "llm": _("Model"),
    "day": _("Day"),
}
_ROWS_SHOWN = 200


def _asked(request: Request) -> tuple[int, UsageQuery]:
    days, by = whole_number(request, "days"), request.GET.get("by")
    days = days if days in PERIODS else DEFAULT_PERIOD
    since = timezone.localdate() - timedelta(days=days - 1)
    return days, UsageQuery.model_validate({"by": by if by in _GROUPS else "assistant", "since": since})


def index(request: Request) -> HttpResponse:
    days, query = _asked(request)
    daily = usage_report(actor=request.actor, query=UsageQuery(since=query.since))
    dates = [timezone.localdate() - timedelta(days=ago) for ago in reversed(range(days))]
    by_date = {row.name: row for row in daily}
    shown = [by_date.get(str(date)) for date in dates]
    tokens = [
        (row.prompt_tokens + row.completion_tokens, row.completion_tokens) if row else (0, 0) for row in shown
    ]
    costs = [row.cost if row else 0 for row in shown]
    rows = usage_report(actor=request.actor, query=query)
    return show(
        request,
        "usage",
        periods=PERIODS,
        days=days,
        first_day=dates[0],
        by=query.by,
        groups=_GROUPS.items(),
        group=_GROUPS[query.by],
        rows=rows[:_ROWS_SHOWN],
        has_more=len(rows) > _ROWS_SHOWN,
        answers=sum(row.requests for row in daily),
        all_tokens=sum(total for total, _completion in tokens),
        all_cost=sum(costs),
        helpful=sum(row.helpful for row in daily),
        unhelpful=sum(row.unhelpful for row in daily),
        tokens=charts.columns(
            tokens, [f"{d}: {n:,} / {c:,}" for d, (n, c) in zip(dates, tokens, strict=True)]
        ),
        cost=charts.columns(
            [[c] for c in costs], [f"{d}: {c:,.2f}" for d, c in zip(dates, costs, strict=True)]
        ),
    )


def export(request: Request) -> HttpResponse:
    _days, query = _asked(request)
    return models_as_csv(f"usage-by-{query.by}", UsageRow, usage_report(actor=request.actor, query=query))
