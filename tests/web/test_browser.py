"""The pages in headless Chromium, over the real server."""

import csv
import re
from threading import Event
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from inference.chat import ChatModel
from tests.ingest.share import zipped
from tests.web.browsing import PASSWORD, PATIENCE_MS, click, search
from tests.world import grant

pytestmark = [pytest.mark.browser, pytest.mark.transactional]


@pytest.fixture
def ann(world):
    return world.user("ann", password=PASSWORD)


def test_upload_grant_find_ask_and_revoke(world, visit, ann, tmp_path):
    (tmp_path / "bonus.md").write_text(
        "# Bonus plan\n\nWelcome.\n\n## Timing\n\nThe yearly bonus is paid in May."
    )
    admin, employee = visit("root", world.password), visit("ann")
    admin.goto("/collections/new")
    admin.get_by_label("Name").fill("Pay")
    click(admin, "Create")
    collection = admin.url
    admin.get_by_role("link", name="Upload").click()
    admin.wait_for_load_state()
    admin.get_by_label("Choose files").set_input_files(tmp_path / "bonus.md")
    expect(admin.locator("#progress")).to_contain_text("Queued")
    world.settle()
    expect(admin.locator("#progress")).to_contain_text("Ready")
    search(employee, "yearly bonus")
    expect(employee.locator("main")).to_contain_text("Nothing matches well")

    admin.goto(collection)
    admin.get_by_label("Or one user").fill("ann")
    click(admin, "Give access")

    search(employee, "yearly bonus")
    expect(employee.locator("mark").first).to_have_text("yearly bonus")
    search(employee, "When is the yearly bonus paid?", "Ask")
    employee.locator(".prose a.cite").first.wait_for()
    thread = employee.url
    employee.locator(".prose a.cite").first.click()
    expect(employee.locator(":target")).to_contain_text("paid in May")
    document = employee.url

    click(admin, "Revoke ann")

    employee.go_back()
    assert employee.url == thread
    expect(employee.locator("main")).to_contain_text("This answer is withheld")
    assert "May" not in employee.locator("main").inner_text()
    assert "Bonus plan" not in employee.content()
    search(employee, "yearly bonus")
    expect(employee.locator("main")).to_contain_text("Nothing matches well")
    assert employee.goto(document).status == 404


def test_a_curator_fixes_questions_and_runs_the_test_set(world, visit, ann, handbook):
    world.document(handbook, "Travel", "Book second class. Cyclists may claim 20 cents a kilometre.")
    curator, employee = visit("root", world.password), visit("ann")

    def fix(question):
        curator.get_by_role("link", name="Questions").first.click()
        curator.get_by_role("listitem").filter(has_text=question).last.get_by_role("link", name="Fix").click()
        expect(curator.get_by_label("Question", exact=True)).to_have_value(question)

    def choose_travel():
        curator.get_by_placeholder("Part of the title").fill("trav")
        expect(curator.get_by_role("radio")).to_have_count(1)
        curator.get_by_role("radio", name="Travel").check()

    def save_and_see(button, words):
        click(curator, button)
        world.settle()
        expect(curator.locator("#check")).to_contain_text("It is answered now")
        expect(curator.locator("#check .prose")).to_contain_text(words)

    for question in ("Velo money?", "Dogs allowed?", "Pedallers"):
        search(employee, question, "Ask")
        expect(employee.locator(".said.assistant")).to_contain_text(re.compile("found nothing|not sure"))
    employee.get_by_text("This was wrong").click()
    employee.get_by_role("button", name="Send", exact=True).first.click()
    expect(employee.locator("main")).to_contain_text("Thank you")

    fix("Dogs allowed?")
    curator.get_by_label("Answer", exact=True).fill("Yes, on Fridays.")
    save_and_see("Write an FAQ entry", "on Fridays")
    fix("Velo money?")
    click(curator, "Point to it")
    expect(curator.get_by_role("alert")).to_contain_text("choose it")
    choose_travel()
    curator.get_by_label("Words that answer").fill("may claim 20 cents")
    save_and_see("Point to it", "20 cents")
    fix("Pedallers")
    choose_travel()
    curator.get_by_label("Synonyms").fill("pedallers，cyclists")
    save_and_see("Add synonyms", "20 cents")

    search(employee, "money for a velo", "Ask")
    expect(employee.locator(".said.assistant")).to_contain_text("20 cents")
    curator.goto("/test-questions")
    click(curator, "Run")
    world.settle()
    expect(curator.get_by_text("Answered", exact=True)).to_have_count(3)
    curator.goto("/test-questions")
    with curator.expect_download() as download:
        curator.get_by_role("link", name="Download").click()
    assert len(download.value.path().read_text().splitlines()) == 3


