"""What the browser tests of whole jobs leave out: the corners of confirming, exporting and the list of concerns."""

import re
from datetime import timedelta
from html import unescape
from pathlib import Path

from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone
from django.utils.html import strip_tags

from accounts.models import AttentionMail
from knowgate.web.audit_sentences import SENTENCES
from knowgate.web.mail import attention_send
from tests.web.visitor import Visitor
from tests.world import grant


def pending(page):
    return re.search(r'name="pending" value="([^"]+)"', page)[1]


def test_agreement_holds_only_for_what_was_shown_and_for_who_saw_it(world, admin, ann, handbook):
    path = f"/documents/{world.document(handbook, 'Pay', 'Text.')}"
    asked = pending(admin.submit(f"{path}/access", 200, sensitivity="restricted"))
    assert admin.consequences == "Access to 1 document ends for: Ann Lee."
    otto = world.user("otto", "admin")
    world.user("bo")

    assert "has expired" in Visitor(otto).post(f"{path}/access", 400, pending=asked)
    assert "has expired" in admin.post(f"{path}/edit", 400, pending=asked)
    again = admin.post(f"{path}/access", 200, pending=asked)

    assert admin.consequences == "Access to 1 document ends for: Ann Lee, bo."
    assert ann.get(path)["sensitivity"] == "internal"
    admin.post(f"{path}/access", pending=pending(again))
    ann.get(path, 404)


def test_a_curator_is_told_no_names_and_counts_no_hidden_documents(world, ann):
    curator = world.user("cora")
    shelf = world.collection("Shelf", "everyone", grants=[grant("manage", user="cora")], sensitivity="public")
    world.document(shelf, "Open", "Text.", settle=False)
    world.document(shelf, "Hidden", "Text.", sensitivity="confidential", settle=False)
    visitor = Visitor(curator)

    visitor.submit(f"/collections/{shelf}", 200, sensitivity="restricted")

    assert "You yourself lose access to 1 document." in visitor.consequences
    assert "Access to 1 document ends for: 1 user." in visitor.consequences


def test_a_file_and_a_secret_wait_for_the_answer_without_being_shown(world, admin, monkeypatch):
    people = SimpleUploadedFile("staff.csv", b"username\nana\n")
    asked = admin.post("/admin/users/import", 200, file=people)
    admin.post("/admin/users/import", 200, pending=pending(asked))
    ana = world.admin.get("/users", username="ana")["results"][0]["id"]

    own = admin.submit(
        f"/admin/users/{world.user('otto', 'admin').id}", username="ottokar", password="a walrus password"
    )
    asked = admin.submit(f"/admin/users/{world.admin.id}", 200, roles=[], password="a walrus password")

    assert ana and own == "/admin/users"
    assert "You yourself stop being an admin" in asked and "walrus" not in asked


def test_a_form_that_is_sent_twice_is_carried_out_once(world, admin, handbook):
    fields = admin.fields("/documents/new") | {"title": "Leave", "text": "Ten days."}

    first, second = (admin.post("/documents/new", **fields) for _ in range(2))
    admin.submit("/documents/new", title="Leave", text="Ten days.")

    assert first == second
    assert len(world.admin.get("/documents")["results"]) == 2


def test_a_rules_preview_reads_only_what_the_admin_may(world, handbook):
    world.role("operators", "restricted", ["admin"])
    operator = world.user("otto", "operators")
    world.document(handbook, "Minutes", "Board only. Pay DE89 3704 0044 0532 0130 00.")
    world.document(world.collection("Closed"), "Plan", "Board only.")

    def preview(marking):
        found = operator.post("/labelling-rules/preview", marking=marking, sensitivity="restricted")
        return [each["title"] for each in found["caught"]], found["not_examined"]

    assert preview("board only") == (["Minutes"], 1)
    assert preview("DE89") == ([], 1)


def test_an_admins_export_has_the_persons_words_and_none_that_the_admin_may_not_read(world, ann):
    world.role("operators", "restricted", ["admin"])
    operator = world.user("otto", "operators")
    world.document(world.collection("Pay", grants=[grant(user="ann")]), "Bonus", "The bonus is paid in May.")
    project = world.admin.post("/projects", name="Atlas", grants=[grant("write", user="ann")])["id"]
    entry = world.admin.post(f"/projects/{project}/entries", kind="decision", text="The launch is in Oslo.")
    ann.post(f"/projects/{project}/entries", kind="progress", text="Booked Oslo.")
    for question in ("When is the bonus paid?", "Where is the launch?"):
        thread = ann.post("/threads", project=project)["id"]
        ann.post("/answer", thread=thread, query=question)
    ann.post("/memories", text="We meet in Oslo.", thread=thread)
    ann.post("/memories", text="I cycle to work.")
    assert entry and "Oslo" in str(ann.get("/me/export")["threads"])

    exported = str(operator.post(f"/users/{ann.id}/export"))

    assert "When is the bonus paid?" in exported and "I cycle to work." in exported
    assert "May" not in exported and "Oslo" not in exported
    ann.post(f"/users/{ann.id}/export", 403)


