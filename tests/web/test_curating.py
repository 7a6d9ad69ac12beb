"""The admin's forms, checked through the API."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from inference.waiting import Busy
from knowgate.web.pages import bulk, document
from knowledge.index.engines import vector_index
from knowledge.models import Pin
from tests.web.visitor import Visitor
from tests.world import Api, grant

IBAN = "DE89 3704 0044 0532 0130 00"


def test_a_policy_is_written_edited_and_restored_in_place(world, admin, ann, handbook):
    page = admin.submit(
        "/documents/new", title="Leave", text="Ten days.\r\nAsk HR.", valid_until="2099-01-31"
    )
    world.settle()
    admin.submit(f"{page}/edit", pinned_for=["everyone"])
    assert (world.admin.get(page)["version"], world.admin.get(page)["pinned_for"]) == (1, ["everyone"])

    admin.submit(f"{page}/edit", text="Twenty days.", draft="on", valid_until="")
    world.settle()
    assert "Ten days" in Visitor(ann).read(page)
    admin.submit(f"{page}/edit", draft="")
    world.settle()
    assert "Twenty days" in Visitor(ann).read(page)
    assert world.admin.get(page)["valid_until"] is None

    assert [pin.version.number for pin in Pin.objects.all()] == [1]
    admin.submit(f"{page}/edit", pin_again="on")
    assert [pin.version.number for pin in Pin.objects.all()] == [2]

    admin.post(f"{page}/versions/1/restore")
    world.settle()
    assert ann.get(f"{page}/text") == {"text": "Ten days.\nAsk HR.", "version": 3}


def test_saving_a_stale_page_asks_first_and_keeps_what_was_typed(world, admin, handbook):
    page = f"/documents/{world.document(handbook, 'Leave', 'Ten days.')}"
    opened = admin.fields(f"{page}/edit")
    world.admin.patch(page, sensitivity="restricted")

    shown = admin.post(f"{page}/edit", 400, **opened | {"text": "My long edit."})

    assert "Someone changed this" in shown
    assert "My long edit." in shown
    assert world.admin.get(page)["sensitivity"] == "restricted"


def test_a_stale_page_does_not_bring_back_a_role_that_was_taken_away(world, admin):
    world.role("hr")
    hui = world.user("hui", "hr")
    opened = admin.fields(f"/admin/users/{hui.id}")
    world.admin.patch(f"/users/{hui.id}", roles=[])

    admin.post(f"/admin/users/{hui.id}", 400, **opened | {"display_name": "Chen Hui"})

    assert hui.actor.role_names == ("everyone",)


def test_a_person_takes_their_data_and_an_admin_sets_retention_and_erases_them(world, admin, ann):
    ann.post("/memories", text="I cycle to work.")
    assert "I cycle to work." in Visitor(ann).read("/account/export")

    admin.submit("/admin/retention", thread_days=30)
    admin.post(f"/admin/users/{ann.id}/erase")

    assert admin.fields("/admin/retention")["thread_days"] == ["30"]
    assert [user["username"] for user in world.admin.get("/users")["results"]] == ["root"]


def test_a_writer_without_unmask_neither_sees_nor_overwrites_masked_values(world, admin, ann):
    collection = world.collection("Pay", grants=[grant("write", user="ann")])
    page = f"/documents/{world.document(collection, f'Account {IBAN}', f'Pay to {IBAN}.')}"
    writer = Visitor(ann)

    seen = "".join(writer.read(page + tab) for tab in ("", "/edit", "/masked", "/versions", "/graph"))
    writer.submit(f"{page}/edit", review_date="2030-01-01", text="Pay to [IBAN].")

    assert "[IBAN]" in seen
    assert "3704" not in seen
    assert IBAN in admin.read(f"{page}/masked")
    assert (world.admin.get(page)["title"], world.admin.get(page)["version"]) == (f"Account {IBAN}", 1)


def test_an_upload_with_a_known_path_is_a_new_version_unless_declined(world, admin, handbook):
    def send(content, **fields):
        file = SimpleUploadedFile("a.md", content)
        return admin.client.post(
            "/documents/upload", {"collection": handbook, "file": file, **fields}
        ).json()["id"]

    first = send(b"One", path="hr/a.md", replace="on")

    assert send(b"Two", path="hr/a.md", replace="on") == first
    assert first not in (send(b"Three", path="it/a.md", replace="on"), send(b"Four", path="hr/a.md"))


def test_a_long_document_comes_in_parts(world, admin, handbook, monkeypatch):
    monkeypatch.setattr(document, "PASSAGES_PER_PAGE", 2)
    text = "".join(f"# Part {n}\n\nText {n}.\n\n" for n in range(5))
    page = f"/documents/{world.document(handbook, 'Long', text)}"

    shown = admin.read(page, passage=3)

    assert [n for n in range(5) if f'id="passage-{n}"' in shown] == [2, 3]
    assert "passage=4" in shown


@pytest.fixture
def three(world):
    collection = world.collection("Private")
    return [world.document(collection, f"Note {n}", "Quarterly figures.", settle=n == 2) for n in range(3)]


def test_grants_and_labels_change_in_bulk_after_a_confirmation(admin, ann, three):
    def change(action, documents, **fields):
        admin.post("/documents/bulk", action=action, documents=documents, confirmed="", **fields)
        return sorted(ann.titles("quarterly"))

    assert "3 documents" in admin.post("/documents/bulk", 200, action="delete", documents=three)
    assert change("grant", three, user="ann", permission="read") == ["Note 0", "Note 1", "Note 2"]
    assert change("label", three[:1], sensitivity="restricted") == ["Note 1", "Note 2"]
    assert change("revoke", three[1:2], user="ann") == ["Note 2"]
    assert change("archive", three) == []


def test_a_bulk_change_reaches_all_documents_or_none(world, ann, three):
    for document_id, permission in zip(three, ("write", "manage", "manage"), strict=True):
        world.admin.post(f"/documents/{document_id}/grants", **grant(permission, user="ann"))

    shown = Visitor(ann).post("/documents/bulk", 400, action="delete", documents=three, confirmed="")

    assert "Nothing was changed. “Note 0”" in shown
    assert len(ann.get("/documents")["results"]) == 3


def test_all_pages_means_all_that_match_the_filters_up_to_a_limit(admin, three, monkeypatch):
    monkeypatch.setattr(bulk, "MAX_LIST_ITEMS", 2)

    assert "1 document<" in admin.post("/documents/bulk?title=Note+1", 200, action="archive", everything="on")
    assert "At most 2" in admin.post("/documents/bulk", 400, action="archive", everything="on")


def test_users_roles_and_keys(world, admin, handbook):
    admin.submit("/admin/roles/new", name="hr", clearance="restricted", capabilities=["unmask"])
    admin.submit("/admin/users/new", username="hui", roles=["hr"])
    admin.submit("/admin/users/new", username="bot", kind="agent")
    made = admin.client.post("/admin/keys/new", {"user": "bot", "name": "Desk", "delegate": "on"}).context
    hui = Api(made["secret"], "hui")
    assert hui.actor.role_names == ("everyone", "hr")

    admin.submit(f"/admin/users/{hui.id}", roles=[])
    assert hui.actor.role_names == ("everyone",)
    assert "last admin" in admin.submit(f"/admin/users/{world.admin.id}", 400, roles=[])
    admin.post(f"/keys/{made['key'].id}/revoke")
    hui.get("/documents", expect=401)


def test_an_employee_makes_keys_only_for_themselves(ann):
    made = Visitor(ann).client.post("/keys/new", {"name": "Mine", "user": "root", "delegate": "on"}).context

    assert Api(made["secret"]).actor.username == "ann"


def test_templates_intents_budgets_and_synonyms(world, admin):
    admin.submit("/admin/templates/new", name="travel", body="Be brief, {{ user.name }}.")
    admin.submit("/admin/intents/new", name="trips", keywords="hotel\r\n\r\n机票 ", template="travel")
    admin.submit("/admin/budgets/new", name="small", max_tokens=900, output_reserve=100, cap_history=50)
    admin.submit("/admin/search", synonyms="PTO，年假\r\n\r\nHQ, head office")

    context = world.admin.post("/context", query="机票怎么订", budget="small")

    assert (context["intent"], context["max_tokens"]) == ("trips", 900)
    assert "Be brief, root." in context["messages"][0]["content"]
    assert world.admin.get("/search/settings")["synonyms"] == [["PTO", "年假"], ["HQ", "head office"]]
    assert "taken" in admin.submit("/admin/templates/new", 400, name="travel", body="Other")
    assert "Line 1" in admin.submit("/admin/templates/travel/edit", 400, body="{% if %}")
    assert "add up" in admin.submit("/admin/budgets/small/edit", 400, share_turn=90)


def test_projects_relations_and_sources(world, admin, handbook, settings, tmp_path):
    settings.SYNC_ROOTS = [str(tmp_path)]
    (tmp_path / "desk.md").write_text("Clear your desk.")
    project = admin.submit("/projects/new", name="Harbor", collections=[handbook])
    admin.submit(project, text="Ship in May.", kind="decision")
    source = admin.submit("/admin/sources/new", location=str(tmp_path))
    note = world.document(handbook, "Note", "Text.")
    desk = world.admin.search("desk")[0]["document"]["id"]
    assert desk in admin.read(f"/documents/{note}/graph/candidates", title="des")
    admin.post(f"/documents/{note}/graph", target=desk, label="see also")
    world.settle()

    assert "Ship in May." in admin.read(project)
    assert "desk.md" in admin.read(source)
    assert "by-curated" in admin.read(f"/documents/{desk}/graph")


def test_faqs_are_imported_from_a_spreadsheet(admin, handbook):
    file = SimpleUploadedFile("faq.csv", "问题;答案\n几点上班？;九点\n".encode())

    assert "New: 1." in admin.submit("/documents/import", 200, file=file)


def test_a_search_that_finds_no_room_is_told_so(world, admin, handbook, monkeypatch):
    def full(*_):
        raise Busy("Too many requests are waiting.")

    world.document(handbook, "Leave", "Annual leave is 25 days.")
    monkeypatch.setattr(type(vector_index()), "follow", full)

    assert "The server is busy." in admin.read("/", 503, q="leave")