@pytest.mark.parametrize("title", ['<script>alert(1)</script>"><img src=x onerror=alert(1)>', "=1+1"])
def test_a_title_stays_text_on_every_page_and_in_the_export(world, visit, handbook, title):
    page = visit("root", world.password)
    page.goto("/documents/new")
    page.get_by_label("Title").fill(title)
    page.get_by_label("Text").fill(f"The walrus policy says {title} and ![chart](/pixel.png).")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#preview")).to_contain_text(title)
    click(page, "Save")
    document = urlsplit(page.url).path
    world.settle()
    expect(page.locator("#passage-0")).to_contain_text(title)

    search(page, "walrus policy", "Ask")
    expect(page.locator(".sources")).to_contain_text(title)
    search(page, title)
    for path in (
        document,
        f"{document}/graph",
        "/documents",
        "/?q=walrus",
        "/admin/access?title=" + title[1:3],
        "/admin/audit",
    ):
        page.goto(path)
        expect(page.locator("main")).to_contain_text(title)
        assert page.locator("main :is(script, img)").count() == 0
    with page.expect_download() as download:
        page.get_by_role("link", name="Export CSV").click()

    with download.value.path().open(encoding="utf-8-sig") as exported:
        queries = [row["query"] for row in csv.DictReader(exported)]
    assert (f"'{title}" if title == "=1+1" else title) in queries


def test_a_dropped_folder_shows_each_file_and_a_failure_can_be_retried(world, visit, handbook, tmp_path):
    (tmp_path / "hr/2027").mkdir(parents=True)
    for name, content in {
        "2027/年假.txt": "Ten days.",
        "broken.pdf": "%PDF-1.7 nothing",
        ".DS_Store": "x",
    }.items():
        (tmp_path / "hr" / name).write_text(content)
    page = visit("root", world.password)
    page.goto("/documents/upload")
    box = page.locator("#drop").bounding_box()
    dragged = {"items": [], "files": [str(tmp_path / "hr")], "dragOperationsMask": 1}
    devtools = page.context.new_cdp_session(page)

    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send(
            "Input.dispatchDragEvent", {"type": step, "x": box["x"] + 20, "y": box["y"] + 20, "data": dragged}
        )

    expect(page.locator("#progress .queued")).to_have_count(2)
    world.settle()
    expect(page.locator("#progress output")).to_have_text("2 / 2")
    expect(page.get_by_role("listitem").filter(has_text="hr/2027/年假.txt")).to_contain_text("Ready")
    broken = page.get_by_role("listitem").filter(has_text="hr/broken.pdf")
    expect(broken).to_contain_text("Failed")
    broken.get_by_role("button", name="Try again").click()
    expect(broken).to_contain_text("Queued")
    page.goto("/documents")
    world.settle()
    expect(page.locator("tbody .failed")).to_be_visible()


