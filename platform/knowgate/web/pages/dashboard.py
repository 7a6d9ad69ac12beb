"""Use, speed, the ingest queue, and what needs an admin's attention."""

from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.holds import tenant_open
from accounts.levels import Capability
from knowgate.insights import feedback, figures
from knowgate.insights.attention import needing_attention
from knowgate.web import charts
from knowgate.web.paging import whole_number
from knowgate.web.responses import done, show
from knowgate.web.stack import Request

PERIODS = (7, 30, 90)
DEFAULT_PERIOD = 30
REPORTS = 5


def overview(request: Request) -> HttpResponse:
    actor, asked = request.actor, whole_number(request, "days")
    days = asked if asked in PERIODS else DEFAULT_PERIOD
    usage = figures.usage(actor=actor, days=days)
    statuses = figures.documents_by_status(actor=actor)
    open_reports = feedback.feedback_list(actor=actor, resolved=False)
    return show(
        request,
        "dashboard",
        periods=PERIODS,
        days=days,
        usage=usage,
        use=charts.columns(
            [(day.queries, day.found_nothing) for day in usage.days],
            [f"{day.date}: {day.queries:,} / {day.found_nothing:,}" for day in usage.days],
        ),
        latency=charts.columns(
            [(day.p95_ms or 0, day.median_ms or 0) for day in usage.days],
            [f"{day.date}: {day.p95_ms or 0:,.0f} / {day.median_ms or 0:,.0f} ms" for day in usage.days],
        ),
        statuses=statuses,
        documents=sum(statuses.values()),
        missed=figures.missed_questions(actor=actor, days=days) if actor.can(Capability.AUDIT) else None,
        report_count=open_reports.count(),
        reports=feedback.feedback_views(actor, list(open_reports.order_by("-created_at")[:REPORTS])),
        concerns=needing_attention(actor=actor),
    )


@require_POST
def open_tenant(request: Request) -> HttpResponse:
    tenant_open(actor=request.actor)
    return done(request, _("Everyone is served again."), "dashboard")
