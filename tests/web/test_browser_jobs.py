"""Whole jobs in a browser. Each starts with a tenant that has only its admin, and ends on another user's screen."""

import json
import re
from datetime import timedelta

import pytest
from django.utils import timezone
from playwright.sync_api import expect

from accounts.models import IdentityProvider, Membership, ProviderIdentity, Role, User
from inference.chat import ChatModel, ChatUnavailable, Reply
from knowgate.web.mail import attention_send
from tests.ingest import files
from tests.ingest.test_faq_sheets import TYPED
from tests.ingest.test_versions import arrive
from tests.web.browsing import PASSWORD, click, search

pytestmark = [pytest.mark.browser, pytest.mark.transactional]


def fill(page, **typed):
    """By the fields' labels, with _ for a space."""
    for label, value in typed.items():
        field = page.locator("main").get_by_label(label.replace("_", " "), exact=True).first
        if isinstance(value, bool):
            field.set_checked(value)
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(label=value)
        else:
            field.fill(value)


def submit(page, path, button="Save", **typed):
    page.goto(path)
    fill(page, **typed)
    click(page, button)


def follow(page, name):
    with page.expect_navigation():
        page.locator("main").get_by_role("link", name=name, exact=True).first.click()


def shows(page, *texts, within="main"):
    for text in texts:
        expect(page.locator(within)).to_contain_text(text)


def agree(page, *consequences):
    shows(page, *consequences, within="#consequences")
    click(page, "Confirm")


def found(page, query):
    page.goto(f"/?q={query}")
    return " ".join(page.locator("main > .found .prose").all_inner_texts())


def choose_password(page, link):
    page.goto(link)
    for field in ("#id_password", "#id_again"):
        page.locator(field).fill(PASSWORD)
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_role("searchbox")).to_be_visible()
    return page


class Company:
    """Built through the pages."""

    def __init__(self, world, visit):
        self.world, self.visit, self.admin = world, visit, visit("root", world.password)

    def invite(self, name, *roles, **options):
        submit(self.admin, "/admin/users/new", Username=name, **dict.fromkeys(roles, True))
        return choose_password(self.visit(**options), self.admin.locator("#secret").input_value())

    def curator(self):
        capability = {"Curate: create collections and projects": True}
        submit(self.admin, "/admin/roles/new", Name="curators", **capability)
        return self.invite("cora", "curators")

    def handbook(self, page):
        submit(page, "/collections/new", "Create", Name="Handbook")
        fill(page, Role="everyone")
        click(page, "Give access")

    def write(self, page, title, text, **more):
        submit(page, "/documents/new", Title=title, Text=text, **more)
        self.world.settle()
        return page.url


@pytest.fixture
def company(world, visit):
    return Company(world, visit)


def test_a_policy_is_scheduled_corrected_cancelled_superseded_and_brought_back(world, company):
    cora, ann = company.curator(), company.invite("ann")
    company.handbook(cora)
    policy = company.write(cora, "Leave 2026", "Annual leave is ten days.")

    def reads():
        world.settle()
        return found(ann, "annual leave")

    submit(cora, f"{policy}/edit", Text="Annual leave is twenty days.", Valid_from="2999-01-01")
    world.settle()
    cora.goto(f"{policy}/edit")
    expect(cora.get_by_label("Text")).to_have_value("Annual leave is ten days.")
    fill(cora, Text="Annual leave is eleven days.")
    click(cora, "Save")
    assert reads() == "Annual leave is eleven days."
    follow(cora, "Timeline")
    shows(cora, "From 2999-01-01", within="#coming")

    follow(cora, "Correct")
    fill(cora, Text="Annual leave is thirty days.", Valid_from="2998-01-01")
    click(cora, "Save")
    assert reads() == "Annual leave is eleven days."
    expect(cora.locator("#coming li")).to_have_count(1)
    arrive(world, 2998)
    assert reads() == "Annual leave is thirty days."

    submit(cora, f"{policy}/edit", Text="Annual leave is abolished.", Valid_from="2999-01-01")
    follow(cora, "Timeline")
    click(cora, "Cancel it")
    agree(cora, "will not be used")
    arrive(world, 2999)
    assert reads() == "Annual leave is thirty days."

    successor = company.write(cora, "Leave 2027", "Annual leave is unlimited.")
    follow(cora, "Timeline")
    cora.get_by_label("The earlier document").first.fill("2026")
    cora.get_by_role("radio", name="Leave 2026").check()
    click(cora, "Supersede it")
    agree(cora, "“Leave 2026” leaves search now")
    assert reads() == "Annual leave is unlimited."
    submit(cora, f"{successor}/edit", Archived=True)
    agree(cora, "“Leave 2026” stays superseded")
    cora.goto(f"{policy}/versions")
    click(cora, "Bring this one back")
    agree(cora, "no longer superseded")
    assert reads() == "Annual leave is thirty days."


