"""The scope keeps hidden documents from costing recall, and the gate keeps a stale index from leaking."""

import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest
from guardian.shortcuts import get_perms

from accounts.models import User
from knowledge.access.scope import scope_for
from knowledge.models import Collection, KnowledgeBase
from tests.world import grant


@pytest.mark.parametrize("legs", [["bm25"], ["dense"], None])
def test_better_hidden_matches_displace_nothing(world, legs):
    mine, hidden = world.collection("Mine", "everyone"), world.collection("Hidden")
    world.admin.post(
        "/documents/bulk", documents=[{"collection": hidden, "title": "budget", "text": "budget"}] * 120
    )
    world.document(mine, "Offsite", "A draft budget for the offsite in spring, with travel and meals.")

    assert world.user("ana").titles("budget", top_k=1, legs=legs) == ["Offsite"]


REVOCATIONS = {
    "collection grant": lambda w, ids: w.admin.put(f"/collections/{ids['collection']}/grants", grants=[]),
    "membership": lambda w, ids: w.admin.patch(f"/users/{ids['user']}", roles=[]),
    "clearance": lambda w, ids: w.admin.patch(f"/roles/{ids['role']}", clearance="internal"),
    "role": lambda w, ids: w.admin.delete(f"/roles/{ids['role']}"),
    "label": lambda w, ids: w.admin.patch(f"/documents/{ids['document']}", sensitivity="restricted"),
    "inheritance": lambda w, ids: w.admin.patch(f"/documents/{ids['document']}", inherit_access=False),
    "move": lambda w, ids: w.admin.patch(f"/documents/{ids['document']}", collection=w.collection("Vault")),
    "deletion": lambda w, ids: w.admin.delete(f"/documents/{ids['document']}"),
}


@pytest.mark.parametrize("revoke", REVOCATIONS.values(), ids=REVOCATIONS)
def test_a_revocation_holds_on_the_next_request_with_the_worker_stopped(world, revoke):
    role = world.role("finance", "confidential")["id"]
    collection = world.collection("Finance", "finance", sensitivity="confidential")
    document = world.document(collection, "Forecast", "Revenue doubles next year.")
    ana = world.user("ana", "finance")
    assert ana.titles("revenue") == ["Forecast"]

    revoke(world, {"role": role, "collection": collection, "document": document, "user": ana.id})

    assert ana.search("revenue Forecast") == []
    assert "doubles" not in str(ana.post("/context", query="revenue Forecast"))
    assert ana.get(f"/documents/{document}", expect=404) == ana.get(f"/documents/{uuid4()}", expect=404)


def test_a_new_grant_holds_on_the_next_request_with_the_worker_stopped(world):
    document = world.document(world.collection("Finance"), "Forecast", "Revenue doubles next year.")
    ana = world.user("ana")
    assert ana.search("revenue") == []

    world.admin.put(f"/documents/{document}/grants", grants=[grant(user="ana")])

    assert ana.titles("revenue", legs=["bm25"]) == ana.titles("revenue", legs=["dense"]) == ["Forecast"]


def test_the_gate_holds_when_the_scope_is_wrong(world, monkeypatch):
    world.document(world.collection("Open", "everyone"), "Menu", "Soup for lunch. See Merger Plan.")
    world.document(world.collection("Closed"), "Merger Plan", "We buy them over lunch.")
    ana = world.user("ana")
    everything = scope_for(world.admin.actor, KnowledgeBase.of(world.tenant.id))
    monkeypatch.setattr("knowledge.retrieval.search.scope_for", lambda *_: replace(everything))

    assert ana.titles("Merger Plan lunch") == ["Menu"]


def test_no_graph_path_runs_through_a_hidden_document(world):
    shared, hidden = world.collection("Shared", "everyone"), world.collection("Hidden")
    start = world.document(shared, "Alder Report", "It continues in Birch Memo.")
    world.document(hidden, "Birch Memo", "All is explained by Cedar Notes.")
    world.document(shared, "Cedar Notes", "Nothing in common.")
    ana = world.user("ana")

    assert world.admin.titles("Birch Memo", legs=["graph"]) == ["Birch Memo", "Cedar Notes"]
    assert ana.titles("Birch Memo", legs=["graph"]) == []
    assert ana.titles("Alder Report", legs=["graph"]) == ["Alder Report"]
    assert [row["title"] for row in world.admin.get(f"/documents/{start}/graph")["results"]] == ["Birch Memo"]
    assert ana.get(f"/documents/{start}/graph")["results"] == []


