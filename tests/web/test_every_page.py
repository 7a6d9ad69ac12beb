"""What holds for each route, so that a new one is covered without a new test."""

from uuid import uuid4

import pytest
from django.db import connections
from django.test import Client
from django.test.utils import CaptureQueriesContext

from accounts.models import ChangeEvent
from tests.web.visitor import Visitor
from tests.world import grant

pytestmark = pytest.mark.slow

SEARCHES = {"q": "pays", "title": "plan", "user": "root"}


def changes_in(world):
    """An export is logged among the changes, though it makes none."""
    return set(ChangeEvent.objects.filter(tenant_id=world.tenant.id).exclude(action="user.export"))


def test_every_page_opens_in_chinese_under_the_policy_and_changes_nothing(world, furnished):
    client = Visitor(world.admin, "zh-CN").client
    changes = changes_in(world)

    responses = {name: client.get(address) for name, address in furnished.addresses.items()}

    assert {name: r.status_code for name, r in responses.items() if r.status_code not in (200, 405)} == {
        "documents_bulk": 302,
        "provider_trial": 302,
    }
    assert "仪表盘" in responses["dashboard"].text
    assert changes_in(world) == changes
    for response in responses.values():
        assert "default-src 'none'" in response["Content-Security-Policy"]
        assert "no-store" in response["Cache-Control"]


def test_every_page_needs_a_sign_in_and_every_post_a_token(furnished, admin):
    forged = Client(enforce_csrf_checks=True)
    forged.cookies = admin.client.cookies

    for address in furnished.addresses.values():
        assert Client().get(address).url.startswith("/sign-in"), address
        assert "The form has expired" in forged.post(address).text, address


def test_no_page_shows_an_outsider_anything_or_lets_them_change_it(world, furnished, admin, ann, new_world):
    assert "canary" in admin.read("/", **SEARCHES)
    for outsider in (ann, new_world().admin):
        client = Visitor(outsider).client
        changes = changes_in(world)
        for name, address in furnished.addresses.items():
            shown = client.get(address, SEARCHES | {"id": furnished.document_id})
            assert b"canary" not in shown.getvalue(), address
            if outsider is ann and address.startswith("/admin"):
                assert shown.status_code == 403, address
            if name != "memories_delete":
                client.post(address, {"revoke": 1, "user": "root", "permission": "read"})
        assert changes_in(world) == changes


def test_a_hidden_document_looks_like_a_missing_one(furnished, ann):
    client, missing = Visitor(ann).client, str(uuid4())

    for address in (a for a in furnished.addresses.values() if furnished.document_id in a):
        for send in (client.get, client.post):
            hidden, absent = send(address), send(address.replace(furnished.document_id, missing))
            assert (hidden.status_code, len(hidden.content)) == (absent.status_code, len(absent.content)), (
                address
            )


def test_an_admin_without_a_grant_sees_titles_and_no_text(world, furnished):
    world.role("operators", "restricted", ["admin", "unmask"])
    client = Visitor(world.user("otto", "operators")).client

    seen = b"".join(
        client.get(address, SEARCHES).getvalue() for address in furnished.addresses.values()
    ).decode()

    assert "canary plan" in seen
    texts = ("canary pays", "DE89", "canary aim", "canary entry", "canary memory", "canary note", "Who pays")
    assert [text for text in texts if text in seen] == []


@pytest.mark.exhaustive
@pytest.mark.parametrize("junk", ["\x00", "9" * 5000], ids=["nul", "huge"])
def test_junk_in_any_field_is_no_server_error(world, furnished, admin, junk):
    for address in ("/sign-in", f"/t/{world.slug}", "/language"):
        fields = dict.fromkeys(("tenant", "username", "password", "language"), junk)
        assert Client().post(address, fields, query_params={"next": junk}).status_code < 500, address
    queries = (
        "q title user field page days version passage before id collection document since before_at next"
    )
    for address in furnished.addresses.values():
        assert admin.client.get(address, dict.fromkeys(queries.split(), junk)).status_code < 500, address
    # Deletions come last, so that the other forms still have something to change.
    for address in sorted(furnished.addresses.values(), key=lambda address: address.endswith("/delete")):
        fields = {} if address.endswith((".csv", "/file", "/export")) else admin.fields(address)
        for name in fields or ("user", "message", "documents", "q"):
            assert admin.client.post(address, fields | {name: junk}).status_code < 500, (address, name)


@pytest.mark.slow
def test_lists_make_the_same_queries_for_any_number_of_rows(world, furnished, admin):
    def counts():
        counted = {}
        for name, address in furnished.addresses.items():
            with CaptureQueriesContext(connections["default"]) as main:
                admin.client.get(address)
            counted[name] = len(main)
        return counted

    def add_rows(numbers):
        api = world.admin
        for n in numbers:
            world.role(f"role{n}")
            world.user(f"user{n}", f"role{n}")
            grants = [grant(role=f"role{n}"), grant(user=f"user{n}")]
            collection = world.collection(f"c{n}", grants=grants)
            policy = world.document(collection, f"d{n}", "See canary plan.", type="policy", settle=False)
            api.patch(f"/documents/{policy}", pinned_for=[f"role{n}"], review_date="2020-01-01")
            api.patch(f"/documents/{furnished.document_id}", text=f"Edition {n}.")
            api.post(f"/documents/{furnished.document_id}/relations", target=policy)
            for target in ("collection", "document", "project"):
                for each in grants:
                    api.post(f"/{target}s/{getattr(furnished, f'{target}_id')}/grants", **each)
            api.post("/projects", name=f"p{n}")
            api.post(f"/projects/{furnished.project_id}/entries", kind="progress", text=f"Step {n}")
            api.post("/feedback", query="what", documents=[policy])
            api.post("/memories", text=f"Fact {'x' * n} number {n}")
        world.settle()

    add_rows([1])
    counts()  # fills the caches
    few = counts()
    add_rows([2, 3])
    counts()

    assert counts() == few


def test_an_unknown_address_and_a_failure_get_pages_of_their_own(admin, monkeypatch):
    monkeypatch.setattr("knowgate.web.pages.documents.page_of", lambda *_: 1 / 0)
    admin.client.raise_request_exception = False

    assert "Go to search" in admin.read("/no/such/page", 404)
    assert "The server's log has the cause." in admin.read("/documents", 500)


def test_the_api_runs_none_of_the_pages_middleware(world, admin):
    response = admin.client.get(
        "/api/v1/collections", headers={"Authorization": f"Bearer {world.admin.key}", "Accept-Language": "zh"}
    )

    assert response.status_code == 200
    assert not hasattr(response.wsgi_request, "session")
    assert not response.cookies
    assert admin.client.get("/api/v1/collections").status_code == 401
