"""Runs of a tenant's test set: asking for one, the nightly plan, and what each one found."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from pydantic import BaseModel, Field

from accounts.actor import Actor
from accounts.audit import audit_change
from accounts.errors import Conflict, NotFound
from accounts.inputs import Input, Reference
from accounts.levels import Capability
from accounts.models import Assistant, User
from accounts.users import user_named
from jobs.queue import enqueue
from knowgate.insights.models import CuratedQuestion, QuestionResult, QuestionRun, RunPlan
from knowgate.insights.question_set import question_views

RUN_JOB = "insights.run_test_questions"
MAX_USERS = 20
_GOT_WORSE = ~Q(worse=[])


class _Askers(Input):
    users: list[Reference] | None = Field(
        None,
        max_length=MAX_USERS,
        description="Each asks the questions whose documents they may read. If empty, whoever first asked.",
    )
    assistant: Reference | None = None


class NewRun(_Askers):
    """What is left out is as in the plan."""

    rerank: bool | None = None


class PlanChanges(_Askers):
    nightly: bool | None = None


class PlanView(BaseModel):
    nightly: bool
    users: list[str]
    assistant: str | None


class RunView(BaseModel):
    id: UUID
    status: str = Field(description="queued, done or failed.")
    error: str | None
    nightly: bool
    settings: dict[str, Any] = Field(description="The assistant, models, template and settings that it had.")
    figures: dict[str, float] = Field(description="Percentages, as `knowgate eval` prints them.")
    got_worse: int = Field(description="Results that were better in the last run through the same assistant.")
    left_out: int = Field(
        description="Questions that are withheld, have no quote or asker, or are past the limit."
    )
    created_at: datetime


class ResultView(BaseModel):
    id: UUID = Field(description="The test question's.")
    question: str
    user: str
    confidence: str
    llm: str | None
    marks: dict[str, bool] = Field(description="By the names of the figures.")
    worse: list[str] = Field(description="The marks that were good in the run before.")


class RunDetail(RunView):
    results: list[ResultView] = Field(
        description="Of the questions that the caller may see. The worse come first."
    )


def plan_of(tenant_id: UUID) -> RunPlan:
    return RunPlan.objects.filter(tenant=tenant_id).first() or RunPlan(tenant_id=tenant_id)


def plan_get(*, actor: Actor) -> PlanView:
    actor.require(Capability.ADMIN)
    plan = plan_of(actor.tenant_id)
    users = User.objects.filter(id__in=plan.user_ids).order_by("username").values_list("username", flat=True)
    return PlanView(nightly=plan.nightly, users=list(users), assistant=plan.assistant and plan.assistant.name)


def _plan_with(actor: Actor, data: _Askers) -> RunPlan:
    actor.require(Capability.ADMIN)
    plan = plan_of(actor.tenant_id)
    if data.given("users"):
        plan.user_ids = sorted({str(user_named(actor.tenant_id, name).id) for name in data.users or ()})
    if data.given("assistant"):
        named = Assistant.objects.filter(tenant=actor.tenant_id).called(data.assistant)
        plan.assistant = named.first() if data.assistant else None
        if data.assistant and plan.assistant is None:
            raise NotFound("assistant")
    return plan


@transaction.atomic
def plan_update(*, actor: Actor, changes: PlanChanges) -> PlanView:
    plan = _plan_with(actor, changes)
    plan.nightly = plan.nightly if changes.nightly is None else changes.nightly
    plan.set_by_id = actor.user_id
    plan.save()
    facts = {
        "nightly": plan.nightly,
        "users": plan.user_ids,
        "assistant": plan.assistant and plan.assistant.name,
    }
    audit_change(actor=actor, action="test_run.plan", target=None, **facts)
    return plan_get(actor=actor)


def run_queue(plan: RunPlan, **fields: Any) -> QuestionRun:
    run = QuestionRun.objects.create(
        tenant_id=plan.tenant_id, user_ids=plan.user_ids, assistant_id=plan.assistant_id, **fields
    )
    enqueue(RUN_JOB, {"run": str(run.id)}, lane=RUN_JOB)
    return run


@transaction.atomic
def run_start(*, actor: Actor, data: NewRun) -> QuestionRun:
    plan = _plan_with(actor, data)
    if not CuratedQuestion.objects.filter(tenant=actor.tenant_id).exists():
        raise Conflict("The test set has no questions yet.", code="no_questions")
    if run_list(actor=actor).filter(status=QuestionRun.Status.QUEUED).exists():
        raise Conflict("A run is under way. Wait for it to end.", code="running")
    run = run_queue(plan, run_by_id=actor.user_id, key_id=actor.key_id, rerank=data.rerank)
    audit_change(actor=actor, action="test_run.start", target=run.id)
    return run


def run_list(*, actor: Actor) -> QuerySet[QuestionRun]:
    actor.require(Capability.ADMIN)
    return QuestionRun.objects.filter(tenant=actor.tenant_id)


def run_views(runs: Sequence[QuestionRun]) -> list[RunView]:
    worse = QuestionResult.objects.filter(_GOT_WORSE, run__in=runs).values_list("run").annotate(Count("id"))
    counts = dict(worse)
    plain = RunView.model_fields.keys() - {"error", "got_worse"}
    return [
        RunView(
            **{name: getattr(run, name) for name in plain},
            error=run.error or None,
            got_worse=counts.get(run.id, 0),
        )
        for run in runs
    ]


def run_get(*, actor: Actor, run_id: UUID) -> RunDetail:
    run = run_list(actor=actor).filter(id=run_id).first()
    if run is None:
        raise NotFound("test run")
    rows = list(run.results.select_related("question", "user").order_by("id"))
    views = question_views(actor, list({row.question for row in rows}))
    texts = {view.id: view.question for view in views}
    results = [
        ResultView(
            id=row.question_id,
            question=question,
            user=row.user.username,
            confidence=row.confidence,
            llm=row.llm or None,
            marks=row.marks,
            worse=row.worse,
        )
        for row in sorted(rows, key=lambda row: not row.worse)
        if (question := texts[row.question_id])
    ]
    return RunDetail(**dict(run_views([run])[0]), results=results)
