"""No key, writer or delegate can widen its own access."""

import pytest
from django.utils import timezone

from accounts.models import ApiKey
from tests.world import Api, grant


@pytest.mark.parametrize("limit", [{"read_only": True}, {"max_sensitivity": "internal"}, {"collections": []}])
def test_a_narrowed_admin_key_administers_nothing_and_makes_no_keys(world, limit):
    narrowed = world.key("root", **limit)

    narrowed.post("/keys", expect=403, user="root")
    narrowed.post("/users", expect=403, username="new")
    narrowed.post("/roles", expect=403, name="new")
    narrowed.patch(f"/users/{narrowed.id}", expect=403, password="a long new password")
    assert narrowed.get("/keys")["results"] == []


def test_a_key_cannot_relabel_or_move_what_its_limits_hide(world):
    inside, outside = world.collection("Inside"), world.collection("Outside")
    secret = world.document(inside, "Secret", "text", sensitivity="restricted")
    elsewhere = world.document(outside, "Elsewhere", "text")
    narrowed = world.key("root", max_sensitivity="internal", collections=[inside])

    narrowed.patch(f"/documents/{secret}", expect=404, sensitivity="public")
    narrowed.patch(f"/documents/{elsewhere}", expect=404, collection=inside)
    narrowed.post("/collections", expect=403, name="Third")
    assert narrowed.search("text") == []


def test_a_read_only_key_changes_nothing(world):
    collection = world.collection("Notes")
    document = world.document(collection, "Note", "text")
    key = world.key("root", read_only=True)

    key.post("/documents", expect=403, collection=collection, text="more")
    key.patch(f"/documents/{document}", expect=403, title="New")
    key.put(f"/documents/{document}/grants", expect=403, grants=[])
    key.delete(f"/documents/{document}", expect=403)
    assert key.titles("text") == ["Note"]


def test_a_person_makes_keys_only_for_themselves_and_never_longer_lived(world):
    world.user("ana")
    ana = world.key("ana", expires_at="2999-01-01T00:00:00Z")

    assert ana.post("/keys", expect=403, user="root") == ana.post("/keys", expect=403, user="nobody")
    ana.post("/keys", expect=403, user="ana", delegate=True)
    assert ana.post("/keys", user="ana")["expires_at"] == "2999-01-01T00:00:00Z"
    ana.patch(f"/users/{ana.id}", expect=403, roles=["admin"])


def test_a_writer_cannot_lower_share_move_or_delete(world):
    world.role("editors", "confidential")
    team = world.collection("Team", grants=[grant("write", role="editors")], sensitivity="confidential")
    wall = world.collection("Wall", grants=[grant("write", role="everyone")])
    path = f"/documents/{world.document(team, 'Plan', 'text', external_id='plan')}"
    writer = world.user("wes", "editors")

    for widening in (
        {"sensitivity": "public"},
        {"grants": [grant("manage", user="wes")]},
        {"inherit_access": False},
    ):
        writer.patch(path, expect=403, **widening)
        writer.post("/documents", expect=403, collection=team, external_id="plan", text="v2", **widening)
    writer.post("/documents", expect=403, collection=team, text="new", sensitivity="public")
    writer.post("/documents", expect=403, collection=team, text="new", grants=[grant(role="everyone")])
    writer.patch(path, expect=403, collection=wall)
    writer.put(f"{path}/grants", expect=403, grants=[grant("manage", user="wes")])
    writer.put(f"/collections/{team}/grants", expect=403, grants=[grant("manage", user="wes")])
    writer.patch(path, expect=403, pinned_for=["everyone"])
    writer.delete(path, expect=403)
    assert writer.get(path)["version"] == 1

    assert writer.patch(path, sensitivity="restricted")["sensitivity"] == "restricted"


