"""The buttons under an answer, and the admins' list of what they sent."""

from uuid import UUID

from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.views.decorators.http import require_POST

from knowgate.insights import feedback
from knowgate.web.paging import page_of
from knowgate.web.responses import back, show
from knowgate.web.stack import Request


@require_POST
def send(request: Request) -> HttpResponse:
    posted = request.POST.dict()
    fields = {name: posted[name] for name in ("message", "query", "comment", "helpful") if name in posted}
    data = feedback.NewFeedback.model_validate(fields | {"documents": request.POST.getlist("documents")})
    feedback.feedback_create(actor=request.actor, data=data)
    thanks = _("Thank you.") if data.helpful else _("Thank you. An admin will look at it.")
    return HttpResponse(thanks) if request.htmx else back(request, thanks, "search")


def index(request: Request) -> HttpResponse:
    resolved, helpful = "resolved" in request.GET, "helpful" in request.GET
    rows = feedback.feedback_list(
        actor=request.actor, resolved=None if helpful else resolved, helpful=helpful
    )
    page = page_of(request, rows.order_by("-created_at", "id"))
    return show(
        request,
        "feedback",
        page=page,
        reports=feedback.feedback_views(request.actor, page.rows),
        resolved=resolved,
        helpful=helpful,
    )


@require_POST
def resolve(request: Request, feedback_id: UUID) -> HttpResponse:
    changes = feedback.FeedbackChanges(resolved="reopen" not in request.POST)
    feedback.feedback_update(actor=request.actor, feedback_id=feedback_id, changes=changes)
    return back(request, _("Saved."), "feedback_list")