def test_a_cached_scope_ends_when_a_validity_date_comes(world):
    collection = world.collection("Rules")
    ending, starting = world.document(collection, "Old", "rule"), world.document(collection, "New", "rule")
    moment = datetime.now(UTC) + timedelta(hours=1)
    world.admin.patch(f"/documents/{ending}", valid_until=moment.isoformat())
    world.admin.patch(f"/documents/{starting}", valid_from=moment.isoformat())
    assert world.admin.titles("rule") == ["Old"]

    moment = datetime.now(UTC) + timedelta(seconds=1)
    world.admin.patch(f"/documents/{ending}", valid_until=moment.isoformat())
    world.admin.patch(f"/documents/{starting}", valid_from=moment.isoformat())
    world.admin.search("rule")
    time.sleep(1.05)

    assert world.admin.titles("rule") == ["New"]


def test_a_masked_value_cannot_be_read_or_probed(world):
    number = "11010519491231002X"
    collection = world.collection("People", "everyone")
    document = world.document(
        collection, f"File {number}", f"身份证号：{number}。订单号 20260301123456。", metadata={"id": number}
    )
    ana = world.user("ana")

    outputs = [ana.search("身份证号"), ana.get("/documents"), ana.get(f"/documents/{document}/text")]
    assert number not in str(outputs)
    assert outputs[0][0]["text"] == "身份证号：[ID_NUMBER]。订单号 20260301123456。"
    assert ana.search(number, legs=["bm25"]) == ana.search("file", filters={"metadata": {"id": number}}) == []
    assert ana.get("/documents", title=number[:8])["results"] == []
    assert ana.get(f"/documents/{document}/file", expect=403)["code"] == "masked"
    assert number in world.admin.search("身份证号")[0]["text"]
    assert number not in str(world.admin.get("/audit"))


def test_contacts_are_masked_from_the_moment_that_a_collection_asks(world):
    collection = world.collection("Directory", "everyone")
    world.document(collection, "Desk", "Write to zebedee@example.com for help.")
    ana = world.user("ana")
    assert ana.titles("zebedee", legs=["bm25"]) == ["Desk"]

    world.admin.patch(f"/collections/{collection}", mask_contacts=True)

    assert ana.search("help")[0]["text"] == "Write to [EMAIL] for help."
    world.settle()
    assert ana.search("zebedee", legs=["bm25"]) == []


def test_projects_filter_and_give_no_access(world):
    inside, hidden, outside = (
        world.collection("In", "everyone"),
        world.collection("Hid"),
        world.collection("Out", "everyone"),
    )
    for collection, title in ((inside, "In"), (hidden, "Hid"), (outside, "Out")):
        world.document(collection, title, "schedule")
    project = world.admin.post(
        "/projects", name="Apollo", collections=[inside, hidden], grants=[grant(role="everyone")]
    )["id"]
    world.admin.post(f"/projects/{project}/entries", kind="progress", text="On time.")
    world.admin.post(
        f"/projects/{project}/entries", kind="decision", text="Cut staff.", sensitivity="confidential"
    )
    ana = world.user("ana")

    assert ana.titles("schedule", filters={"project": project}) == ["In"]
    assert ana.get(f"/projects/{project}")["collections"] == [inside]
    assert [entry["text"] for entry in ana.get(f"/projects/{project}/entries")["results"]] == ["On time."]
    ana.post(f"/projects/{project}/entries", expect=403, kind="progress", text="Mine.")


def test_grants_are_guardian_permissions_and_warn_when_useless(world):
    world.role("interns", "public")
    world.user("ana", "interns")

    created = world.admin.post(
        "/collections", name="Board", sensitivity="restricted", grants=[grant(role="interns")]
    )

    assert "interns is cleared for public" in created["warnings"][0]
    ana = User.objects.get(tenant=world.tenant, username="ana")
    assert get_perms(ana, Collection.objects.get(id=created["id"])) == ["read_collection"]


def test_the_audit_says_who_was_served_what_through_which_key(world):
    document = world.document(world.collection("Open", "everyone"), "Menu", "Soup for lunch.")
    world.user("ana"), world.user("bot", kind="agent")
    delegate = world.key("bot", delegate=True).acting_for("ana")

    delegate.search("soup")

    [row] = world.admin.get("/audit", user="ana", document=document)["results"]
    assert (row["action"], row["via"], row["query"], row["key"]) == (
        "search",
        "bot",
        "soup",
        str(delegate.actor.key_id),
    )


def test_a_broad_reader_gets_their_best_when_hidden_matches_lead(world):
    mine, hidden = world.collection("Mine", "everyone"), world.collection("Hidden")
    crowd = [{"collection": hidden, "text": "budget"}] * 90 + [{"collection": mine, "text": "lunch"}] * 200
    world.admin.post("/documents/bulk", documents=crowd)
    world.document(mine, "Offsite", "A draft budget for the offsite in spring, with travel and meals.")

    assert world.user("ana").titles("budget", legs=["bm25"]) == ["Offsite"]
