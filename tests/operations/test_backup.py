import json
import threading
from contextlib import ExitStack
from itertools import count
from zipfile import ZipFile

import pytest
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db import connection

from knowgate.operations.backup import sqlite
from knowledge.models import Version
from tests.engines.installation import Installation, empty_servers, eventually
from tests.operations.commands import command, run_periodic

on_sqlite = pytest.mark.skipif(connection.vendor != "sqlite", reason="restores into a home")


@pytest.mark.parametrize(
    "servers",
    [pytest.param(False, marks=pytest.mark.exhaustive), pytest.param(True, marks=pytest.mark.services)],
)
def test_a_backup_under_load_restores_to_the_same_answers(tmp_path, servers):
    with ExitStack() as stack:

        def installation(name):
            (tmp_path / name).mkdir()
            settings = stack.enter_context(empty_servers()) if servers else {}
            settings = {
                key: value for key, value in settings.items() if "BROKER" not in key and "NEO4J" not in key
            }
            return stack.enter_context(Installation(tmp_path / name, settings))

        live, spare = installation("live"), installation("spare")
        admin = live.serve(key := live.init())
        ana, shelf = admin.user("ana"), admin.collection("Shelf")
        hidden = admin.post(
            "/documents", collection=admin.collection("Vault", "admin"), title="Plan", text="Soup merger."
        )
        menu = admin.post("/documents", collection=shelf, title="菜单", text="Soup for lunch.\t午餐喝汤。\\N")
        admin.wait_until_ready(hidden, menu)
        thread = ana.post("/threads")["id"]
        ana.post("/answer", query="What soup is for lunch?", thread=thread)
        ana.post("/memories", text="I like soup.")
        leaver = admin.user("lee")
        doomed = admin.post("/documents", collection=shelf, title="Doomed", text="Soup recall.")
        live.run("shell", "-c", "from knowgate.operations.chain import seal_all; seal_all()")
        acknowledged, stop = {}, threading.Event()

        def upload():
            for number in count():
                content = f"Upload {number}.".encode()
                created = admin.call(
                    "POST", "/documents", data={"collection": shelf}, files={"file": ("f.txt", content)}
                )
                acknowledged[created["id"]] = content
                if stop.wait(0.2):
                    return

        writer = threading.Thread(target=upload)
        writer.start()
        eventually(lambda: acknowledged)
        before = dict(acknowledged)
        live.run("backup", str(tmp_path / "all.zip"))
        stop.set()
        writer.join()
        admin.call("PATCH", f"/users/{leaver.get('/me')['id']}", json={"is_active": False})
        admin.call("DELETE", f"/documents/{doomed['id']}")

        spare.run("restore", str(tmp_path / "all.zip"), "--journal", str(live.home / "journal.jsonl"))

        restored = spare.serve(key)
        assert type(ana)(restored.port, leaver.key).client.get("/me").status_code == 401
        assert restored.client.get(f"/documents/{doomed['id']}").status_code == 404
        assert "journal covers it" in spare.run("restore", str(tmp_path / "all.zip"), "--check").stdout
        ana_again = type(ana)(restored.port, ana.key)
        assert len(acknowledged) > len(before) > 0
        for document, content in before.items():
            restored.wait_until_ready({"id": document})
            assert restored.client.get(f"/documents/{document}/file").content == content
        assert ana_again.titles("soup", legs=["bm25"]) == ["菜单"]
        for path in (f"/threads/{thread}/messages", "/memories", f"/documents/{menu['id']}/text"):
            assert ana_again.get(path) == ana.get(path)
        restored.wait_until_ready(restored.post("/documents", collection=shelf, title="After", text="Stew."))
        assert ana_again.titles("stew", legs=["bm25"]) == ["After"]
        assert " 0 rows sealed" not in spare.run("verify").stdout
        assert "overwrites nothing" in spare.run("restore", str(tmp_path / "all.zip"), succeeds=False).stderr


@on_sqlite
@pytest.mark.slow
@pytest.mark.transactional
def test_a_document_that_is_deleted_during_a_backup_stays_deleted(world, tmp_path, monkeypatch):
    shelf = world.collection("Shelf")
    doomed, _ = (
        world.admin.upload(f"{name}.txt", b"Soup.", collection=shelf)["id"] for name in ("Doomed", "Kept")
    )
    world.settle()
    run_periodic("operations.seal_audit")
    dump = sqlite.dump

    def dump_then_delete(archive):
        originals = dump(archive)
        world.admin.delete(f"/documents/{doomed}")
        world.settle()
        return originals

    monkeypatch.setattr(sqlite, "dump", dump_then_delete)
    command("backup", str(tmp_path / "backups"))
    [backup] = (tmp_path / "backups").iterdir()
    assert backup.stat().st_mode & 0o077 == 0
    spare = Installation(tmp_path)

    spare.run("restore", str(backup))

    found = json.loads(spare.run("search", "soup", "--as", "root", "--json").stdout)["results"]
    assert [result["document"]["title"] for result in found] == ["Kept"]
    spare.run("verify", "--quick")


@on_sqlite
@pytest.mark.transactional
def test_what_cannot_be_backed_up_or_restored_is_said(world, tmp_path):
    world.admin.upload("a.txt", b"Soup for lunch.", collection=world.collection("Shelf"))
    good, bad = tmp_path / "good.zip", tmp_path / "bad.zip"
    command("backup", str(good))
    assert "is whole" in command("restore", str(good), "--check")
    whole = good.read_bytes()

    def refusal(*arguments):
        with pytest.raises(CommandError) as refused:
            command(*map(str, arguments))
        return str(refused.value)

    assert "exists already" in refusal("backup", good)
    assert "overwrites nothing" in refusal("restore", good)
    assert "No such file" in refusal("restore", bad)
    for content in (whole[:-100], whole.replace(b"Soup for lunch.", b"Soap for lunch."), b"text"):
        bad.write_bytes(content)
        assert "damaged" in refusal("restore", bad)
    with ZipFile(good) as source, ZipFile(bad, "w") as newer:
        manifest = json.loads(source.read("manifest.json"))
        newer.writestr("manifest.json", json.dumps(manifest | {"migrations": [["knowledge", "9999_future"]]}))
    assert "newer release" in refusal("restore", bad)
    default_storage.delete(Version.objects.get().file)
    assert "originals are lost" in refusal("backup", tmp_path / "lacking.zip")
    assert {path.name for path in tmp_path.iterdir()} == {"good.zip", "bad.zip", "lacking.zip.incomplete"}
