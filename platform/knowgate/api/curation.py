from uuid import UUID

from django.http import HttpResponse
from pydantic import Field
from rest_framework.decorators import action

from accounts.inputs import Input
from knowgate.api.base import Resource, operation
from knowgate.api.hooks import Request
from knowgate.api.paging import MAX_PAGE_SIZE, Page, Paging
from knowgate.insights import checking, question_set, runs
from knowgate.insights.attention import Group, needing_attention
from knowgate.insights.figures import MissedQuestion, missed_questions
from knowgate.insights.question_set import QuestionView, question_views
from knowgate.insights.remedies import Remedy, remedy_apply


class Period(Input):
    days: int = Field(30, ge=1, le=365)
    limit: int = Field(100, ge=1, le=MAX_PAGE_SIZE)


class UnansweredQuestions(Resource):
    tag = "Curation"

    @operation("list_unanswered_questions", "manage")
    def list(self, request: Request, query: Period) -> Page[MissedQuestion]:
        """Needs `audit`. Those last answered with low confidence or none, the most frequent first."""
        return self.page(missed_questions(actor=request.actor, days=query.days, limit=query.limit))


class Attention(Resource):
    tag = "Curation"

    @operation("list_attention", "write")
    def list(self, request: Request) -> Page[Group]:
        """Failed syncs and uploads, outdated pins, reviews that are due, and keys about to expire."""
        return self.page(needing_attention(actor=request.actor))


class TestQuestions(Resource):
    tag = "Curation"
    lookup_url_kwarg = "question_id"

    @operation("list_test_questions", "write")
    def list(self, request: Request, query: Paging) -> Page[QuestionView]:
        """All for an admin, and their own for another curator."""
        rows = self.paginate_queryset(question_set.question_list(actor=request.actor))
        return self.page(question_views(request.actor, rows))

    @operation("read_test_question", "write")
    def retrieve(self, request: Request, question_id: UUID) -> QuestionView:
        entry = question_set.question_get(actor=request.actor, question_id=question_id)
        return question_views(request.actor, [entry])[0]

    @operation("create_test_question", "write", status=201, replay=retrieve, slow=True)
    def create(self, request: Request, body: Remedy) -> QuestionView:
        """Needs `curate`. Points to a document, writes an FAQ entry or adds synonyms, and keeps the question."""
        return question_views(request.actor, [remedy_apply(actor=request.actor, data=body)])[0]

    @operation("delete_test_question", "write", status=204)
    def destroy(self, request: Request, question_id: UUID) -> None:
        """Its pointer goes with it. An FAQ entry and synonyms stay."""
        question_set.question_delete(actor=request.actor, question_id=question_id)

    @action(detail=False)
    @operation("export_test_questions", "write")
    def export(self, request: Request) -> HttpResponse:
        """A questions.jsonl for `knowgate eval`."""
        return HttpResponse(
            question_set.questions_export(actor=request.actor),
            content_type="application/jsonl; charset=utf-8",
            headers={"Content-Disposition": 'attachment; filename="questions.jsonl"'},
        )

    @action(["post"], detail=True)
    @operation("check_test_question", "write")
    def check(self, request: Request, question_id: UUID) -> checking.Check:
        """Whether it is answered now, and how."""
        return checking.question_check(actor=request.actor, question_id=question_id)


class TestRuns(Resource):
    tag = "Curation"
    lookup_url_kwarg = "run_id"

    @operation("list_test_runs", "manage")
    def list(self, request: Request, query: Paging) -> Page[runs.RunView]:
        return self.page(runs.run_views(self.paginate_queryset(runs.run_list(actor=request.actor))))

    @operation("read_test_run", "manage")
    def retrieve(self, request: Request, run_id: UUID) -> runs.RunDetail:
        return runs.run_get(actor=request.actor, run_id=run_id)

    @operation("start_test_run", "manage", status=202, replay=retrieve)
    def create(self, request: Request, body: runs.NewRun) -> runs.RunView:
        """Asks the test set through search, context and answer, and scores where each one's quote appears."""
        return runs.run_views([runs.run_start(actor=request.actor, data=body)])[0]

    @action(detail=False, url_path="plan")
    @operation("read_test_plan", "manage")
    def read_plan(self, request: Request) -> runs.PlanView:
        return runs.plan_get(actor=request.actor)

    @read_plan.mapping.patch
    @operation("update_test_plan", "manage")
    def update_plan(self, request: Request, body: runs.PlanChanges) -> runs.PlanView:
        """The nightly runs are then made in the caller's name."""
        return runs.plan_update(actor=request.actor, changes=body)
