from uuid import UUID

from rest_framework.decorators import action

from accounts.inputs import Reference
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page, Paging
from knowledge.access import explaining, reach


class ExplanationQuery(Paging):
    user: Reference | None = None


class AccessExplorer(Resource):
    tag = "Access explorer"

    @action(detail=False, url_path="documents/<document_id>/access")
    @operation("explain_access", "manage")
    def explain(
        self, request: Request, document_id: UUID, query: ExplanationQuery
    ) -> Page[explaining.Explanation]:
        """For admins: everyone whom a grant reaches, or with `user` why that one can or cannot read it."""
        actor = request.actor
        if query.user:
            return self.page(
                [explaining.access_explain(actor=actor, document_id=document_id, user=query.user)]
            )
        users = self.paginate_queryset(explaining.document_grantees(actor=actor, document_id=document_id))
        return self.page(explaining.access_explain_each(actor=actor, document_id=document_id, users=users))

    @action(detail=False, url_path="users/<user_id>/access")
    @operation("read_reach", "manage")
    def read_reach(self, request: Request, user_id: UUID) -> reach.Reach:
        """For admins: the grants that reach a user, in person or through a role."""
        return reach.user_reach(actor=request.actor, user_id=user_id)

    @action(["post"], detail=False, url_path="users/<user_id>/hand-over")
    @operation("hand_over", "manage")
    def hand_over(self, request: Request, user_id: UUID, body: reach.HandOver) -> reach.HandedOver:
        """Revokes the grants that name the user, or moves them and the user's documents to a successor."""
        return reach.user_hand_over(actor=request.actor, user_id=user_id, data=body)
