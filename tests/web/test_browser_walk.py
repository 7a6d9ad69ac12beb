"""Every page as each kind of user: axe-core finds no fault, nothing is wider than the screen, and Chinese is Chinese.

With SCREENSHOTS set to a folder, each page is also saved there.
"""

import os
import re
from datetime import timedelta
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.utils import timezone

from knowledge.sync.connectors.kinds import KINDS
from tests.sync.standins.confluence import Wiki
from tests.sync.synced import connect
from tests.web.browsing import PASSWORD
from tests.web.test_translations import texts_in_use
from tests.world import grant

pytestmark = [pytest.mark.browser, pytest.mark.transactional]

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 700}
AXE_OPTIONS = {"resultTypes": ["violations"]}
# What reacts to a click has to be something that Tab stops at.
_UNREACHABLE = """() => [...document.querySelectorAll("[data-copy], [popovertarget], [hx-post], [tabindex]")]
    .filter((each) => !each.matches("form, [aria-hidden=true]") && each.tabIndex !== 0).map((each) => each.outerHTML)"""


@pytest.fixture
def addresses(world, furnished, tmp_path, monkeypatch):
    """Those of `furnished`, and the same pages with more in them."""
    api, shelf, plan = world.admin, furnished.collection_id, f"/documents/{furnished.document_id}"
    world.role("curators", "confidential", ["curate"])
    world.role("auditors", capabilities=["audit"])
    for name, roles in (("cora", ["curators"]), ("audrey", ["auditors"]), ("emma", [])):
        person = world.user(name, *roles, password=PASSWORD, email=f"{name}@corp.test")
    for kind, id_ in (("collections", shelf), ("projects", furnished.project_id)):
        api.put(f"/{kind}/{id_}/grants", grants=[grant(role="everyone"), grant("manage", role="curators")])
    leave = world.document(
        shelf,
        "年假制度 Leave",
        "# Days\n\nAnnual leave is ten days.\n\n|Years|Days|\n|-|-|\n|1|10|",
        type="policy",
    )
    api.patch(
        f"/documents/{leave}",
        pinned_for=["everyone"],
        supersedes=world.document(shelf, "Leave 2020", "Five."),
    )
    api.patch(f"/documents/{leave}", text="Annual leave is twelve days.")
    world.settle()
    api.patch(f"/documents/{leave}", text="Annual leave is twenty days.", valid_from="2999-01-01")
    api.post("/keys", name="helpdesk", expires_at=(timezone.now() + timedelta(days=3)).isoformat())
    api.post("/assistants", name="People desk", description="Leave and pay")
    (tmp_path / "guide.txt").write_text("A guide.")
    (tmp_path / "broken.pdf").write_text("%PDF-1.7 nothing")
    api.post(f"/sources/{furnished.source_id}/sync")
    with Wiki(is_cloud=True).running() as wiki:
        wiki.add("Open")
        connection = connect(world, "confluence", **wiki.settings)
        mirrored = api.post("/sources", location=wiki.location, collection=shelf, connection="confluence")[
            "id"
        ]
        world.settle()
    thread = person.post("/threads")["id"]
    for question in ("How long is annual leave?", "Dental cover?"):
        person.post("/answer", thread=thread, query=question)
    person.post("/memories", text="I cycle to work.")
    link = api.post(f"/users/{world.user('newcomer').id}/password-link")["url"]
    return furnished.addresses | {
        **{f"connection_new_{kind}": f"/admin/connections/new?kind={kind}" for kind in KINDS},
        **{
            f"policy{tab.replace('/', '_')}": f"/documents/{leave}{tab}" for tab in ("", "/versions", "/edit")
        },
        "wiki": f"/admin{connection}",
        "wiki_accounts": f"/admin{connection}/principals",
        "wiki_source": f"/admin/sources/{mirrored}",
        "why": f"{plan}/access?user=emma",
        "results": "/?q=annual+leave",
        "own_thread": f"/threads/{thread}",
        "narrowed": "/ask?type=faq",
        "missing": "/documents/missing",
        "sign_in": f"/t/{world.slug}",
        "forgotten": f"/t/{world.slug}/forgotten",
        "choose_password": link,
        "link_ended": "/password/used",
    }


