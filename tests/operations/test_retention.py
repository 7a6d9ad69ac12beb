from datetime import timedelta

from django.utils import timezone

from accounts.models import IdempotencyRecord, QueryText
from jobs.models import Job
from memory.models import Message, Thread
from tests.operations.commands import run_periodic


def days_ago(days):
    return timezone.now() - timedelta(days=days)


def test_a_thread_goes_when_it_has_been_idle_for_the_period(new_world):
    world, keeps_all = new_world(), new_world()
    idle, resumed = (world.admin.post("/threads")["id"] for _ in range(2))
    elsewhere = keeps_all.admin.post("/threads")["id"]
    world.admin.post(f"/threads/{idle}/messages", messages=[{"role": "user", "content": "Old."}])
    world.admin.post("/memories", text="I take tea.", thread=idle)
    Thread.objects.update(updated_at=days_ago(8))
    world.admin.post(f"/threads/{resumed}/messages", messages=[{"role": "user", "content": "Back."}])
    world.admin.patch("/retention", thread_days=7)

    run_periodic("operations.retention")

    assert {str(thread.id) for thread in Thread.objects.all()} == {resumed, elsewhere}
    assert [message.content for message in Message.objects.all()] == ["Back."]
    assert len(world.admin.get("/memories")["results"]) == 1
    assert world.admin.get("/audit", action="retention.apply")["results"][0]["detail"] == {"threads": 1}


def test_a_query_can_go_before_its_audit_row(world):
    world.admin.search("old")
    QueryText.objects.update(at=days_ago(3))
    world.admin.search("new")
    world.admin.patch("/retention", query_days=2)

    run_periodic("operations.retention")

    assert [row["query"] for row in world.admin.get("/audit", action="search")["results"]] == ["new", None]


def test_admins_set_the_periods_and_that_is_audited(world):
    assert world.admin.get("/retention") == {"thread_days": None, "query_days": None, "audit_days": None}
    world.admin.patch("/retention", thread_days=90, audit_days=365)

    kept = world.admin.patch("/retention", thread_days=None)

    assert kept == {"thread_days": None, "query_days": None, "audit_days": 365}
    assert len(world.admin.get("/audit", action="retention.update")["results"]) == 2
    assert "30" in world.admin.patch("/retention", expect=400, audit_days=1)["detail"]
    world.role("auditors", capabilities=["audit"])
    auditor = world.user("ana", "auditors")
    assert auditor.get("/retention") == kept
    auditor.patch("/retention", expect=403, audit_days=30)


def test_idempotency_keys_and_abandoned_jobs_are_kept_for_a_week(world):
    for name, age in (("old", 8), ("new", 6)):
        world.admin.post("/roles", name=name, headers={"Idempotency-Key": name})
        IdempotencyRecord.objects.filter(created_at__gt=days_ago(1)).update(created_at=days_ago(age))
        Job.objects.create(kind=name, state=Job.State.FAILED, run_at=days_ago(age))
    Job.objects.create(kind="waiting", run_at=days_ago(8))

    run_periodic("operations.retention")

    assert IdempotencyRecord.objects.count() == 1
    assert {job.kind for job in Job.objects.all()} == {"new", "waiting"}
