"""What a key may do, and narrowing and rotating it."""

import re
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from accounts.models import ApiKey
from knowgate.adapters.endpoints import endpoint
from knowgate.api.base import operation
from tests.adapters.clients import headers_of
from tests.world import Api, grant

# Everything that an `ask` key may call with anything but GET, and the lists and things that it may read.
ASKS = {
    *("POST /search", "POST /context", "POST /answer", "POST /compress", "POST /feedback"),
    *(f"{method} /threads/*" for method in ("PATCH", "DELETE")),
    *("POST /threads", "POST /threads/*/messages", "POST /threads/*/cut"),
    *(
        "POST /memories",
        "POST /memories/search",
        "DELETE /memories",
        "PATCH /memories/*",
        "DELETE /memories/*",
    ),
}
READS = ("threads", "memories", "documents", "collections", "projects", "assistants", "roles", "me")
READS += ("intents", "budget-profiles")


def test_every_route_is_tried_with_an_ask_key(world, client):
    key, served = world.key("root", scopes=["ask"]), set()
    for path, methods in client.get("/api/v1/openapi.json").json()["paths"].items():
        path = path.removeprefix("/api/v1")
        for method, described in methods.items():
            response = key.send(method, re.sub(r"{\w+}", str(uuid4()), path), {})
            is_refused = response.status_code == 403 and response.json()["code"] == "insufficient_scope"
            assert is_refused == (described["x-scope"] != "ask"), f"{method} {path}"
            if not is_refused:
                served.add(f"{method.upper()} {re.sub(r'{[a-z_]+}', '*', path)}")

    reads = {route for route in served if route.startswith("GET")}
    assert served - reads == ASKS
    assert {route.split("/")[1] for route in reads} == set(READS)
    assert not [route for route in reads if route.endswith(("grants", "export"))]
    assert client.get("/scim/v2/Users", headers=headers_of(key)).status_code == 403


def test_a_route_cannot_be_made_without_a_scope():
    with pytest.raises(TypeError, match="scope"):
        operation("forgotten")
    with pytest.raises(TypeError, match="scope"):
        endpoint(print, get=print)


def test_an_agent_has_only_what_its_scope_and_its_person_both_allow(world):
    world.user("hui")
    world.admin.post("/users", username="bot", kind="agent")
    people = world.collection("People", grants=[grant("manage", user="hui")])
    document = world.document(people, "Pay", "Pay is monthly.")
    draft = world.document(people, "Next", "Pay will be weekly.", draft=True)
    asks, writes, manages = (
        world.key("bot", delegate=True, **scopes).acting_for("hui")
        for scopes in ({}, {"scopes": ["ask", "write"]}, {"scopes": ["manage"]})
    )

    message = asks.post("/answer", query="When is pay?", thread=asks.post("/threads")["id"])["message"]
    asks.post("/feedback", message=message)
    asks.post("/memories", text="I like short answers.")
    asks.get(f"/documents/{draft}", 404)
    asks.patch(f"/documents/{document}", 403, title="Mine")

    writes.patch(f"/documents/{document}", title="Paydays")
    for lowering in ({"sensitivity": "public"}, {"grants": [grant(role="everyone")]}):
        assert writes.patch(f"/documents/{document}", 403, **lowering)["code"] == "insufficient_scope"
    writes.post("/documents", 403, collection=people, text="Open.", sensitivity="public")
    writes.put(f"/collections/{people}/grants", 403, grants=[])
    writes.delete(f"/documents/{document}", 403)

    assert manages.get("/me")["scopes"] == ["ask", "write", "manage"]
    manages.delete(f"/documents/{document}")


def test_narrowing_holds_at_once_reaches_the_keys_made_with_it_and_cannot_be_undone(world):
    notes = world.collection("Notes", "everyone")
    world.collection("Other", "everyone")
    maker = world.user("ann")
    made, path = Api(maker.post("/keys")["key"]), f"/keys/{maker.actor.key_id}"

    world.admin.patch(path, scopes=["write"], collections=["Notes"], tokens_per_day=10)

    for key in (maker, made):
        me = key.get("/me")
        assert (me["scopes"], me["collections"]) == (["ask", "write"], [notes])
        key.post("/keys", 403)
    for wider in ({"scopes": ["manage"]}, {"collections": None}, {"collections": ["Notes", "Other"]}):
        assert world.admin.patch(path, 409, **wider)["code"] == "cannot_widen"
    world.key("ann").patch(path, 403, tokens_per_day=11)
    assert world.admin.patch(path, tokens_per_day=11)["tokens_per_day"] == 11
    changes = [row["detail"]["changes"] for row in world.admin.get("/audit", action="key.update")["results"]]
    assert changes[-1]["scope"] == {"from": "manage", "to": "write"}


def test_a_rotated_key_works_under_both_secrets_until_the_overlap_ends(world):
    old = world.user("ann")
    key_id = old.actor.key_id

    new = Api(world.admin.post(f"/keys/{key_id}/rotate", overlap_minutes=5)["key"])

    assert old.actor.key_id == new.actor.key_id == key_id
    ApiKey.objects.filter(id=key_id).update(previous_until=timezone.now() - timedelta(seconds=1))
    old.get("/me", 401)
    assert world.admin.get("/audit", action="refused.key")["results"][0]["detail"] == {"reason": "rotated"}
    newest = Api(new.post(f"/keys/{key_id}/rotate")["key"])
    world.admin.delete(f"/keys/{key_id}")
    new.get("/me", 401)
    newest.get("/me", 401)


def test_rotating_gains_nothing_that_making_a_key_would_not(world):
    ann = world.user("ann")
    ann.post(f"/keys/{world.key('ann', delegate=True).acting_for('root').actor.key_id}/rotate", 403)

    brief = world.key("root", expires_at=str(timezone.now() + timedelta(hours=1)))
    assert brief.post(f"/keys/{ann.actor.key_id}/rotate")["expires_at"]
    brief.post(f"/keys/{world.admin.actor.key_id}/rotate", 409)


def test_a_key_that_could_never_work_is_refused(world):
    assert "has passed" in world.admin.post("/keys", 400, expires_at="2020-01-01")["detail"]
    world.admin.post("/keys", 400, scopes=[])
    world.admin.post("/keys", 404, assistant="Nobody")


def test_one_person_cannot_use_up_a_shared_key(world):
    world.user("ann", email="ann@example.com")
    world.user("bob")
    key = world.key("root", delegate=True, requests_per_minute=4)

    statuses = [key.acting_for(name).send("get", "/me") for name in ("ann", "ANN", "ann@example.com", "ann")]

    assert [response.status_code for response in statuses] == [200, 200, 429, 429]
    refusal = statuses[-1].json()
    assert (refusal["limit"], "resets_at" in refusal, "Retry-After" in statuses[-1]) == (2, True, True)
    key.acting_for("bob").get("/me")