def test_the_list_of_concerns_is_mailed_daily_while_it_changes_and_names_nothing_confidential(
    world, handbook, mailbox
):
    world.role("curators", "confidential", ["curate"])
    world.user("cora", "curators", email="cora@example.com")
    world.user("ann", email="ann@example.com")
    world.admin.patch(f"/users/{world.admin.id}", email="root@example.com")
    world.document(handbook, "Leave & pay", "Text.", review_date="2020-01-01")
    world.document(handbook, "Layoffs", "Text.", review_date="2020-01-01", sensitivity="confidential")

    def mails_after(days):
        AttentionMail.objects.exclude(sent_at=None).update(sent_at=timezone.now() - timedelta(days=days))
        attention_send()
        return [mail["To"] for mail in mailbox.mails]

    assert mails_after(0) == mails_after(1) == ["root@example.com"]
    [mail] = mailbox.of("root@example.com")
    assert "Documents due for review: 2" in mail and "Leave & pay" in mail and "Layoffs" not in mail
    world.admin.post("/keys", name="helpdesk", expires_at=(timezone.now() + timedelta(days=3)).isoformat())
    assert [len(mails_after(days)) for days in (0, 1, 1, 7)] == [1, 2, 2, 3]
    assert "helpdesk (root)" in mailbox.of("root@example.com")[-1]
    Visitor(world.admin).post("/attention")
    assert len(mails_after(7)) == 3


def test_a_role_that_access_files_name_is_not_renamed_unawares(world, handbook, settings, tmp_path):
    settings.SYNC_ROOTS = [str(tmp_path)]
    (tmp_path / ".knowgate-access.yaml").write_text("grants: [{role: HR}]")
    (tmp_path / "pay.txt").write_text("Text.")
    role = f"/roles/{world.role('hr')['id']}"
    world.admin.post("/sources", location=str(tmp_path), collection=handbook)
    world.settle()

    assert world.admin.patch(role, 409, name="people")["folders"] == [str(tmp_path)]
    world.admin.patch(role, name="Hr")
    world.admin.patch(role, name="people", allow_closing=True)


def test_every_action_in_the_source_has_its_sentence():
    root, actions = Path(__file__).parents[2], set()
    for package in ("accounts", "knowledge", "memory", "context", "platform"):
        for path in (root / package).rglob("*.py"):
            for line in path.read_text().splitlines():
                if re.search(r"\baction\b|_audit\(|_save\(|_apply\(|_store\(", line):
                    actions.update(re.findall(r'"([a-z_]+\.[a-z_]+)"', line))

    assert len(actions) > 80
    assert actions - SENTENCES.keys() == set()


def test_the_audit_log_names_only_what_its_viewer_may_see(world, admin, ann):
    world.role("auditors", capabilities=["audit"])
    world.document(world.collection("Pay", grants=[grant(user="ann")]), "<i>Bonus</i>", "It is paid in May.")
    ann.search("bonus")

    def said(visitor):
        return " ".join(
            unescape(
                strip_tags(re.sub(r"(?s)<pre>.*?</pre>", "", visitor.client.get("/admin/audit").text))
            ).split()
        )

    whole, audited = said(admin), said(Visitor(world.user("audrey", "auditors")))

    assert "root added “<i>Bonus</i>”." in whole and "root changed the access to “Pay”." in whole
    assert "Ann Lee searched." in audited and "Given to: Ann Lee (Read), root (Manage)" in audited
    assert "Bonus" not in audited and "Pay" not in audited
    assert not re.search(r"[0-9a-f]{8}-[0-9a-f]{4}|[a-z]\.create", whole + audited)


def test_a_refused_download_is_explained_on_the_page_of_its_link(world, ann, handbook):
    path = f"/documents/{world.document(handbook, 'Pay', 'Pay to DE89 3704 0044 0532 0130 00.')}"
    visitor = Visitor(ann)

    reply = visitor.client.get(f"{path}/file", headers={"Referer": f"http://testserver{path}"}, follow=True)

    assert "The original holds masked values" in reply.text
    assert "Pay to [IBAN]." in reply.text
    assert "no collection that you may add documents to" in visitor.read("/documents/import")