def test_an_upload_brings_back_what_was_archived_or_had_expired(world, company, tmp_path):
    admin, ann = company.admin, company.invite("ann")
    company.handbook(admin)

    def upload(text):
        (tmp_path / "menu.txt").write_text(text)
        admin.goto("/documents/upload")
        admin.get_by_label("Choose files").set_input_files(tmp_path / "menu.txt")
        shows(admin, "Queued", within="#progress")
        world.settle()
        shows(admin, "Ready", within="#progress")
        follow(admin, "menu.txt")

    upload("The canteen serves soup.")
    submit(admin, f"{admin.url}/edit", Archived=True, Valid_until="2001-01-01")
    agree(admin, "Its last day has passed")
    assert found(ann, "canteen") == ""
    upload("The canteen serves stew.")
    assert found(ann, "canteen") == "The canteen serves stew."


def test_changes_to_labels_say_who_gains_and_loses(world, company):
    admin, cora, ann = company.admin, company.curator(), company.invite("ann")
    company.handbook(cora)
    company.write(cora, "Canteen", "The canteen serves soup.")
    minutes = company.write(cora, "Minutes", "Board only\n\nThe merger is in May.")

    submit(cora, f"{minutes}/access", Sensitivity="Restricted")
    shows(cora, "You yourself lose access to 1 document.", "You cannot undo that")
    click(cora, "Go back")
    expect(cora.get_by_label("Sensitivity")).to_have_value("restricted")
    assert "May" in found(ann, "merger")

    submit(admin, "/admin/rules", "Add", Marking_in_the_text="Board only")
    agree(admin, "Of 2 documents with a lower label, it raises 1", "“Minutes”", "ends for: ann, cora.")
    world.settle()
    assert found(ann, "merger") == ""

    admin.goto("/documents")
    admin.get_by_label("Select all on this page").check()
    click(admin, "Change the label")
    expect(admin.get_by_label("Sensitivity")).to_have_value("")
    fill(admin, Sensitivity="Public")
    click(admin, "Change the label")
    agree(admin, "from Confidential to Public on 1 document", "Access to 1 document opens for: ann, cora.")
    assert "May" in found(ann, "merger")


def test_changes_to_people_say_who_is_affected(world, company, settings, tmp_path):
    settings.SYNC_ROOTS = [str(tmp_path)]
    (share := tmp_path / "hr").mkdir()
    (share / ".knowgate-access.yaml").write_text("grants: [{role: hr}]")
    (share / "pay.txt").write_text("Salaries rise in May.")
    admin = company.admin
    submit(admin, "/admin/roles/new", Name="hr")
    company.handbook(admin)
    submit(admin, "/admin/sources/new", "Create", Location=str(share))
    world.settle()
    ann, bo = company.invite("ann"), company.invite("bo")
    issuer = {"Name": "Corp", "Issuer": "https://id.example.com", "Client_ID": "kg"}
    submit(admin, "/admin/sign-on", **issuer)
    fill(admin, Group_at_the_provider="people-team", Role="hr")
    click(admin, "Add")
    # As her sign-in there would leave it.
    person = User.objects.get(username="ann")
    ProviderIdentity.objects.create(user=person, provider=IdentityProvider.objects.get(), subject="1")
    Membership.objects.create(user=person, role=Role.objects.get(name="hr"), origin="oidc")

    admin.goto("/admin/roles")
    follow(admin, "hr")
    fill(admin, Name="people")
    click(admin, "Save")
    shows(admin, f"nobody can read what is in them: {share}.")
    click(admin, "Go back")
    submit(admin, "/admin/sign-on", Issuer="https://other.example.com")
    shows(admin, "unlinked from their single sign-on account: ann.")
    click(admin, "Go back")
    assert "May" in found(ann, "salaries")
    click(admin, "Remove")
    agree(admin, "The role hr is taken at once from: ann.")
    assert found(ann, "salaries") == ""

    admin.goto("/admin/users")
    follow(admin, "bo")
    fill(admin, Active=False)
    click(admin, "Save")
    (tmp_path / "old.csv").write_text("username,roles,active\nann,hr,yes\nbo,hr,yes\n")
    admin.goto("/admin/users/import")
    admin.get_by_label("CSV or Excel file").set_input_files(tmp_path / "old.csv")
    click(admin, "Import")
    agree(admin, "The role hr is given to: ann.", "they stay deactivated: bo.")
    assert "May" in found(ann, "salaries")
    assert "The username or password is wrong" in company.visit("bo").content()
    assert "/t/" in bo.goto("/").url


