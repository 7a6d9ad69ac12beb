"""Usage, quotas and feedback."""

import csv
from datetime import date, timedelta

from django.utils import timezone

from accounts.models import UsageDay
from tests.agents.conftest import LEAVE, VPN


def test_an_assistants_quota_stops_its_models_until_the_next_day(company):
    ann = company.ann
    company.admin.patch(f"/assistants/{company.ids['HR']}", tokens_per_day=1000)
    ann.post("/answer", query=LEAVE, assistant="HR", thread=ann.post("/threads")["id"])

    refusal = company.hui.post("/answer", 429, query=LEAVE, assistant="HR", stream=True)

    assert (refusal["code"], refusal["limit"]) == ("quota_exceeded", 1000)
    assert date.fromisoformat(refusal["resets_at"][:10]) == timezone.localdate() + timedelta(days=1)
    company.world.settle()
    assert company.local.requests == []  # Not even for the thread's title.
    ann.post("/context", query=LEAVE, assistant="HR")
    ann.post("/answer", query=VPN, assistant="IT")
    UsageDay.objects.update(day=timezone.localdate() - timedelta(days=1))
    ann.post("/answer", query=LEAVE, assistant="HR")
    today = str(timezone.localdate())
    assert [row["requests"] for row in company.admin.get("/usage")["results"]] == [2, 1]
    assert [row["name"] for row in company.admin.get("/usage", since=today, until=today)["results"]] == [
        today
    ]


def test_usage_outlasts_its_subject_and_reaches_spreadsheets_and_metrics(company, client, settings):
    admin, key = company.admin, company.world.key("ann", name="=HYPERLINK(1)")
    key.post("/answer", query=VPN, assistant="IT")
    admin.patch(f"/assistants/{company.ids['IT']}", name="Desk")
    key.post("/answer", query=VPN, assistant="Desk")
    admin.delete(f"/assistants/{company.ids['IT']}")

    assert {name: row["cost"] for name, row in company.usage("assistant").items()} == {"Desk": 0.00416}
    text = admin.send("get", "/usage/export", {"by": "key"}).content.decode("utf-8-sig")
    [row] = csv.DictReader(text.splitlines())
    assert (row["name"], row["prompt_tokens"]) == ("'=HYPERLINK(1)", "2000")
    settings.METRICS_TOKEN = "token"
    metrics = client.get("/metrics", headers={"Authorization": "Bearer token"}).content.decode()
    assert (
        f'knowgate_llm_tokens_total{{by="llm",id="{company.ids["cloud"]}",name="cloud",side="prompt"}} 2000'
        in metrics
    )
    assert "HYPERLINK" not in metrics
    company.hui.get("/usage", 403)


def test_praise_is_counted_for_its_assistant_and_waits_for_nobody(company):
    ann, admin = company.ann, company.admin
    message = ann.post("/answer", query=LEAVE, assistant="HR", thread=ann.post("/threads")["id"])["message"]

    assert ann.post("/feedback", message=message, helpful=True)["assistant"] == "HR"
    ann.post("/feedback", query=VPN, assistant="IT")

    counts = {name: (row["helpful"], row["unhelpful"]) for name, row in company.usage("assistant").items()}
    assert counts == {"HR": (1, 0), "IT": (0, 1)}
    assert [each["question"] for each in admin.get("/feedback", resolved=False)["results"]] == [VPN]
    assert [each["question"] for each in admin.get("/feedback", helpful=True)["results"]] == [LEAVE]
