"""Headless Chromium, over the real server."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

PASSWORD = "correct horse battery"
PATIENCE_MS = 30_000


@pytest.fixture(scope="module")
def chromium(django_db_setup):
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright keeps an event loop on this thread, though nothing here runs concurrently.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        expect.set_options(timeout=PATIENCE_MS)
        # The whole browser spends seconds on its own window for each visitor.
        program = shutil.which("chromium-headless-shell") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def visit(chromium, server, world):
    """Signs in by keyboard. A script error, dialog, blocked resource or outside call fails the test."""
    trouble, contexts = [], []

    def sign_in(username=None, password=PASSWORD, **options):
        contexts.append(chromium.new_context(base_url=server, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", trouble.append)
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: "Content Security Policy" in said.text and trouble.append(said.text))
        page.on("request", lambda sent: sent.url.startswith((server, "data:")) or trouble.append(sent.url))
        if username is None:
            return page
        page.goto(f"/t/{world.slug}")
        expect(page.locator("#id_username")).to_be_focused()
        page.keyboard.insert_text(username)
        page.keyboard.press("Tab")
        page.keyboard.insert_text(password)
        with page.expect_navigation():
            page.keyboard.press("Enter")
        return page

    yield sign_in
    for context in contexts:
        context.close()
    assert trouble == []


def click(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).click()


def search(page, query, button="Search"):
    page.goto("/")
    page.get_by_role("searchbox").fill(query)
    click(page, button)
