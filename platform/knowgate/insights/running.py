"""Running the test set in the background. It is asked in an admin's name, so it reaches only what they may read."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from accounts.actor import (
    Actor,
    actor_for_user,
    actor_preview,
    actor_refreshed,
    actor_with_assistant,
    assistant_for,
)
from accounts.administration import admin_roles
from accounts.errors import Forbidden, NotFound, ServiceError
from accounts.levels import label_of
from accounts.models import Assistant, User
from context.packing.budget import budget_of, budget_resolve
from context.prompts.templates import DEFAULT_TEMPLATE, template_resolve
from knowgate.evaluation.everyday import BAD_MARKS, Outcome, ask_all, figures
from knowgate.evaluation.handbook import EverydayQuestion
from knowgate.insights.models import CuratedQuestion, QuestionResult, QuestionRun
from knowgate.insights.question_set import as_record, question_list, question_views
from knowgate.insights.runs import plan_of, run_queue
from knowledge.models import Document, KnowledgeBase
from memory.llm import llms_of

MAX_QUESTIONS = 200
# In the installation's time zone.
NIGHTLY_HOUR = 3
_KEPT = timedelta(days=400)


def nightly_runs_queue() -> None:
    """A night on which nothing was running is made up for at the next chance."""
    now = timezone.localtime()
    due = now.replace(hour=NIGHTLY_HOUR, minute=0, second=0, microsecond=0)
    due -= timedelta(days=due > now)
    old_enough = CuratedQuestion.objects.filter(created_at__lt=due, tenant__listed=True)
    done = QuestionRun.objects.filter(nightly=True, created_at__gte=due).values("tenant")
    for tenant_id in old_enough.exclude(tenant__in=done).values_list("tenant", flat=True).distinct():
        plan = plan_of(tenant_id)
        admins = User.objects.filter(is_active=True, kind=User.Kind.PERSON, groups__in=admin_roles(tenant_id))
        admin = min(admins, key=lambda user: (user.id != plan.set_by_id, user.created_at), default=None)
        if plan.nightly and admin:
            with transaction.atomic():
                run_queue(plan, run_by=admin, nightly=True)
    for old in QuestionRun.objects.filter(created_at__lt=now - _KEPT):
        old.delete()


def _settings(admin: Actor, run: QuestionRun) -> dict[str, Any]:
    base, assistant = KnowledgeBase.of(run.tenant_id), None
    if run.assistant_id and not (assistant := Assistant.objects.filter(id=run.assistant_id).first()):
        raise NotFound("assistant")
    template = template_resolve(admin, (assistant and assistant.template) or DEFAULT_TEMPLATE)
    return {
        "assistant": assistant and assistant.name,
        "llms": [
            {"name": llm.name, "model": llm.model, "max_sensitivity": label_of(llm.max_sensitivity)}
            for llm in llms_of(run.tenant_id, assistant)
        ],
        "template": f"{template.name}@{template.version}",
        "instructions": assistant.instructions if assistant else "",
        "max_tokens": budget_resolve(
            admin, budget_of(assistant) if assistant else None, None, None
        ).max_tokens,
        "embedding_model": base.vector_space,
        "rerank": base.rerank if run.rerank is None else run.rerank,
        "private_statistics": base.private_statistics,
        "synonym_groups": len(base.synonyms),
    }


def _askers(
    admin: Actor, run: QuestionRun, entries: list[CuratedQuestion]
) -> Iterator[tuple[Actor, set[UUID]]]:
    """Each with the questions that they ask."""
    active = User.objects.filter(tenant=run.tenant_id, is_active=True).values_list("id", flat=True)
    known = set(active.filter(id__in=run.user_ids or {entry.asker_id for entry in entries}))
    first_asker = {e.id: e.asker_id if e.asker_id in known else admin.user_id for e in entries}
    for user_id in sorted(known if run.user_ids else set(first_asker.values())):
        asker = replace(actor_preview(actor=actor_refreshed(admin), user=user_id), is_test_run=True)
        if run.assistant_id and not assistant_for(asker, run.assistant_id):
            continue
        asker = actor_with_assistant(asker, run.assistant_id)
        documents = Document.objects.readable_by(asker).filter(id__in=[e.document_id for e in entries])
        readable = set(documents.values_list("id", flat=True))
        theirs = (entry for entry in entries if run.user_ids or first_asker[entry.id] == user_id)
        yield asker, {entry.id for entry in theirs if entry.document_id in readable}


def _outcomes(admin: Actor, run: QuestionRun) -> Iterator[tuple[UUID, Outcome]]:
    entries = list(question_list(actor=admin).order_by("-created_at", "id")[:MAX_QUESTIONS])
    views = [view for view in question_views(admin, entries) if view.quote]
    for asker, ids in _askers(admin, run, entries):
        questions = [EverydayQuestion.model_validate(as_record(view)) for view in views if view.id in ids]
        for outcome in ask_all(actor=asker, questions=questions, rerank=run.rerank):
            yield asker.user_id, outcome


def _results(run: QuestionRun, outcomes: list[tuple[UUID, Outcome]]) -> Iterator[QuestionResult]:
    alike = QuestionRun.objects.filter(tenant=run.tenant_id, assistant_id=run.assistant_id)
    last = alike.filter(status=QuestionRun.Status.DONE).order_by("created_at").last()
    earlier = {(row.question_id, row.user_id): row.marks for row in last.results.all()} if last else {}
    # Either may have been erased meanwhile.
    questions = set(CuratedQuestion.objects.filter(tenant=run.tenant_id).values_list("id", flat=True))
    users = set(User.objects.filter(id__in={user_id for user_id, _ in outcomes}).values_list("id", flat=True))
    for user_id, outcome in outcomes:
        question_id = UUID(str(outcome.question.id))
        before = earlier.get((question_id, user_id), {})
        turned = {name: mark for name, mark in outcome.marks.items() if before.get(name, mark) != mark}
        if question_id in questions and user_id in users:
            yield QuestionResult(
                run=run,
                question_id=question_id,
                user_id=user_id,
                confidence=outcome.confidence,
                llm=outcome.llm or "",
                marks=outcome.marks,
                worse=[name for name, mark in turned.items() if mark == (name in BAD_MARKS)],
            )


def run_fail(run_id: UUID | str, error: str) -> None:
    waiting = QuestionRun.objects.filter(id=run_id, status=QuestionRun.Status.QUEUED)
    waiting.update(status=QuestionRun.Status.FAILED, error=error)


def run_perform(run_id: UUID | str) -> None:
    run = QuestionRun.objects.filter(id=run_id, status=QuestionRun.Status.QUEUED).first()
    if run is None:
        return
    try:
        if run.run_by is None:
            raise Forbidden("The admin who asked for it is gone.")
        admin = actor_refreshed(replace(actor_for_user(run.run_by), key_id=run.key_id, is_test_run=True))
        run.settings = _settings(admin, run)
        run.save(update_fields=["settings"])
        outcomes = list(_outcomes(admin, run))
    except ServiceError as error:
        run_fail(run.id, error.detail)
        return
    with transaction.atomic():
        results = QuestionResult.objects.bulk_create(_results(run, outcomes))
        run.left_out = question_list(actor=admin).count() - len({result.question_id for result in results})
        run.figures, run.status = figures(outcome for _, outcome in outcomes), QuestionRun.Status.DONE
        run.save(update_fields=["left_out", "figures", "status"])