def _pressing(path, button, typed):
    def steps(page):
        page.goto(path)
        for selector, value in typed.items():
            page.locator(selector).fill(value)
        with page.expect_navigation():
            page.locator(button).first.click()

    return steps


# Pages that only a post leads to.
POSTED = {
    "key_made": _pressing("/keys/new", "main .card .primary", {"#id_name": "laptop"}),
    "confirm": _pressing("/admin/rules", "main form.line .primary", {"#id_marking": "leave"}),
    "refused": _pressing(
        "/admin/templates/default/edit", "main .card .primary", {"textarea": "{{ user.x }}"}
    ),
    "links_made": _pressing("/admin/users/new", "main .card .primary", {"#id_username": "noor"}),
    "trial": _pressing(
        "/admin/playground", "main .primary", {"#id_query": "annual leave", "#id_user": "emma"}
    ),
}


def faults_of(page, axe, english):
    page.wait_for_load_state()
    page.evaluate(f"() => {{ {axe.axe_script} }}")
    report = page.evaluate("options => axe.run(document, options)", AXE_OPTIONS)
    faults = [f"{each['id']}: {each['nodes'][0]['html'][:160]}" for each in report["violations"]]
    if (width := page.evaluate("() => document.documentElement.scrollWidth")) > page.viewport_size["width"]:
        faults.append(f"{width} pixels wide")
    text = page.locator("body").inner_text()
    return (
        faults + page.evaluate(_UNREACHABLE) + [f"in English: {words}" for words in english if words in text]
    )


def walk(page, addresses, name, *, is_admin, is_chinese):
    english = [text for text in set(texts_in_use()) if is_chinese and re.search(r"\w+ \w+ \w+", text)]
    axe, folder, faults, refusals = Axe(), os.environ.get("SCREENSHOTS"), {}, set()

    def check(route):
        faults[route] = faults_of(page, axe, english)
        if folder:
            page.screenshot(path=Path(folder, name, f"{route}.png"), full_page=True)

    for route, address in addresses.items():
        reply = page.request.get(address)
        assert reply.status < 500, address
        if not reply.body().startswith(b"<!doctype html>") or reply.status in refusals:
            continue
        refusals |= {reply.status} - {200}
        page.goto(address)
        check(route)
    for route, steps in POSTED.items():
        if is_admin or route == "key_made":
            steps(page)
            check(route)
    assert len(faults) > 20
    assert not any(faults.values()), "\n".join(
        f"{route}: {fault}" for route in faults for fault in faults[route]
    )


_IN_CI = [("root", "en", "desktop"), ("emma", "zh-CN", "phone")]
WALKS = [
    pytest.param(
        user, locale, screen, marks=() if (user, locale, screen) in _IN_CI else pytest.mark.exhaustive
    )
    for user in ("root", "cora", "audrey", "emma")
    for locale, screen in (("en", "desktop"), ("zh-CN", "desktop"), ("en", "phone"), ("zh-CN", "phone"))
    if screen == "desktop" or user == "emma" or (user, locale) == ("root", "zh-CN")
]


@pytest.mark.parametrize(("user", "locale", "screen"), WALKS)
def test_every_page_is_fit_to_be_seen(world, visit, addresses, user, locale, screen):
    looks = {"viewport": PHONE, "color_scheme": "dark"} if screen == "phone" else {"viewport": DESKTOP}
    page = visit(user, world.password if user == "root" else PASSWORD, locale=locale, **looks)

    walk(page, addresses, f"{user}-{locale}-{screen}", is_admin=user == "root", is_chinese=locale != "en")
