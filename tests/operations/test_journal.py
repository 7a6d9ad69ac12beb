"""A backup is stood in for by a savepoint here. `test_backup.py` restores real ones."""

from contextlib import contextmanager
from uuid import uuid4

import pytest
from django.core.management import CommandError
from django.db import transaction
from django.utils import timezone

from accounts import holds
from accounts.models import JournalNote, RestoreHold, Tenant, User
from knowgate.operations.doctor.installation import journal as journal_findings
from knowgate.operations.erasure import tenant_erase
from knowgate.operations.journal.lines import since
from knowgate.operations.journal.replaying import Replay
from knowgate.operations.journal.writing import journal_catch_up, journal_mark, journal_write
from knowledge.models import Document
from tests.operations.commands import command
from tests.web.visitor import Visitor
from tests.world import Api, grant


@pytest.fixture(autouse=True)
def journal(settings, tmp_path):
    settings.JOURNAL = tmp_path / "journal.jsonl"
    return settings.JOURNAL


@pytest.fixture
def then_restored(journal):
    @contextmanager
    def changes():
        journal_write()
        journal_mark(backup := uuid4())
        with transaction.atomic():
            yield
            journal_write()
            transaction.set_rollback(True)
        stretch = since(journal, backup, timezone.now())
        assert not stretch.flaw
        Replay().run(stretch.changes)

    return changes


def readable(api):
    return {document["title"] for document in api.get("/documents")["results"]}


def test_revoked_keys_leavers_and_lost_rights_stay_lost(world, then_restored, journal):
    admin, role = world.admin, world.role("hr", "restricted", ["curate", "audit"])["id"]
    ana, ben, cy, di = (world.user(name, "hr") for name in ("ana", "ben", "cy", "di"))
    parent = admin.post("/keys", user="di")
    child = Api(Api(parent["key"]).post("/keys")["key"])
    ids = {api: api.id for api in (ana, ben, cy, di)}
    admin.patch(f"/users/{di.id}", password="an old leaked phrase")

    with then_restored():
        admin.delete(f"/keys/{parent['id']}")
        admin.patch(f"/users/{ids[ana]}", is_active=False)
        admin.delete(f"/users/{ids[ben]}")
        admin.patch(f"/users/{ids[cy]}", roles=[])
        admin.patch(f"/roles/{role}", clearance="confidential", capabilities=["audit", "unmask"])
        admin.patch(f"/users/{ids[di]}", is_active=False, roles=[], password="a quite new phrase")
        journal_write()
        admin.patch(f"/users/{ids[di]}", is_active=True, roles=["hr"])

    for api in (Api(parent["key"]), child, ana, ben):
        api.get("/me", expect=401)
    admin.get(f"/users/{ids[ben]}", expect=404)
    assert cy.actor.role_names == ("everyone",)
    assert (di.actor.clearance.name, di.actor.capabilities) == ("CONFIDENTIAL", {"audit"})
    assert not User.objects.get(id=ids[di]).has_usable_password()
    assert not any(word in journal.read_text() for word in ("ana", "md5", parent["key"][3:]))


def test_ended_sessions_and_narrowed_domains_stay_so(world, then_restored):
    provider = {"name": "Staff", "issuer": "https://id.invalid", "client_id": "knowgate"}
    world.admin.put("/identity-provider", **provider)
    ana = world.user("ana")
    session, address = Visitor(ana), f"/users/{ana.id}"

    with then_restored():
        world.admin.put("/identity-provider", **provider, allowed_domains=["example.com"])
        world.admin.patch(address, is_active=False)
        world.admin.patch(address, is_active=True)

    session.read("/account", 302)
    assert world.admin.get("/identity-provider")["allowed_domains"] == ["example.com"]


def test_documents_stay_erased_and_closed_and_nothing_is_opened(world, then_restored, journal):
    admin, ana = world.admin, world.user("ana")
    shelf, vault = world.collection("Shelf", "everyone"), world.collection("Vault")
    desk = world.collection("Desk", grants=[grant("write", user="ana")])
    side, wall = world.collection("Side", "everyone"), world.collection("Wall", "everyone")
    places = dict.fromkeys(["erased", "raised", "own", "moved", "moved far", "archived", "kept"], shelf)
    places |= {"secret": vault, "rewritten": vault, "desk": desk, "side": side, "wall": wall}
    path = {
        name: f"/documents/{world.document(at, name, 'Soup.', settle=False)}" for name, at in places.items()
    }
    path["shared"] = f"/documents/{world.document(vault, 'shared', 'Soup.', grants=[grant(user='ana')])}"
    memory = ana.post("/memories", text="Soup is good.", sources=[path["erased"].rpartition("/")[2]])["id"]
    thread = ana.post("/threads")["id"]

    with then_restored():
        admin.delete(path["erased"])
        admin.patch(path["raised"], sensitivity="restricted")
        journal_write()
        admin.patch(path["raised"], sensitivity="public", text="Harmless.")
        admin.patch(path["own"], inherit_access=False)
        admin.patch(path["moved"], collection=vault)
        admin.patch(path["moved far"], collection=world.collection("Newer vault"))
        admin.patch(path["archived"], archived=True)
        admin.patch(path["secret"], grants=[grant(role="everyone")])
        admin.patch(path["rewritten"], text="Harmless.", collection=shelf)
        admin.delete(f"{path['shared']}/grants?user=ana")
        admin.put(f"/collections/{desk}/grants", grants=[grant(user="ana")])
        admin.put(f"/collections/{side}/grants", grants=[])
        admin.patch(f"/collections/{wall}", sensitivity="restricted")
        ana.delete(f"/threads/{thread}")

    found = {"kept", "desk"}
    assert readable(ana) == found | {"archived"}
    assert set(ana.titles("soup", top_k=20)) == found
    assert ana.get(path["desk"])["permission"] == "read"
    assert admin.get(path["moved"])["collection"] == vault
    assert not Document.objects.get(uuid=path["erased"].rpartition("/")[2]).versions.exists()
    for gone in (f"/memories/{memory}", f"/threads/{thread}"):
        ana.get(gone, expect=404)
    assert "Soup" not in journal.read_text() and "Shelf" not in journal.read_text()


