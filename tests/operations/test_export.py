import json

import pytest

from tests.operations.commands import command


@pytest.fixture
def ana(world):
    world.role("deals")
    ana = world.user("ana", "deals", email="ana@example.com")
    world.document(world.collection("Deals", "deals"), "Plan", "The merger partner is Canary Ltd.")
    ana.post("/answer", query="Who is the merger partner?", thread=ana.post("/threads")["id"])
    ana.post("/memories", text="我喝绿茶。")
    world.admin.post("/memories", text="The admin takes coffee.")
    return ana


def test_a_person_gets_their_own_data_and_no_secret(world, ana):
    world.user("bot", kind="agent")
    world.key("bot", delegate=True).acting_for("ana").search("asked through an agent")
    world.admin.post("/search/evaluation", user="ana", questions=[{"query": "coffee", "relevant": {"x": 1}}])

    ana.post("/feedback", query="Lunch?", comment="Out of date.")

    data = ana.get("/me/export")

    assert [row["comment"] for row in data["feedback"]] == ["Out of date."]
    assert data["profile"]["email"] == "ana@example.com"
    assert "Canary" in data["threads"][0]["messages"][1]["content"]
    assert [memory["text"] for memory in data["memories"]] == ["我喝绿茶。"]
    assert "asked through an agent" in [event["query"] for event in data["activity"]]
    assert not any(word in json.dumps(data) for word in ("coffee", "password", "digest", ana.key))
    assert world.admin.get("/audit", action="user.export")["results"][0]["user"] == "ana"


@pytest.mark.parametrize("change", [{"roles": []}, {"is_active": False}])
def test_an_export_gives_back_nothing_that_was_revoked(world, ana, change):
    world.admin.patch(f"/users/{ana.id}", **change)

    exported = command("export", "ana")

    assert "Who is the merger partner?" in exported and "我喝绿茶。" in exported
    assert "Canary" not in exported


def test_no_agent_or_narrowed_key_can_export(world, ana):
    world.user("bot", kind="agent")

    world.key("bot", delegate=True).acting_for("ana").get("/me/export", expect=403)
    world.key("ana", max_sensitivity="public").get("/me/export", expect=403)
