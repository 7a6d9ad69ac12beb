from datetime import datetime
from uuid import UUID

from pydantic import BaseModel
from rest_framework.decorators import action

from accounts.levels import Label, label_of
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import Page, Paging
from knowledge import labelling
from knowledge.models import LabelRule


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


class Rules(Resource):
    tag = "Labelling rules"
    lookup_url_kwarg = "rule_id"

    @operation("list_labelling_rules", "manage")
    def list(self, request: Request, query: Paging) -> Page[RuleOut]:
        return self.paginate(labelling.rule_list(actor=request.actor), _out)

    @operation("read_labelling_rule", "manage")
    def retrieve(self, request: Request, rule_id: UUID) -> RuleOut:
        return _out(labelling.rule_get(actor=request.actor, rule_id=rule_id))

    @operation("create_labelling_rule", "manage", status=201, replay=retrieve)
    def create(self, request: Request, body: labelling.NewRule) -> RuleOut:
        """Raises the label of the documents that it matches, new and existing."""
        return _out(labelling.rule_create(actor=request.actor, data=body))

    @action(["post"], detail=False)
    @operation("preview_labelling_rule", "manage")
    def preview(self, request: Request, body: labelling.NewRule) -> labelling.RulePreview:
        """What a rule would catch among the documents that the caller may read. It changes nothing."""
        return labelling.rule_preview(actor=request.actor, data=body)

    @operation("delete_labelling_rule", "manage", status=204)
    def destroy(self, request: Request, rule_id: UUID) -> None:
        """The labels that it raised stay."""
        labelling.rule_delete(actor=request.actor, rule_id=rule_id)