def test_what_cannot_work_is_refused_in_the_readers_language(world, company, visit):
    admin, ann = company.admin, company.invite("ann")
    company.handbook(admin)
    company.write(admin, "Leave", "Annual leave is ten days.")
    click(admin, "简体中文")

    submit(admin, "/admin/templates/default/edit", "保存", 指令="Hi {{ user.nmae }}")
    shows(admin, "'user' 没有子项 'nmae'")
    expect(admin.locator("textarea")).to_have_value("Hi {{ user.nmae }}")
    admin.goto("/admin/budgets/default/edit")
    admin.locator("#id_max_tokens").fill("1030")
    click(admin, "保存")
    shows(admin, "任何问题都放不下")
    admin.goto("/keys/new")
    admin.get_by_role("button", name="创建").click()
    assert admin.locator("#id_name").evaluate("field => field.validationMessage") == "此项必填。"
    admin.locator("#id_name").fill("old")
    admin.locator("#id_expires_at").fill("2001-01-01")
    click(admin, "创建")
    shows(admin, "该日期已过")

    search(ann, "How long is annual leave?", "Ask")
    shows(ann, "ten days")


def test_nothing_is_made_twice(world, company):
    admin, ann = company.admin, company.invite("ann")
    company.handbook(admin)
    admin.goto("/documents/new")
    fill(admin, Title="Leave", Text="Ten days.")
    # Past the page's own guard, as when a proxy sends a request again.
    admin.evaluate(
        "() => { fetch('', { method: 'POST', body: new FormData(document.querySelector('.editor')) }) }"
    )
    with admin.expect_navigation():
        admin.get_by_role("button", name="Save").dblclick()
    submit(ann, "/keys/new", "Create", Name="laptop")
    expect(ann.locator("#secret")).to_have_value(re.compile("kg_"))
    ann.reload()

    shows(ann, "This was shown once")
    for path in ("/keys", "/documents"):
        ann.goto(path)
        expect(ann.locator("tbody tr")).to_have_count(1)


def test_no_question_is_lost_and_no_answer_seems_more_than_it_is(world, company, llm, monkeypatch):
    admin, ann = company.admin, company.invite("ann")
    company.handbook(admin)
    company.write(admin, "Leave", "Annual leave is ten days.")
    endings = [
        ChatUnavailable("The language model's reply broke off."),
        Reply("It is", finish_reason="length"),
    ]

    def stream(*_arguments, **_options):
        yield "It is"
        if isinstance(ending := endings.pop(0), Exception):
            raise ending
        yield ending

    monkeypatch.setattr(ChatModel, "stream", stream)
    ann.goto("/")
    ann.get_by_role("searchbox").fill("How long is annual leave?")
    ann.locator("#id_type").select_option("faq")
    click(ann, "Ask")
    shows(ann, "found nothing")
    ann.get_by_label("Only FAQ").uncheck()
    box = ann.get_by_label("Question")
    box.fill("How many days of annual leave?")
    box.press("Enter")

    expect(ann.get_by_role("alert")).to_contain_text("broke off")
    expect(box).to_have_value("How many days of annual leave?")
    box.press("Enter")
    shows(ann, "This answer broke off before its end.")
    ann.reload()
    shows(ann, "This answer broke off before its end.")
    ann.context.clear_cookies(name="knowgate_session")
    box.fill("And next year?")
    box.press("Enter")
    fill(ann, Username_or_email="ann", Password=PASSWORD)
    click(ann, "Sign in")
    expect(box).to_have_value("And next year?")


