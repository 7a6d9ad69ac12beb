"""What each release wrote opens in this one, as a home and as a backup. See `stored/__main__.py`."""

import json
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.engines.installation import Http, Installation, eventually

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("stored/*/names.json"))


def test_there_is_a_sample():
    assert RELEASES


def assert_still_governed(admin, names):
    def me(key):
        return admin.as_key(key).client.get("/me", headers={"X-On-Behalf-Of": "ben"})

    assert (me(names["agent"]).json()["scopes"], me(names["agent"]).json()["assistant"]) == (["ask"], "Desk")
    assert me(names["replaced"]).status_code == 401
    assert admin.get("/llms")["results"][0]["has_key"]
    usage = {
        row["name"]: (row["requests"], row["helpful"]) for row in admin.get("/usage", by="key")["results"]
    }
    assert usage["Agent"] == (1, 1)
    assert [result["user"] for result in admin.get(f"/test-runs/{names['run']}")["results"]] == ["ben"]


@pytest.mark.slow
@pytest.mark.parametrize("kept_as", ["home", "backup"])
@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)
def test_stored_data_opens_and_keeps_its_rules(tmp_path, release, kept_as):
    names = json.loads((release / "names.json").read_text())
    with Installation(tmp_path) as installation:
        if kept_as == "backup":
            assert "serves only admins" in installation.run("restore", str(release / "backup.zip")).stdout
            installation.run("search", "leave", "--as", "ben", succeeds=False)
            installation.run("open")
        else:
            with ZipFile(release / "home.zip") as archive:
                archive.extractall(tmp_path)
        admin = installation.serve(names["admin"])
        ana, ben = (Http(admin.port, names[name]) for name in ("ana", "ben"))

        assert "25 days" in ben.search("annual leave", legs=["bm25"])[0]["text"]
        assert ben.titles("住宿", legs=["bm25"]) == ["差旅制度"]
        assert ben.titles("Leave Policy", legs=["graph"]) == ["Leave Policy", "差旅制度"]
        assert ben.client.get(f"/documents/{names['travel']}/file").content.decode().startswith("出差")
        assert "[BANK_CARD]" in ana.search("revenue", legs=["dense"])[0]["text"]
        assert "Forecast" not in ben.titles("revenue")
        assert eventually(lambda: ben.titles("cycles", legs=["bm25"])) == ["Parking"]
        assert "doubles" in ana.get(f"/threads/{names['thread']}/messages")["results"][1]["content"]
        assert ana.post("/memories/search", query="revenue doubles")["results"]
        if "agent" in names:
            assert_still_governed(admin, names)

        admin.call("PUT", f"/collections/{names['books']}/grants", json={"grants": []})

        assert ana.get(f"/threads/{names['thread']}/messages")["results"][1]["withheld"]
        assert ana.get("/memories")["results"] == []
        assert admin.get("/audit/chain")["chains"][0]["sealed_rows"] > 0
        installation.run("verify")


@pytest.mark.slow
def test_what_the_first_release_left_open_is_closed(tmp_path):
    """`stored/leaking.py` made it, and saw that release show these texts to Ben."""
    sample = Path(__file__).parent / "stored" / "0.1.0" / "leaking"
    names = json.loads((sample / "names.json").read_text())
    with Installation(tmp_path) as installation, ZipFile(sample / "home.zip") as archive:
        archive.extractall(tmp_path)
        admin = installation.serve(names["admin"])
        ana, ben, made, bot = (admin.as_key(names[name]) for name in ("ana", "ben", "made", "bot"))

        def shown_to(api):
            paths = ["/memories", f"/documents/{names['lowered']}/text?version=1"]
            paths += [f"/documents/{names['widened']}/text", f"/threads/{names['thread']}/messages"]
            return [api.client.get(path).text for path in paths] + [str(api.search("Otterton bonuses"))]

        closed = ["Canary", "Canary", "Otterton", "Canary", "doubled"]
        assert [word in text for word, text in zip(closed, shown_to(ana), strict=True)] == [True] * 5
        assert not any(word in text for word in closed for text in shown_to(ben))
        context = str(ben.post("/context", query="Hello"))
        assert "buys nothing" in context and "Canary" not in context
        assert admin.get(f"/documents/{names['lowered']}")["pin_outdated"]
        assert ben.client.get(f"/documents/{names['notes']}/file").status_code == 403

        eventually(lambda: "reset to [CREDENTIAL]" in str(ben.get("/memories")))
        assert "reset to [CREDENTIAL]" in ben.search("router", legs=["bm25"])[0]["text"]
        assert "410-20-3300" in eventually(lambda: ben.search("ledger", legs=["bm25"]))[0]["text"]
        eventually(lambda: not ben.search("pQ2vLm9", legs=["bm25"]))

        assert bot.client.get("/me", headers={"X-On-Behalf-Of": "ben"}).json()["scopes"][-1] == "manage"
        assert made.get("/me")["username"] == "ben"
        admin.call("DELETE", f"/keys/{names['maker_id']}")
        assert made.client.get("/me").status_code == 401
        installation.run("verify", "--quick")
