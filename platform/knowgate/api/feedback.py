from uuid import UUID

from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page, Paging
from knowgate.insights import feedback
from knowgate.insights.feedback import FeedbackView, feedback_views


class FeedbackQuery(Paging):
    resolved: bool | None = None
    helpful: bool | None = None


class Feedback(Resource):
    tag = "Feedback"
    lookup_url_kwarg = "feedback_id"

    def _sent(self, request: Request, feedback_id: UUID) -> FeedbackView:
        return feedback_views(request.actor, [feedback.feedback_sent(request.actor, feedback_id)])[0]

    @operation("create_feedback", "ask", status=201, replay=_sent)
    def create(self, request: Request, body: feedback.NewFeedback) -> FeedbackView:
        """Tells the admins whether an answer or a search helped. They see the question, never the answer."""
        return feedback_views(request.actor, [feedback.feedback_create(actor=request.actor, data=body)])[0]

    @operation("list_feedback", "manage")
    def list(self, request: Request, query: FeedbackQuery) -> Page[FeedbackView]:
        """For admins."""
        rows = self.paginate_queryset(
            feedback.feedback_list(actor=request.actor, resolved=query.resolved, helpful=query.helpful)
        )
        return self.page(feedback_views(request.actor, rows))

    @operation("update_feedback", "manage")
    def partial_update(
        self, request: Request, feedback_id: UUID, body: feedback.FeedbackChanges
    ) -> FeedbackView:
        changed = feedback.feedback_update(actor=request.actor, feedback_id=feedback_id, changes=body)
        return feedback_views(request.actor, [changed])[0]