def test_people_get_in_by_mail_and_never_through_an_admins_password(world, company, visit, mailbox, tmp_path):
    admin = company.admin
    (tmp_path / "staff.csv").write_text("username,email\nann,ann@example.com\nbo,\n")
    admin.goto("/admin/users/import")
    admin.get_by_label("CSV or Excel file").set_input_files(tmp_path / "staff.csv")
    admin.get_by_label("Invite everyone").check()
    click(admin, "Import")
    agree(admin, "New users: ann, bo.")
    world.settle()

    shows(admin, "Links on their way by mail: 1.")
    choose_password(visit(), admin.locator("#secret").input_value())
    ann = choose_password(visit(), invitation := mailbox.link_for("ann@example.com"))
    assert ann.goto(invitation).status == 410

    world.admin.patch(f"/users/{User.objects.get(username='ann').id}", password="one that she forgot")
    ann.goto(f"/t/{world.slug}")
    follow(ann, "Forgot your password?")
    fill(ann, Username_or_email="ann")
    click(ann, "Send")
    world.settle()
    choose_password(ann, mailbox.link_for("ann@example.com"))
    admin.goto("/admin/audit")
    shows(admin, "root invited ann.", "Someone asked for a password link for ann.", "ann got a new password.")


def test_an_admin_answers_what_they_are_asked(world, company, mailbox, settings, tmp_path):
    settings.SYNC_ROOTS = [str(tmp_path)]
    (tmp_path / "leave.txt").write_text("Annual leave is ten days.")
    (tmp_path / "broken.pdf").write_text("%PDF-1.7 nothing")
    admin, ann = company.admin, company.invite("ann")
    company.handbook(admin)
    submit(admin, "/admin/sources/new", "Create", Location=str(tmp_path))
    world.settle()
    shows(admin, "The file is damaged", within="tbody")
    (tmp_path / "leave.txt").write_text("Annual leave is twelve days.")
    click(admin, "Sync now")
    world.settle()
    expect(admin.locator("tbody tr").first).to_contain_text(re.compile(r"leave\.txt\s+Changed"))

    assert "twelve" in found(ann, "annual leave")
    found(ann, "dental cover")
    submit(
        ann, "/keys/new", "Create", Name="laptop", Valid_until=str(timezone.localdate() + timedelta(days=3))
    )
    ann.request.get(
        "/api/v1/collections", headers={"Authorization": f"Bearer {ann.locator('#secret').input_value()}"}
    )
    submit(admin, "/admin/playground", "Run", Question="a trial about walruses", As_this_user="ann")

    admin.goto("/admin")
    shows(admin, "dental cover")
    assert "walruses" not in admin.content()
    expect(admin.locator(".tiles strong").first).to_have_text("2")
    follow(admin, "Files that could not be read")
    shows(admin, "broken", "laptop (ann)")
    follow(admin, "laptop (ann)")
    expect(admin.get_by_role("row", name="laptop")).to_contain_text(re.compile(r"\d\d:\d\d"))
    admin.goto("/admin/users")
    follow(admin, "root")
    fill(admin, Email_address="root@example.com")
    click(admin, "Save")
    attention_send()
    assert "laptop (ann)" in mailbox.of("root@example.com")[0]

    follow(admin, "ann")
    admin.evaluate("() => { window.confirm = () => true }")
    with admin.expect_download() as download:
        admin.get_by_role("button", name="Export their data").click()
    assert "dental cover" in [
        event["query"] for event in json.loads(download.value.path().read_text())["activity"]
    ]
    click(admin, "Erase")
    agree(admin, "ann is erased for good")
    assert "/t/" in ann.goto("/").url
    admin.goto("/admin/audit")
    shows(admin, "root erased a user.", "An erased user searched.", "“leave”", "A trial by root.")


