"""Who read what, who was refused, and what a change changed."""

from uuid import uuid4

from accounts import refusals
from accounts.models import ReadEvent
from knowgate.operations.chain import seal_all
from tests.agents.conftest import LEAVE
from tests.world import Api, grant


def rows(admin, **filters):
    return admin.get("/audit", **filters)["results"]


def test_a_row_says_which_version_was_served_and_how(company):
    admin, world, leave = company.admin, company.world, company.ids["leave"]
    conduct = world.document("Handbook", "Conduct", "Be polite.", type="policy")
    admin.patch(f"/documents/{conduct}", pinned_for=["everyone"])
    company.ann.search(LEAVE, filters={"documents": [leave]})
    admin.patch(f"/documents/{leave}", text="Staff get 30 days of annual leave.")
    world.settle()
    company.cloud.says("Thirty [2].")

    agent = world.key("bot", delegate=True).acting_for("ann")
    agent.post("/answer", query=LEAVE, assistant="HR")
    agent.get(f"/documents/{leave}/text")

    opened, answered, searched = rows(admin, user="ann", document=leave)
    hows = [
        {(s["document"], s["version"], s["how"]) for s in row["served"]}
        for row in (searched, answered, opened)
    ]
    assert hows == [
        {(leave, 1, "offered")},
        {(leave, 2, "cited"), (conduct, 1, "pinned")},
        {(leave, 2, "opened")},
    ]
    assert (answered["assistant"], answered["llm"]) == ("HR", "cloud")

    admin.delete(f"/documents/{leave}")
    [ann] = admin.get("/audit/readers", document=leave)["results"]
    assert [ann[name] for name in ("user", "offered", "cited", "opened")] == ["ann", 2, 1, 1]
    assert (ann["versions"], ann["agents"]) == ([1, 2], ["bot"])
    assert admin.get("/audit/readers", document=leave, until="2020-01-01")["results"] == []
    company.hui.get("/audit/readers", 403, document=leave)

    seal_all()
    assert admin.get("/audit/chain")["intact"]
    ReadEvent.objects.filter(id=answered["id"]).update(detail=answered["detail"] | {"llm": "local"})
    assert not admin.get("/audit/chain")["intact"]


def test_refusals_are_recorded_and_hidden_looks_like_missing(world):
    hidden, missing = world.document(world.collection("Vault"), "Plan", "Secret."), str(uuid4())
    ann, gone = world.user("ann"), world.key("ann")
    world.admin.delete(f"/keys/{gone.actor.key_id}")

    gone.get("/me", 401)
    world.key("root", delegate=True, delegate_roles=["admin"]).acting_for("ann").get("/me", 403)
    for document in (hidden, missing):
        ann.get(f"/documents/{document}/text", 404)
    world.key("ann", scopes=["ask"]).delete(f"/documents/{hidden}", 403)
    Api("kg_unknown").get("/me", 401)

    refused = rows(world.admin, action="refused")[::-1]
    assert [(row["action"], row["user"], row["target"]) for row in refused] == [
        ("refused.key", "ann", None),
        ("refused.delegation", "root", ann.id),
        ("refused.read", "ann", hidden),
        ("refused.read", "ann", missing),
        ("refused.change", "ann", hidden),
    ]
    assert refused[2]["detail"] == refused[3]["detail"]
    assert len(rows(world.admin, action="refused", document=hidden)) == 2
    assert world.admin.get("/audit/readers", document=hidden)["results"] == []


def test_a_flood_of_refusals_is_cut_off_and_hides_nobody_elses(world, monkeypatch):
    monkeypatch.setattr(refusals, "PER_CALLER", 3)
    monkeypatch.setattr(refusals, "PER_TENANT", 4)
    monkeypatch.setattr(refusals, "time", lambda: 0)
    for caller in (world.user("ann"), world.key("ann"), world.user("bob"), world.user("cy")):
        for _ in range(5):
            caller.get(f"/documents/{uuid4()}", 404)

    kept = [(row["user"], "last_this_hour" in row["detail"]) for row in rows(world.admin, action="refused")]
    assert kept[::-1] == [("ann", False), ("ann", False), ("ann", True), ("bob", True)]


def test_a_change_records_what_it_changed(world):
    admin, role = world.admin, world.role("deals")["id"]
    ann = world.user("ann", "deals").id
    vault = world.collection("Vault", "deals")
    plan = world.document(vault, "Plan", "Secret.", grants=[grant("write", role="deals")])
    admin.patch(f"/roles/{role}", name="mergers", clearance="restricted")
    admin.patch(f"/documents/{plan}", sensitivity="restricted", valid_until="2099-01-01")
    admin.patch(f"/collections/{vault}", sensitivity="confidential")
    admin.delete(f"/roles/{role}")
    admin.patch(f"/users/{ann}", roles=["admin"], is_active=False)

    def detail(action):
        return rows(admin, action=action)[0]["detail"]

    assert detail("role.update")["changes"]["name"] == {"from": "deals", "to": "mergers"}
    assert detail("document.update")["changes"].keys() == {"sensitivity", "valid_until"}
    assert detail("collection.update")["changes"] == {
        "sensitivity": {"from": "internal", "to": "confidential"}
    }
    deleted = detail("role.delete")
    assert (deleted["name"], deleted["clearance"], deleted["members"]) == ("mergers", "restricted", [ann])
    assert deleted["grants"] == {"read_collection": [vault], "write_document": [plan]}
    user = detail("user.update")
    assert (user["changes"], len(user["roles_added"])) == ({"is_active": {"from": True, "to": False}}, 1)
