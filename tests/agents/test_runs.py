"""Runs of the test set."""

from datetime import timedelta

from django.db.models import F

from knowgate.insights.models import CuratedQuestion, QuestionRun
from knowgate.insights.running import nightly_runs_queue
from tests.agents.conftest import BONUS, LEAVE
from tests.context.fake_llm import Step


def with_questions(company):
    for question, document in ((LEAVE, "leave"), (BONUS, "bonus")):
        company.admin.post("/test-questions", question=question, document=company.ids[document])
    company.world.settle()


def run(company, **options):
    started = company.admin.post("/test-runs", **options)
    company.world.settle()
    return company.admin.get(f"/test-runs/{started['id']}")


def test_a_run_keeps_its_settings_and_names_what_got_worse(company):
    admin = company.admin
    admin.post("/test-runs", 409)
    with_questions(company)
    admin.patch("/test-runs/plan", users=["ann", "hui"], assistant="HR")
    admin.patch(f"/assistants/{company.ids['HR']}", tokens_per_day=1)

    first = run(company)

    asked = {(result["user"], result["question"], result["llm"]) for result in first["results"]}
    assert asked == {("ann", LEAVE, "cloud"), ("hui", LEAVE, "cloud"), ("hui", BONUS, "local")}
    assert (first["figures"]["answer"], first["got_worse"], first["settings"]["template"]) == (
        100,
        0,
        "default@0",
    )
    assert list(company.usage("assistant")) == ["(test runs)"]
    assert [
        (row["user"], row["llms"])
        for row in admin.get("/audit/readers", document=company.ids["bonus"])["results"]
    ] == [("root", [])]

    admin.patch(f"/llms/{company.ids['local']}", model="local-2")
    company.local.default = Step("I cannot say.")
    second = run(company)

    worse = second["results"][0]
    assert (second["got_worse"], worse["question"], worse["worse"][0]) == (1, BONUS, "answer")
    kept = [each["settings"]["llms"][1]["model"] for each in admin.get("/test-runs")["results"]]
    assert kept == ["local-1", "local-2"]

    other_admin = company.world.user("boss", "admin")
    assert {result["question"] for result in other_admin.get(f"/test-runs/{second['id']}")["results"]} == {
        LEAVE
    }
    company.hui.get("/test-runs", 403)


def test_it_runs_once_a_night_unless_that_is_turned_off(company):
    with_questions(company)

    def nights_run(days_later):
        for model in (CuratedQuestion, QuestionRun):
            model.objects.update(created_at=F("created_at") - timedelta(days=days_later))
        nightly_runs_queue()
        company.world.settle()
        return [(each["nightly"], each["status"]) for each in company.admin.get("/test-runs")["results"]]

    assert nights_run(1) == nights_run(0) == [(True, "done")]
    assert len(nights_run(1)) == 2
    company.admin.patch("/test-runs/plan", nightly=False)
    assert len(nights_run(1)) == 2


def test_a_run_fails_with_its_cause_when_no_model_answers(company):
    with_questions(company)
    company.cloud.default = company.local.default = Step(status=500)

    failed = run(company, assistant="HR")

    assert (failed["status"], failed["error"]) == ("failed", "Not scored, because llm did not answer.")