def test_a_writer_cannot_overwrite_or_supersede_a_hidden_document(world):
    wall = world.collection("Wall", grants=[grant("write", role="everyone")])
    hidden = world.document(wall, "Hidden", "text", external_id="taken", inherit_access=False)
    writer = world.user("wes")

    writer.post("/documents", expect=409, collection=wall, external_id="taken", text="mine")
    writer.post("/documents", expect=404, collection=wall, supersedes=hidden, text="mine")
    assert world.admin.get(f"/documents/{hidden}/text")["text"] == "text"


def test_a_delegate_has_the_persons_grants_and_none_of_their_capabilities(world):
    collection = world.collection("Payroll")
    world.document(collection, "Card", "Pay to card 4111 1111 1111 1111.")
    world.user("bot", kind="agent")
    for_admin = world.key("bot", delegate=True, scopes=["manage"]).acting_for("root")

    assert for_admin.search("card")[0]["text"] == "Pay to card [BANK_CARD]."
    for_admin.post("/keys", expect=403, user="bot")
    for_admin.post("/users", expect=403, username="new")
    for_admin.get("/audit", expect=403)
    for_admin.post(f"/collections/{collection}/grants", expect=403, user="bot")


def test_a_delegate_acts_only_for_active_people_within_its_roles(new_world):
    world, other = new_world(), new_world()
    sales = world.role("sales")
    seller, _ = world.user("林薇", "sales", email="Wei@example.com"), world.user("ben")
    gone = world.user("gone", "sales")
    world.admin.patch(f"/users/{gone.id}", is_active=False)
    world.user("bot", "sales", kind="agent")
    delegate = world.key("bot", delegate=True, delegate_roles=["sales"])

    for name in ("林薇", "wei@EXAMPLE.com", seller.id):
        assert delegate.acting_for(name).get("/me")["username"] == "林薇"
    refusals = [
        delegate.acting_for(name).get("/me", expect=403)
        for name in ("ben", "gone", "bot", "nobody", other.admin.id)
    ]
    assert all(refusal == refusals[0] for refusal in refusals)
    assert delegate.get("/me", expect=403)["code"] == "delegation_required"
    seller.acting_for("ben").get("/me", expect=403)

    world.admin.delete(f"/roles/{sales['id']}")
    delegate.acting_for("ben").get("/me", expect=403)


def test_revoked_expired_and_unknown_keys_fail_alike(world):
    made = world.admin.post("/keys", user="root")
    world.admin.delete(f"/keys/{made['id']}")
    expired = world.key("root")
    ApiKey.objects.filter(id=expired.actor.key_id).update(expires_at=timezone.now())
    keys = [Api(made["key"]), expired, Api("kg_unknown")]

    assert len({key.get("/me", expect=401)["detail"] for key in keys}) == 1


def test_an_admin_sees_titles_and_needs_a_grant_to_read(world):
    world.role("curators", capabilities=["curate"])
    owner = world.user("cora", "curators")
    collection = owner.post("/collections", name="Private")["id"]
    path = (
        "/documents/"
        + owner.post("/documents", collection=collection, title="Diary", text="dear", metadata={"a": 1})["id"]
    )
    world.settle()

    [listed] = world.admin.get("/documents")["results"]
    assert (listed["title"], listed["permission"], listed["metadata"]) == ("Diary", None, {})
    assert world.admin.search("dear") == []
    world.admin.get(f"{path}/text", expect=404)
    world.admin.patch(path, expect=403, text="changed")

    world.admin.post(f"{path}/grants", user="root")
    assert world.admin.get(f"{path}/text")["text"] == "dear"
    assert [row["user"] for row in world.admin.get("/audit", action="document.grants")["results"]] == ["root"]


def test_the_last_admin_cannot_be_removed(world):
    path = f"/users/{world.admin.id}"
    for change in ({"roles": []}, {"is_active": False}, {"kind": "agent"}):
        assert world.admin.patch(path, expect=409, **change)["code"] == "last_admin"

    world.user("second", "admin")
    assert world.admin.patch(path, roles=[])["roles"] == ["everyone"]
