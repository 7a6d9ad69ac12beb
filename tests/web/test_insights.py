"""Feedback, the dashboard and the audit log."""

import csv
import io

from knowgate.insights import figures
from knowgate.web.pages import audit
from tests.web.visitor import Visitor
from tests.world import grant


def test_feedback_reaches_admins_only_while_they_may_read_its_sources(world, ann):
    world.role("operators", "restricted", ["admin"])
    otto = world.user("otto", "operators")
    pay = world.collection("Pay", grants=[grant(user="ann")])
    world.document(pay, "Bonus", "The bonus is paid in May.")
    thread = ann.post("/threads")["id"]
    message = ann.post("/answer", thread=thread, query="When is the bonus paid?")["message"]

    Visitor(ann).post("/feedback", message=message, comment="Not May. Call 4111 1111 1111 1111.")

    [report] = world.admin.get("/feedback")["results"]
    assert (report["question"], report["comment"]) == (
        "When is the bonus paid?",
        "Not May. Call [BANK_CARD].",
    )
    assert [document["title"] for document in report["documents"]] == ["Bonus"]
    assert [(r["withheld"], r["comment"]) for r in otto.get("/feedback")["results"]] == [(True, None)]
    ann.get("/feedback", expect=403)
    otto.post("/feedback", expect=404, message=message)
    otto.post("/feedback", expect=404, query="bonus", documents=[report["documents"][0]["id"]])
    otto.patch(f"/feedback/{report['id']}", resolved=True)
    assert world.admin.get("/feedback", resolved=False)["results"] == []


def test_the_dashboard_counts_its_own_tenants_use(world, admin, ann, handbook, new_world):
    world.document(handbook, "Leave", "Annual leave is ten days.", review_date="2020-01-01")
    world.document(handbook, "Waiting", "Text.", settle=False)
    for query in ("annual leave", "dental cover", "Dental cover"):
        ann.search(query)
    admin.submit("/admin/playground", 200, query="a trial of nothing", user="ann")
    new_world().admin.search("another tenant")
    actor = world.admin.actor

    usage = figures.usage(actor=actor, days=7)

    assert ([day.queries for day in usage.days], usage.found_nothing, usage.people) == ([0] * 6 + [3], 2, 1)
    assert 0 < usage.days[-1].median_ms <= usage.days[-1].p95_ms
    assert [(q.text.lower(), q.times) for q in figures.missed_questions(actor=actor, days=7)] == [
        ("dental cover", 2)
    ]
    assert figures.documents_by_status(actor=actor) == {"queued": 1, "processing": 0, "ready": 1, "failed": 0}
    assert "Documents due for review" in admin.read("/admin")
    assert ">Leave<" in admin.read("/attention")


def test_the_export_holds_every_matching_row_and_no_formula(admin, ann, monkeypatch):
    monkeypatch.setattr(audit, "_EXPORT_BATCH", 2)
    formulas = ["=1+1", "@SUM(A1)", "+1", "-1+1", "＝1+1"]
    for query in (*formulas, 'a;"b",\n年假'):
        ann.search(query)

    exported = admin.read("/admin/audit.csv", user="ann", action="search")

    assert exported.startswith("\ufeff")
    queries = [row["query"] for row in csv.DictReader(io.StringIO(exported))]
    assert queries[::-1] == [*(f"'{formula}" for formula in formulas), 'a;"b",\n年假']


def test_an_auditor_pages_through_the_log_without_hidden_titles(world, monkeypatch):
    monkeypatch.setattr(audit, "PAGE_SIZE", 1)
    world.role("auditors", capabilities=["audit"])
    auditor = Visitor(world.user("aud", "auditors"))
    document = world.document(world.collection("Private"), "Canary", "Merger terms.")
    world.admin.search("merger")

    first = auditor.client.get("/admin/audit", {"document": document})
    last = first.context["last"]
    second = auditor.read("/admin/audit", document=document, before_at=last.at.isoformat(), before_id=last.id)

    assert "“merger”" in first.text
    assert "document.create" in second
    assert "Canary" not in first.text + second
