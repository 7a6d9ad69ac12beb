"""Runs of the test set: whether answers get better, and which got worse."""

from uuid import UUID

from django import forms
from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from accounts.actor import Actor
from context.assistants import assistant_list
from knowgate.insights import runs
from knowgate.web import charts
from knowgate.web.forms import EditForm, LinesField
from knowgate.web.paging import page_of
from knowgate.web.problems import in_words
from knowgate.web.responses import done, show
from knowgate.web.stack import Request

_CHARTED = 30


class PlanForm(EditForm):
    nightly = forms.BooleanField(label=_("Run it every night"), required=False)
    users = LinesField(
        label=_("Ask as these users"),
        help_text=_("One name to a line. Without any, each question is asked as whoever first asked it."),
    )
    assistant = forms.ChoiceField(label=_("Assistant"), required=False)

    def fit(self, actor: Actor) -> None:
        self.offer(
            "assistant", [(each.name, each.name) for each in assistant_list(actor=actor)], _("No assistant")
        )


def index(request: Request) -> HttpResponse:
    newest = runs.run_list(actor=request.actor).order_by("-created_at", "id")
    page = page_of(request, newest)
    finished = list(newest.filter(status="done", figures__has_key="answer")[:_CHARTED])[::-1]
    shares = [(run.figures["context"], run.figures["answer"]) for run in finished]
    labels = [
        f"{timezone.localtime(run.created_at):%Y-%m-%d %H:%M}: {context:g}% / {answer:g}%"
        for run, (context, answer) in zip(finished, shares, strict=True)
    ]
    return show(
        request,
        "runs",
        page=page,
        runs=runs.run_views(page.rows),
        chart=charts.columns(shares, labels, top=100) if finished else None,
        finished=finished,
        latest=runs.run_get(actor=request.actor, run_id=finished[-1].id) if finished else None,
    )


@require_POST
def start(request: Request) -> HttpResponse:
    run = runs.run_start(actor=request.actor, data=runs.NewRun())
    return done(request, _("The run has started."), "test_run", run.id)


def detail(request: Request, run_id: UUID) -> HttpResponse:
    run = runs.run_get(actor=request.actor, run_id=run_id)
    return show(request, "run", run=run, error=run.error and in_words("failed", run.error))


def plan(request: Request) -> HttpResponse:
    form = PlanForm(request, runs.plan_get(actor=request.actor).model_dump())
    if form.is_valid():
        with form.showing_refusals():
            typed = form.cleaned_data | {"assistant": form.cleaned_data["assistant"] or None}
            runs.plan_update(actor=request.actor, changes=runs.PlanChanges(**typed))
            return done(request, _("Saved."), "test_runs")
    lead = _("Runs are made in your name, so they reach only what you may read too.")
    return show(request, "form", form=form, title=_("How the test set is run"), lead=lead, cancel="test_runs")
