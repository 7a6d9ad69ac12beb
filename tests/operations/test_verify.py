"""Each kind of damage is found, and what SQL can make again is mended."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import CommandError
from django.db.models import Q
from django.utils import timezone

from accounts.models import ChangeEvent, ReadEvent, Tenant
from jobs.models import Job
from knowgate.operations.verify.history_probe import check_history
from knowgate.operations.verify.originals import check_originals
from knowledge.index.contents import indexed_documents
from knowledge.index.engines import graph_store, keyword_index
from knowledge.models import Document, KnowledgeBase, Passage, PassageVector, Version, VersionText
from knowledge.models.visibility import DocumentQuerySet
from memory.derived.drawing import Origin
from memory.models import Memory, MemorySource, Message, SourceSpan
from tests.operations.commands import command, problems, verify_report
from tests.world import grant

pytestmark = pytest.mark.slow

embedded_only = pytest.mark.skipif(bool(settings.ELASTICSEARCH), reason="damages Tantivy's files")


@pytest.fixture
def menu(world):
    shelf = world.collection("Shelf", "everyone")
    world.document(shelf, "Kitchen Rules", "Wash your hands.")
    created = world.document(shelf, "Menu", "Soup for lunch. See Kitchen Rules.")
    return Document.objects.get(uuid=created)


def misindex(engine, document, **changes):
    [entry] = indexed_documents([document], KnowledgeBase.of(document.tenant_id).vector_space)
    engine.replace(document.tenant_id, [replace(entry, **changes)])


def lose_the_job(document):
    Document.objects.filter(id=document.id).update(unindexed_changes=1)


def garble_the_index(document):
    Path(settings.INDEX_DIR, str(document.tenant_id), "meta.json").write_text("{")


def cut_the_segments_short(document):
    for path in Path(settings.INDEX_DIR, str(document.tenant_id)).glob("*.idx"):
        path.write_bytes(path.read_bytes()[:10])
    keyword_index()._snapshots.clear()


DAMAGE = {
    "keywords lost": ("keyword index", lambda d: keyword_index().drop(d.tenant_id)),
    "keywords under another access": ("keyword index", lambda d: misindex(keyword_index(), d, access_set=0)),
    "keywords of no document": ("keyword index", lambda d: misindex(keyword_index(), d, id=10**9)),
    "graph lost": ("graph", lambda d: graph_store().drop(d.tenant_id)),
    "graph under another access": ("graph", lambda d: misindex(graph_store(), d, access_set=0)),
    "vectors lost": ("records", lambda d: PassageVector.objects.filter(passage__document=d).delete()),
    "passages lost": ("records", lambda d: Passage.objects.filter(document=d).delete()),
    "label changed in SQL": ("records", lambda d: Document.objects.filter(id=d.id).update(sensitivity=0)),
    "serving version retired": ("versions", lambda d: d.versions.update(retired_at=timezone.now())),
    "serving version unset": (
        "versions",
        lambda d: Document.objects.filter(id=d.id).update(serving_version=None),
    ),
    "job lost": ("records", lose_the_job),
    "index garbled": pytest.param("keyword index", garble_the_index, marks=embedded_only),
    "index cut short": pytest.param("keyword index", cut_the_segments_short, marks=embedded_only),
}


@pytest.mark.parametrize(("check", "damage"), DAMAGE.values(), ids=DAMAGE)
def test_damage_is_found_and_mended(world, menu, check, damage):
    damage(menu)
    assert check in problems(world, "--quick")
    with pytest.raises(CommandError, match="--repair"):
        command("verify", "--quick")

    assert "Mended" in command("verify", "--quick", "--repair")

    assert problems(world, "--quick") == {}
    for leg in ("bm25", "dense"):
        assert world.admin.titles("soup lunch", legs=[leg])[0] == "Menu"
    assert world.admin.titles("Menu", legs=["graph"]) == ["Menu", "Kitchen Rules"]


def test_work_that_is_waiting_is_no_fault(world, menu):
    world.admin.patch(f"/documents/{menu.uuid}", sensitivity="restricted", text="Stew.")
    world.document("Shelf", "New", "Not built yet.", settle=False)
    assert problems(world, "--quick") == {}

    Job.objects.all().delete()

    assert "no job" in problems(world, "--quick")["records"]
    assert problems(world, "--quick", "--repair") == {}
    assert world.admin.titles("stew built", legs=["bm25"]) in (["Menu", "New"], ["New", "Menu"])


def test_altered_and_missing_originals_are_named_and_old_strays_removed(world, menu, monkeypatch):
    altered, missing = (world.admin.upload("a.txt", b"Text.", collection="Shelf")["id"] for _ in range(2))
    names = {str(v.document.uuid): v.file for v in Version.objects.exclude(file="")}
    for name in names.values():
        default_storage.delete(name)
    default_storage.save(names[altered], ContentFile(b"Toxt."))
    VersionText.objects.filter(version=menu.serving_version).update(text="Something else.")
    stray = default_storage.save(f"{world.tenant.id}/ab/x", ContentFile(b"x"))

    [problem] = check_originals(world.tenant.id).problems

    assert (set(map(str, problem.documents)), problem.repair) == ({altered, missing, str(menu.uuid)}, None)
    monkeypatch.setattr("knowgate.operations.verify.originals.STRAY_AFTER", timedelta(seconds=-5))
    check_originals(world.tenant.id).problems[1].repair()
    assert (default_storage.exists(stray), default_storage.exists(names[altered])) == (False, True)


def test_the_probes_pass_and_leave_no_trace(world, menu):
    world.role("interns", "public")
    traces = (Tenant, Document, ChangeEvent, ReadEvent, Job)
    before = [model.objects.count() for model in traces]

    report = verify_report(world)

    assert [check for check in report["checks"] if check["problems"]] == []
    assert report["checks"][-1]["summary"] == "3 roles, 12 markers"
    assert [model.objects.count() for model in traces] == before


def test_the_probes_catch_a_rule_that_ignores_clearance(world, monkeypatch):
    rule = DocumentQuerySet._cleared_and_granted
    monkeypatch.setattr(
        DocumentQuerySet,
        "_cleared_and_granted",
        lambda rows, actor, need: rule(rows, replace(actor, clearance=3), need),
    )

    found = problems(world)["role probes"]

    assert "everyone gets a document through the dense leg that it may not read" in found
    assert "admin gets" not in found


@pytest.mark.parametrize("waiting", [False, True], ids=["replaced", "waiting"])
def test_a_version_that_has_lost_its_protection_is_found_and_closed(world, waiting):
    ann, path = world.user("ann"), f"/documents/{world.document(world.collection('Vault'), 'Plan', 'Sell.')}"
    dated = {"valid_from": "2999-01-01"} if waiting else {}
    world.admin.patch(path, text="Grow.", grants=[grant("write", user="ann")], **dated)
    world.settle()
    assert problems(world, "--quick") == {}
    Version.objects.update(readership=None, last_readership=None)
    Document.objects.update(readership=None)
    assert ann.get(f"{path}/text", version=1)["text"] == "Sell."

    assert "record of its readers" in problems(world, "--quick")["versions"]
    assert problems(world, "--quick", "--repair") == {}

    ann.get(f"{path}/text", 404, version=1)
    assert world.admin.get(f"{path}/text", version=1)["text"] == "Sell."


def test_a_dated_version_without_its_job_and_a_deletion_that_was_cut_short_are_mended(world, menu):
    world.admin.patch(f"/documents/{menu.uuid}", text="Stew.", valid_from="2999-01-01")
    world.settle()
    Job.objects.all().delete()
    Document.objects.exclude(id=menu.id).update(deleted_at=timezone.now())

    found = problems(world, "--quick")["versions"]

    assert "no job to start it: 1" in found and "still have text: 1" in found
    assert problems(world, "--quick", "--repair") == {}
    assert set(Version.objects.values_list("document", flat=True)) == {menu.id}
    assert Job.objects.filter(run_at__year=2999).exists()


@pytest.fixture
def thread(world, menu):
    """With an answer from the menu, and a memory of it."""
    thread = world.admin.post("/threads")["id"]
    world.admin.post("/answer", query="Soup for lunch?", thread=thread, min_relevance=0)
    world.admin.post("/memories", text="There is soup.", thread=thread)
    return thread


def test_text_that_outlives_its_deleted_source_is_found_and_erased(world, menu, thread):
    world.admin.delete(f"/documents/{menu.uuid}")
    assert problems(world, "--quick") == {}
    Job.objects.filter(kind="derived_text.erase").delete()
    assert "still stored: 1" in problems(world, "--quick")["derived text"]
    Memory.objects.all().delete()
    assert "still stored: 1" in problems(world, "--quick")["derived text"]

    assert problems(world, "--quick", "--repair") == {}

    assert not Message.objects.filter(derived=True, content__contains="Soup").exists()


def test_text_whose_source_cannot_be_traced_is_withheld_and_reported(world, thread):
    SourceSpan.objects.all().delete()
    MemorySource.objects.update(version=7)

    assert f"withheld: {1 + MemorySource.objects.count()}." in problems(world, "--quick")["derived text"]
    assert world.admin.get(f"/threads/{thread}/messages")["results"][1]["withheld"]
    assert world.admin.get("/memories")["results"] == []


@pytest.mark.parametrize(
    ("rule", "broken", "fault"),
    [
        (
            "knowledge.models.visibility._within",
            lambda *_: Q(),
            "came later, while new text waits, gets text",
        ),
        (
            "memory.longterm.memories.origin_of",
            lambda *_, **__: Origin(),
            "revoked, gets text through a memory",
        ),
    ],
    ids=["versions", "memories"],
)
def test_the_history_probe_catches_a_broken_rule(world, monkeypatch, rule, broken, fault):
    monkeypatch.setattr(rule, broken)

    assert any(fault in problem.detail for problem in check_history().problems)