def test_an_archive_becomes_a_row_for_each_document(world, visit, handbook, tmp_path):
    (tmp_path / "hr.zip").write_bytes(zipped({"年假.txt": "Ten days.", "film.mp4": "x"}))
    page = visit("root", world.password)
    page.goto("/documents/upload")

    page.locator("input[name=file]").set_input_files(tmp_path / "hr.zip")

    expect(page.locator("#progress .queued")).to_have_count(1)
    world.settle()
    expect(page.locator("#progress output")).to_have_text("2 / 2")
    page.get_by_text("Left out: 1").click()
    expect(page.get_by_text("film.mp4")).to_be_visible()
    page.get_by_role("link", name="年假.txt").click()
    expect(page.get_by_text("Ten days.")).to_be_visible()


def test_a_models_answer_is_sanitised_and_can_be_reported(world, visit, ann, handbook, llm, server):
    world.document(handbook, "Leave", "Annual leave is ten days.")
    llm.says(
        "**Ten** days [1]. ![x](/pixel.png) <img src=/pixel.png onerror=alert(1)> [more](javascript:alert(1))"
    )
    page = visit("ann")

    search(page, "How long is annual leave?", "Ask")
    page.get_by_text("This was wrong").click()
    page.get_by_label("What was wrong or missing?").fill("It is twelve.")
    page.get_by_role("button", name="Send").click()

    expect(page.locator("main")).to_contain_text("Thank you")
    expect(page.locator(".assistant strong")).to_have_text("Ten")
    assert page.locator("main :is(img, [href^=javascript])").count() == 0
    assert world.admin.get("/feedback")["results"][0]["comment"] == "It is twelve."
    page.get_by_label("Question").fill("And annual leave next year?")
    page.keyboard.press("Enter")
    expect(page.locator(".sources")).to_have_count(2)
    assert len(ann.get("/threads")["results"]) == 1


def test_an_answer_streams_and_a_revocation_takes_it_off_the_screen(world, visit, ann, llm, monkeypatch):
    pay = world.collection("Pay", grants=[grant(user="ann")])
    world.document(pay, "Bonus", "The bonus is paid in May.")
    go_on = Event()

    def stream(*_arguments, **_options):
        yield "It is paid in May"
        go_on.wait(PATIENCE_MS / 1000)
        yield ", and doubled."

    monkeypatch.setattr(ChatModel, "stream", stream)
    page = visit("ann")

    search(page, "When is the bonus paid?", "Ask")
    expect(page.locator(".assistant")).to_have_text("It is paid in May")
    world.admin.put(f"/collections/{pay}/grants", grants=[])
    go_on.set()

    expect(page.locator("main")).to_contain_text("Access to a source changed")
    assert "May" not in page.locator("main").inner_text()


def test_a_link_opens_a_long_document_at_its_passage(world, visit, ann, handbook, monkeypatch):
    monkeypatch.setattr("knowgate.web.pages.document.PASSAGES_PER_PAGE", 2)
    world.document(
        handbook, "Long", "".join(f"# Part {n}\n\nText {n}.\n\n" for n in range(4)) + "# End\n\nA walrus."
    )
    page = visit("ann")

    page.goto(ann.search("walrus")[0]["passage"]["url"])

    expect(page.locator(":target")).to_contain_text("A walrus.")


def test_a_phone_in_chinese_reaches_the_pages_through_the_menu(world, visit, handbook):
    world.document(handbook, "A" * 200, "Text.")
    page = visit("root", world.password, locale="zh-CN", viewport={"width": 360, "height": 700})

    for name in ("文档", "仪表盘", "权限查询", "审计日志"):
        page.get_by_role("button", name="菜单").click()
        page.locator("#side").get_by_role("link", name=name, exact=True).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        page.wait_for_load_state()
        assert page.evaluate("() => document.documentElement.scrollWidth") == 360


def test_the_api_reference_works_under_the_policy(world, visit):
    page = visit("root", world.password)

    response = page.goto("/api/v1/docs")
    # Swagger UI draws only the operations in view, and keeps moving them while it measures.
    page.locator(".opblock-summary-description").first.dispatch_event("click")

    assert "script-src 'self'" in response.headers["content-security-policy"]
    expect(page.get_by_role("button", name="Try it out")).to_be_visible()
