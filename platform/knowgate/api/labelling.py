from datetime import datetime
from typing import Any
from uuid import UUID

from ninja import Query
from pydantic import BaseModel

from accounts.levels import Label, label_of
from knowgate.api.idempotency import idempotent
from knowgate.api.paging import Page, Paging, paginate
from knowgate.api.routing import Request, Router
from knowledge import labelling
from knowledge.models import LabelRule

router = Router(tags=["Labelling rules"])


class RuleOut(BaseModel):
    id: UUID
    marking: str | None
    own_line: bool
    detected: str | None
    sensitivity: Label
    created_at: datetime


def _out(rule: LabelRule) -> RuleOut:
    return RuleOut(
        id=rule.id,
        marking=rule.marking or None,
        own_line=rule.own_line,
        detected=rule.detected or None,
        sensitivity=label_of(rule.sensitivity),
        created_at=rule.created_at,
    )


@router.get("/labelling-rules", response=Page[RuleOut])
def list_labelling_rules(request: Request, paging: Query[Paging]) -> Any:
    return paginate(request, paging, labelling.rule_list(actor=request.auth), _out)


@router.get("/labelling-rules/{rule_id}", response=RuleOut)
def read_labelling_rule(request: Request, rule_id: UUID) -> RuleOut:
    return _out(labelling.rule_get(actor=request.auth, rule_id=rule_id))


@router.post("/labelling-rules", response={201: RuleOut})
@idempotent(read_labelling_rule)
def create_labelling_rule(request: Request, data: labelling.NewRule) -> RuleOut:
    """Raises the label of the documents that it matches, new and existing."""
    return _out(labelling.rule_create(actor=request.auth, data=data))


@router.delete("/labelling-rules/{rule_id}", response={204: None})
def delete_labelling_rule(request: Request, rule_id: UUID) -> None:
    """The labels that it raised stay."""
    labelling.rule_delete(actor=request.auth, rule_id=rule_id)
