from typing import Any
from uuid import UUID

from ninja import Query

from knowgate.api.paging import Page, Paging, paginate
from knowgate.api.routing import Request, Router
from knowgate.insights import feedback
from knowgate.insights.feedback import FeedbackView, feedback_views

router = Router(tags=["Feedback"])


class FeedbackQuery(Paging):
    resolved: bool | None = None


@router.post("/feedback", response={201: FeedbackView})
def create_feedback(request: Request, data: feedback.NewFeedback) -> FeedbackView:
    """Tells the admins that an answer or a search was wrong. They see the question, never the answer."""
    return feedback_views(request.auth, [feedback.feedback_create(actor=request.auth, data=data)])[0]


@router.get("/feedback", response=Page[FeedbackView])
def list_feedback(request: Request, query: Query[FeedbackQuery]) -> Any:
    """For admins."""
    rows = feedback.feedback_list(actor=request.auth, resolved=query.resolved)
    page = paginate(request, query, rows, lambda row: row)
    return page | {"results": feedback_views(request.auth, page["results"])}


@router.patch("/feedback/{feedback_id}", response=FeedbackView)
def update_feedback(request: Request, feedback_id: UUID, changes: feedback.FeedbackChanges) -> FeedbackView:
    changed = feedback.feedback_update(actor=request.auth, feedback_id=feedback_id, changes=changes)
    return feedback_views(request.auth, [changed])[0]
