from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from jobs import queue, registry
from jobs.models import Job
from jobs.worker import run_next

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def own_handlers():
    before = dict(registry.HANDLERS)
    registry.HANDLERS.clear()
    yield
    registry.HANDLERS.clear()
    registry.HANDLERS.update(before)


def run_rounds(rounds):
    for _ in range(rounds):
        Job.objects.update(run_at=timezone.now())
        run_next()


def test_a_job_belongs_to_its_transaction():
    with transaction.atomic():
        queue.enqueue("work")
        transaction.set_rollback(True)

    assert not Job.objects.exists()


def test_one_bad_job_in_a_batch_is_given_up_alone():
    done, given_up = [], []

    @registry.batch_handler("work", batch_size=10, max_attempts=3, on_give_up=given_up.append)
    def work(payloads):
        if {"n": 1} in payloads:
            raise ValueError("secret words")
        done.extend(payloads)

    queue.enqueue_many("work", ({"n": n} for n in range(3)))
    run_rounds(10)

    assert (done, given_up) == ([{"n": 0}, {"n": 2}], [{"n": 1}])
    assert list(Job.objects.values_list("state", "attempts", "error")) == [("failed", 3, "ValueError")]


def test_an_outage_uses_up_no_attempts():
    @registry.handler("work", max_attempts=1)
    def work(payload):
        raise registry.RetryLater("down")

    queue.enqueue("work")
    run_rounds(3)

    assert list(Job.objects.values_list("state", "attempts")) == [("queued", 0)]


def test_a_dead_workers_job_runs_again_after_its_lease():
    done = []
    registry.handler("work")(done.append)
    queue.enqueue("work", {"n": 1})
    assert queue.claim()
    queue.tick()
    assert not run_next()

    Job.objects.update(leased_until=timezone.now() - timedelta(seconds=1))
    queue.tick()

    assert run_next()
    assert done == [{"n": 1}]


def test_a_lane_runs_one_job_at_a_time_and_queues_one_more():
    registry.handler("work")(print)
    queue.enqueue("work", lane="a")
    [running] = queue.claim()
    for _ in range(3):
        queue.enqueue("work", lane="a")

    assert (Job.objects.count(), queue.claim()) == (2, [])
    queue.finish(running.lease)
    assert len(queue.claim()) == 1


def test_a_periodic_job_is_scheduled_once():
    registry.periodic("sweep", every=timedelta(hours=1))(print)

    queue.tick()
    queue.tick()

    assert Job.objects.get().run_at > timezone.now() + timedelta(minutes=59)
