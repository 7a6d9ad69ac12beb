from typing import Any
from uuid import UUID

from ninja import Query

from accounts.inputs import Reference
from knowgate.api.paging import Page, Paging, paginate
from knowgate.api.routing import Request, Router
from knowledge.access import explaining, reach

router = Router(tags=["Access explorer"])


class ExplanationQuery(Paging):
    user: Reference | None = None


@router.get("/documents/{document_id}/access", response=Page[explaining.Explanation])
def explain_access(request: Request, document_id: UUID, query: Query[ExplanationQuery]) -> Any:
    """For admins: everyone whom a grant reaches, or with `user` why that one can or cannot read it."""
    actor = request.auth
    if query.user:
        return {"results": [explaining.access_explain(actor=actor, document_id=document_id, user=query.user)]}
    users = explaining.document_grantees(actor=actor, document_id=document_id)
    page = paginate(request, query, users, lambda user: user)
    explained = explaining.access_explain_each(actor=actor, document_id=document_id, users=page["results"])
    return page | {"results": explained}


@router.get("/users/{user_id}/access", response=reach.Reach)
def read_reach(request: Request, user_id: UUID) -> reach.Reach:
    """For admins: the grants that reach a user, in person or through a role."""
    return reach.user_reach(actor=request.auth, user_id=user_id)


@router.post("/users/{user_id}/hand-over", response=reach.HandedOver)
def hand_over(request: Request, user_id: UUID, data: reach.HandOver) -> reach.HandedOver:
    """Revokes the grants that name the user, or moves them and the user's documents to a successor."""
    return reach.user_hand_over(actor=request.auth, user_id=user_id, data=data)
