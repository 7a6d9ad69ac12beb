from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from accounts.models import ChangeEvent, QueryText, ReadEvent
from knowgate.operations import chain as chain_module
from knowgate.operations.chain import Chain
from tests.operations.commands import problems, run_periodic


def seal():
    run_periodic("operations.seal_audit")


@pytest.fixture(params=["changes", "reads"])
def chain(request, world):
    """Three seals."""
    for number in range(3):
        world.role(f"role{number}")
        world.admin.search(f"question {number}")
        seal()
    return Chain(world.tenant.id, request.param)


def forge_with_another_key(chain, settings):
    genuine, settings.SECRET_KEY = settings.SECRET_KEY, "a guess"
    chain.events.filter(seal__gte=2).update(seal=None, user_id=uuid4())
    chain.seals.filter(number__gte=2).delete()
    chain.seal()
    settings.SECRET_KEY = genuine


def cut(chain, **numbers):
    chain.events.filter(**{f"seal__{test}": n for test, n in numbers.items()}).delete()
    chain.seals.filter(**{f"number__{test}": n for test, n in numbers.items()}).delete()


TAMPERING = {
    "another user": lambda chain, _: chain.events.filter(seal=2).update(user_id=uuid4()),
    "another time": lambda chain, _: chain.events.filter(seal=2).update(at=timezone.now()),
    "other documents": lambda chain, _: chain.events.filter(seal=1).update(documents=["x"]),
    "row removed": lambda chain, _: chain.events.filter(seal=2).delete(),
    "row unsealed": lambda chain, _: chain.events.filter(seal=3).update(seal=None),
    "row slipped in": lambda chain, _: chain.events.create(tenant_id=chain.tenant_id, seal=2),
    "row under no seal": lambda chain, _: chain.events.create(tenant_id=chain.tenant_id, seal=99),
    "middle cut out": lambda chain, _: cut(chain, exact=2),
    "start cut off": lambda chain, _: cut(chain, lte=1),
    "false expiry": lambda chain, _: (
        chain.events.filter(seal=1).delete(),
        chain.seals.filter(number=1).update(expiry="0" * 64),
    ),
    "sealed anew": forge_with_another_key,
}


@pytest.mark.parametrize("tamper", TAMPERING.values(), ids=TAMPERING)
def test_tampering_shows(world, chain, settings, tamper):
    assert world.admin.get("/audit/chain")["intact"]

    tamper(chain, settings)

    report = world.admin.get("/audit/chain")
    assert not report["intact"]
    assert [state["log"] for state in report["chains"] if state["problems"]] == [chain.log]


def test_a_cut_end_shows_against_an_anchor_from_the_log(world, chain, caplog):
    world.role("late"), world.admin.search("late")
    seal()
    lines = [record.fields for record in caplog.records if record.message == "audit sealed"]
    anchor = [line["anchor"] for line in lines if line["log"] == chain.log][-1]
    assert problems(world, "--quick", "--anchor", anchor) == {}

    cut(chain, gte=4)

    assert list(problems(world, "--quick", "--anchor", anchor)) == ["anchors"]
    assert not world.admin.get("/audit/chain", anchor=anchor)["intact"]


def test_a_backlog_and_a_row_that_commits_late_are_sealed(world, monkeypatch):
    monkeypatch.setattr(chain_module, "ROWS_PER_SEAL", 2)
    ReadEvent.objects.bulk_create(ReadEvent(tenant_id=world.tenant.id) for _ in range(45))
    seal()
    ReadEvent.objects.create(tenant_id=world.tenant.id, at=timezone.now() - timedelta(hours=1))
    seal()

    state = Chain(world.tenant.id, "reads").check()
    assert (state.sealed_rows, state.unsealed_rows, state.problems) == (46, 0, [])


def test_a_chain_outlives_a_change_of_the_secret_key(world, chain, settings):
    old, settings.SECRET_KEY = settings.SECRET_KEY, "the next key"
    assert "KNOWGATE_OLD_SECRET_KEYS" in problems(world, "--quick")["audit chain"]

    settings.OLD_SECRET_KEYS = [old]
    world.role("after")
    seal()

    assert problems(world, "--quick") == {}


def test_retention_removes_old_rows_and_leaves_the_chain_whole(new_world, monkeypatch):
    world, keeps_all = new_world(), new_world()
    world.admin.search("long ago"), keeps_all.admin.search("long ago")
    world.admin.patch("/retention", audit_days=30)
    seal()
    later = timezone.now() + timedelta(days=31)
    monkeypatch.setattr(timezone, "now", lambda: later)
    world.role("recent")
    seal()

    run_periodic("operations.retention")

    assert [row["action"] for row in world.admin.get("/audit")["results"]] == ["role.create"]
    assert list(QueryText.objects.values_list("tenant_id", flat=True)) == [keeps_all.tenant.id]
    assert keeps_all.admin.get("/audit", action="search")["results"]
    assert world.admin.get("/audit/chain")["intact"]
    ChangeEvent.objects.filter(tenant_id=world.tenant.id).delete()
    assert not world.admin.get("/audit/chain")["intact"]


def test_a_backdated_seal_gets_nothing_removed(world, chain):
    world.admin.patch("/retention", audit_days=30)
    chain.seals.update(at=timezone.now() - timedelta(days=99))
    rows = chain.events.count()

    run_periodic("operations.retention")

    assert chain.events.count() == rows


def test_only_auditors_check_the_chain(world):
    world.user("ana").get("/audit/chain", expect=403)
