"""Writes this release's sample of stored data: `python -m tests.operations.stored`.

Run it for each release, and never edit or remove an earlier release's sample.
"""

import json
import os
import shutil
import sys
import tomllib
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]


def fill():
    """Returns the keys and ids that the test needs."""
    from knowgate.operations.chain import seal_all
    from tests.world import World, grant

    world = World()
    world.role("finance", "confidential")
    ana, ben = world.user("ana", "finance"), world.user("ben")
    shelf = world.collection("Handbook", "everyone")
    books = world.collection("Books", grants=[grant(role="finance")], sensitivity="confidential")
    world.document(shelf, "Leave Policy", "Staff get 20 days of annual leave.", external_id="leave")
    world.document(
        shelf, "Leave Policy", "Staff get 25 days of annual leave. See 《差旅制度》.", external_id="leave"
    )
    travel = world.admin.upload(
        "差旅制度.txt", "出差住宿每晚不超过五百元。".encode(), collection=shelf, title="差旅制度"
    )["id"]
    world.document(books, "Forecast", "Revenue doubles next year. Pay to card 4111 1111 1111 1111.")
    world.admin.delete(f"/documents/{world.document(shelf, 'Gone', 'Nothing of it stays.')}")
    thread = ana.post("/threads")["id"]
    ana.post("/answer", query="Revenue doubles next year?", thread=thread)
    ana.post("/memories", text="Revenue doubles next year.", thread=thread)
    governed = govern(world, shelf, travel)
    world.settle()
    seal_all()
    world.document(shelf, "Parking", "Cycles go at the back.", settle=False)
    return {
        "admin": world.admin.key,
        "ana": ana.key,
        "ben": ben.key,
        "books": books,
        "travel": travel,
        "thread": thread,
        **governed,
    }


def govern(world, shelf, travel):
    """An agent with an assistant, a model's secret, a rotated key, usage, a test run and a scheduled version."""
    admin = world.admin
    admin.post("/users", username="bot", kind="agent")
    admin.post("/llms", name="spare", url="https://llm.invalid/v1", model="small", key="a stored secret")
    admin.post("/assistants", name="Desk", collections=[shelf], llms=[], instructions="Be brief.")
    key = admin.post("/keys", user="bot", name="Agent", delegate=True, assistant="Desk", tokens_per_day=1000)
    agent = admin.post(f"/keys/{key['id']}/rotate", overlap_minutes=0)["key"]
    world.settle()
    for_ben = type(admin)(agent, "ben")
    for_ben.post("/answer", query="How many days of annual leave?")
    for_ben.post("/feedback", query="How many days of annual leave?", helpful=True)
    admin.post("/test-questions", question="住宿标准是多少？", document=travel)
    admin.patch(f"/documents/{travel}", text="出差住宿每晚不超过八百元。", valid_from="2999-01-01")
    admin.patch("/test-runs/plan", nightly=False, users=["ben"])
    world.settle()
    return {"agent": agent, "replaced": key["key"], "run": admin.post("/test-runs")["id"]}


def generate(home, target):
    import django

    for name in [name for name in os.environ if name.startswith("KNOWGATE_")]:
        del os.environ[name]
    os.environ.update(
        KNOWGATE_HOME=str(home), KNOWGATE_LOG_LEVEL="warning", DJANGO_SETTINGS_MODULE="tests.engines.settings"
    )
    sys.path.append(str(ROOT / "platform"))
    django.setup()
    from django.conf import settings
    from django.db import connections

    from knowgate.operations.backup.saving import backup_save
    from knowgate.operations.migrating import migrate_if_needed

    settings.ALLOWED_HOSTS.append("testserver")
    settings.OUTBOUND_HOSTS = ["llm.invalid"]
    migrate_if_needed()
    names = fill()
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    (target / "names.json").write_text(json.dumps(names, indent=2) + "\n")
    backup_save(target / "backup.zip")
    connections.close_all()
    with ZipFile(target / "home.zip", "w", ZIP_DEFLATED) as archive:
        for path in sorted(home.rglob("*")):
            if path.is_file() and path.suffix not in (".lock", ".log"):
                archive.write(path, path.relative_to(home))


if __name__ == "__main__":
    folder = HERE / tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    with TemporaryDirectory() as scratch:
        generate(Path(scratch), folder)
    print(f"Wrote {folder}")