@pytest.mark.parametrize("replies", [False, True])
def test_a_deleted_memory_takes_replies_along_only_if_it_did_then(world, then_restored, replies):
    ana = world.user("ana")
    memory, thread = ana.post("/memories", text="I like soup.")["id"], ana.post("/threads")["id"]
    ana.post("/context", query="Do I like soup?", thread=thread)
    ana.post(f"/threads/{thread}/messages", messages=[{"role": "assistant", "content": "You do."}])

    with then_restored():
        ana.delete(f"/memories/{memory}?replies={replies}")

    ana.get(f"/memories/{memory}", expect=404)
    assert ana.get(f"/threads/{thread}/messages")["results"][0]["withheld"] == replies


def test_what_was_undone_before_the_backup_is_not_repeated_and_an_erased_tenant_stays_so(
    world, new_world, then_restored
):
    other, ana = new_world(), world.user("ana")
    shelf = world.collection("Shelf", "everyone")
    world.admin.put(f"/collections/{shelf}/grants", grants=[])
    journal_write()
    world.admin.put(f"/collections/{shelf}/grants", grants=[grant(role="everyone")])

    with then_restored():
        tenant_erase(other.tenant.id)
        world.settle()

    ana.get(f"/collections/{shelf}")
    other.admin.get("/me", expect=401)
    world.settle()
    assert list(Tenant.objects.all()) == [world.tenant]


def test_a_revocation_is_written_at_its_commit_or_waits_and_a_gap_is_noticed(
    world, journal, settings, django_capture_on_commit_callbacks
):
    def revoke():
        key = world.admin.post("/keys")["id"]
        with django_capture_on_commit_callbacks(execute=True):
            world.admin.delete(f"/keys/{key}")
        return key

    def flaw():
        return since(journal, backup, timezone.now()).flaw

    journal_mark(backup := uuid4())
    assert revoke() in journal.read_text()

    settings.JOURNAL = journal.parent / "unmounted" / journal.name
    waiting = revoke()
    assert JournalNote.objects.exists() and "cannot be written" in next(journal_findings()).detail
    settings.JOURNAL = journal
    journal.write_text(journal.read_text() + '{"n": 3, "at"')
    assert "cut off" in flaw()
    journal_catch_up()
    assert waiting in journal.read_text() and not flaw() and not next(journal_findings()).remedy

    assert "does not cover" in since(journal, uuid4(), timezone.now()).flaw
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(lines[:1] + lines[2:]))
    assert "lacks lines" in flaw() and next(journal_findings()).remedy


def test_without_a_journal_only_admins_are_served_until_one_opens(world, client, monkeypatch):
    ana = world.user("ana")
    world.admin.post("/users", username="bot", kind="agent")
    others = [
        ana,
        world.key("bot", delegate=True, scopes=["manage"]).acting_for("root"),
        world.key("root", read_only=True),
    ]
    visitor, admin = Visitor(ana), Visitor(world.admin)
    RestoreHold.objects.create(tenant=world.tenant, backup_made_at=timezone.now())
    monkeypatch.setattr(holds, "_seen_open", set())

    assert {api.post("/search", 403, query="soup")["code"] for api in others} == {"restored_closed"}
    ana.post("/tenant/open", 403)
    chat = {"model": "knowgate", "messages": [{"role": "user", "content": "soup"}]}
    headers = {"Authorization": f"Bearer {ana.key}"}
    assert client.post("/v1/chat/completions", chat, "application/json", headers=headers).status_code == 403
    assert "serves only admins" in visitor.read("/", 403)
    with pytest.raises(CommandError, match="only admins"):
        command("search", "soup", "--as", "ana")
    assert "Open to everyone" in admin.read("/documents")

    admin.post("/admin/open")

    assert ana.search("soup") == [] and "Open to everyone" not in admin.read("/documents")
    assert "open already" in command("open")


def test_nothing_runs_on_a_restore_that_was_cut_short(world, settings, tmp_path):
    settings.RESTORE_MARKER = tmp_path / "restore.unfinished"
    settings.RESTORE_MARKER.touch()

    with pytest.raises(CommandError, match="cut short"):
        command("search", "soup", "--as", "root")


def test_narrowed_and_rotated_keys_assistants_and_ceilings_stay_so(world, then_restored, llm_to_register):
    admin, narrowed, rotated = world.admin, world.user("ana"), world.user("ben")
    notes = world.collection("Notes", "everyone")
    llm = admin.post("/llms", name="m", url=llm_to_register.url, model="m", max_sensitivity="restricted")[
        "id"
    ]
    desk = admin.post("/assistants", name="Desk")["id"]

    with then_restored():
        admin.patch(f"/keys/{narrowed.actor.key_id}", scopes=["ask"], assistant="Desk")
        admin.post(f"/keys/{rotated.actor.key_id}/rotate", overlap_minutes=0)
        admin.patch(f"/assistants/{desk}", collections=[notes])
        admin.patch(f"/llms/{llm}", max_sensitivity="public")

    me = narrowed.get("/me")
    assert (me["scopes"], me["assistant"], me["collections"]) == (["ask"], "Desk", [notes])
    rotated.get("/me", expect=401)
    assert admin.get(f"/llms/{llm}")["max_sensitivity"] == "public"
