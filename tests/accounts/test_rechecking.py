"""A request that is under way when its rights end."""

import json
from io import BytesIO

import pytest
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from django.test import RequestFactory
from django.utils import timezone

from accounts import rechecking
from accounts.errors import Unauthenticated
from accounts.models import ApiKey, Membership, Role, User
from knowgate import wsgi
from knowledge.models import Document
from memory.models import Memory, Thread
from tests.web.visitor import Visitor
from tests.world import grant

LOSSES = {
    "key": lambda actor: ApiKey.objects.filter(id=actor.key_id).update(revoked_at=timezone.now()),
    "role": lambda actor: Membership.objects.filter(user=actor.user_id, role__name="hr").delete(),
    "user": lambda actor: User.objects.filter(id=actor.user_id).update(is_active=False),
    "clearance": lambda actor: Role.objects.filter(name="hr").update(clearance=1),
    "capability": lambda actor: Role.objects.filter(name="hr").update(capabilities=[]),
}


@pytest.fixture
def ann(world):
    world.role("hr", "confidential", ["curate"])
    return world.user("ann", "hr")


@pytest.fixture
def pay(world, ann):
    return world.collection("Pay", grants=[grant("write", role="hr")])


@pytest.fixture
def send_slowly():
    """Posts through the server's WSGI application. `meanwhile` runs before the body's last byte arrives."""

    def send(api, path, body, meanwhile, missing=0):
        class Body(BytesIO):
            def read(self, size=-1):
                if self.tell() == len(data) - 1:
                    meanwhile()
                    return super().read(size)
                return super().read(max(min(size, len(data) - 1 - self.tell()), 0))

        data, statuses = json.dumps(body).encode(), []
        request = RequestFactory().post(
            f"/api/v1{path}", data, "application/json", headers={"Authorization": f"Bearer {api.key}"}
        )
        environ = request.environ | {"wsgi.input": Body(data), "CONTENT_LENGTH": str(len(data) + missing)}
        content = b"".join(wsgi.application(environ, lambda status, headers: statuses.append(status)))
        return int(statuses[0][:3]), content.decode()

    def unhooked(*arguments, **options):
        # As Django's test client does, or the test's connection would be closed.
        for signal in (request_started, request_finished):
            signal.disconnect(close_old_connections)
        return send(*arguments, **options)

    yield unhooked
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.mark.parametrize(("loss", "status"), [("key", 401), ("role", 200), ("user", 401), (None, 200)])
def test_rights_are_taken_after_the_last_byte(world, ann, pay, send_slowly, loss, status):
    actor = ann.actor
    world.document(pay, "Bonus", "The bonus is 9,000 euros.")

    got, text = send_slowly(ann, "/search", {"query": "bonus"}, lambda: loss and LOSSES[loss](actor))

    assert (got, "9,000" in text) == (status, loss is None)


def test_a_held_back_request_makes_no_key_and_a_cut_one_does_nothing(ann, send_slowly):
    actor = ann.actor

    assert send_slowly(ann, "/keys", {"name": "spare"}, lambda: None, missing=5)[0] == 400
    assert send_slowly(ann, "/keys", {"name": "spare"}, lambda: LOSSES["key"](actor))[0] == 401
    assert not ApiKey.objects.filter(name="spare").exists()


@pytest.fixture
def lose_at_first_write(monkeypatch):
    """The rights go after the request has taken them, and before it writes."""

    def arrange(actor, loss):
        guard = rechecking.WriteGuard.__call__

        def losing(self, execute, sql, *rest):
            # On PostgreSQL, a key's use is noted in the same database, before any rights are taken.
            if sql.startswith("INSERT") and "accounts_keyuse" not in sql:
                monkeypatch.undo()
                self._current_actor, current = lambda: None, self._current_actor
                LOSSES[loss](actor)
                self._current_actor = current
            return guard(self, execute, sql, *rest)

        monkeypatch.setattr(rechecking.WriteGuard, "__call__", losing)

    return arrange


@pytest.mark.parametrize("loss", LOSSES)
def test_a_write_checks_the_rights_again(ann, pay, lose_at_first_write, loss):
    lose_at_first_write(ann.actor, loss)

    ann.post("/documents", 401 if loss in ("key", "user") else 403, collection=pay, text="Planted.")

    assert not Document.objects.exists()


def test_the_check_holds_for_every_way_in(ann, lose_at_first_write):
    actor, visitor = ann.actor, Visitor(ann)
    call = {"name": "remember", "arguments": {"text": "I sit in room 12."}}
    headers = {"Authorization": f"Bearer {ann.key}", "Accept": "application/json, text/event-stream"}

    lose_at_first_write(actor, "role")
    assert "rights changed" in visitor.post("/keys/new", 400, name="spare")
    lose_at_first_write(actor, "role")
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    assert "rights_changed" in visitor.client.post("/mcp", body, "application/json", headers=headers).text
    lose_at_first_write(actor, "key")
    with transaction.atomic():  # The refusal would otherwise break the test's own transaction.
        ann.post("/threads", 401)

    assert not (ApiKey.objects.filter(name="spare") or Memory.objects.all() or Thread.objects.all())


def test_people_can_give_up_their_own_rights(world):
    boss = world.user("boss", "admin")

    boss.patch(f"/users/{boss.id}", roles=[])
    boss.delete(f"/keys/{boss.actor.key_id}")

    boss.get("/me", 401)


@pytest.mark.transactional
@pytest.mark.parametrize("rolled_back", [False, True])
def test_each_transaction_is_checked_anew(ann, rolled_back):
    actor = ann.actor
    guard, row = rechecking.WriteGuard(lambda: actor), User.objects.filter(id=actor.user_id)
    with guard.applied(), transaction.atomic():
        row.update(display_name="Ann")
        transaction.set_rollback(rolled_back)
    LOSSES["key"](actor)

    with pytest.raises(Unauthenticated), guard.applied(), transaction.atomic():
        row.update(display_name="Late")