def test_an_faq_workbook_answers_as_typed_on_a_phone_in_chinese(world, company, tmp_path):
    admin = company.admin
    ann = company.invite("ann", locale="zh-CN", viewport={"width": 360, "height": 700})
    company.handbook(admin)
    phones = [["答案", "相似问", "问题"], [TYPED, "如何转接电话？", "How to forward calls?"]]
    book = files.workbook(Phones=phones, Leave=[["Q", "A"], ["年假有几天？", "十天。"]])
    (tmp_path / "faq.xlsx").write_bytes(files.saved(book))
    admin.goto("/documents/import")
    admin.get_by_label("CSV or Excel file").set_input_files(tmp_path / "faq.xlsx")
    click(admin, "Import")
    shows(admin, "New: 2.")
    world.settle()

    assert TYPED in found(ann, "如何转接电话？")
    search(ann, "如何转接电话？", "提问")
    ann.locator(".sources").wait_for()
    assert TYPED in ann.locator(".assistant .prose").inner_text()
    ann.reload()
    assert TYPED in ann.locator(".assistant .prose").inner_text()
    ann.locator(".prose a.cite").first.click()
    assert TYPED in ann.locator(":target").inner_text()
    shows(ann, "Phones", "如何转接电话？", within="#facts")
    assert ann.evaluate("() => document.documentElement.scrollWidth") == 360


def test_citations_count_up_in_each_answer_and_open_their_passages(world, company, llm):
    admin, ann = company.admin, company.invite("ann")
    company.handbook(admin)
    company.write(
        admin,
        "Leave",
        "# Staff\n\nAnnual leave is ten days.\n\n# Interns\n\nAnnual leave for interns is five days.",
    )
    llm.says("One [2]. Two [1][2].")

    search(ann, "How long is annual leave?", "Ask")
    ann.locator(".sources").wait_for()

    expect(ann.locator(".prose a.cite")).to_have_text(["1", "2", "1"])
    expect(ann.locator(".sources .cite")).to_have_text(["1", "2"])
    [thread] = world.key("ann").get("/threads")["results"]
    served = world.key("ann").get(f"/threads/{thread['id']}/citations")["results"]
    ann.locator(".prose a.cite").first.click()
    assert ann.url == served[1]["url"]
    shows(ann, "Annual leave", within=":target")


def test_a_document_is_shared_found_and_relabelled_by_keyboard_alone(world, company):
    admin, ann = company.admin, company.invite("ann")

    def tab_to(page, name):
        """Each stop on the way must show that it has the focus."""
        for _ in range(80):
            page.keyboard.press("Tab")
            words, is_marked = page.evaluate(_FOCUSED)
            assert is_marked, words
            if words == name:
                return
        raise AssertionError(f"Tab never reached {name}")

    def press(page, name):
        tab_to(page, name)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    def type_in(page, name, text):
        tab_to(page, name)
        page.keyboard.type(text)

    admin.goto("/")
    press(admin, "New collection")
    type_in(admin, "Name", "Handbook")
    press(admin, "Create")
    type_in(admin, "Role", "e")
    press(admin, "Give access")
    press(admin, "Documents")
    press(admin, "Write a document")
    type_in(admin, "Title", "Leave")
    type_in(admin, "Text", "Annual leave is ten days.")
    press(admin, "Save")
    world.settle()
    ann.keyboard.type("annual leave")
    press(ann, "Ask")
    ann.locator(".sources").wait_for()
    press(ann, "1")
    shows(ann, "ten days", within=":target")

    press(admin, "Documents")
    tab_to(admin, "Select all on this page")
    admin.keyboard.press("Space")
    press(admin, "Change the label")
    type_in(admin, "Sensitivity", "R")
    press(admin, "Change the label")
    press(admin, "Confirm")
    assert ann.reload().status == 404


_FOCUSED = """() => {
    const focused = document.activeElement;
    const words = focused.ariaLabel ?? focused.labels?.[0]?.firstChild.textContent ?? focused.textContent;
    const isMarkedOtherwise = focused.matches(".box-line > *, body, [type=date]");
    const outlined = getComputedStyle(focused).outlineStyle !== "none" || isMarkedOtherwise;
    return [words.trim(), outlined];
}"""
