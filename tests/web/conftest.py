import re
from types import SimpleNamespace

import pytest

from knowgate.web.urls import urlpatterns
from tests.context.fake_llm import serving
from tests.live_server import server  # noqa: F401
from tests.sync.synced import unusable_connection
from tests.web.browsing import chromium, visit  # noqa: F401
from tests.web.mailbox import receiving
from tests.web.visitor import Visitor

OPEN_ROUTES = {
    "welcome",
    "sign_in",
    "openid_connect_login",
    "openid_connect_callback",
    "forgotten",
    "choose_password",
    "sign_out",
    "language",
}


@pytest.fixture
def admin(world):
    return Visitor(world.admin)


@pytest.fixture
def ann(world):
    return world.user("ann", display_name="Ann Lee", email="ann@example.com")


@pytest.fixture
def handbook(world):
    return world.collection("Handbook", "everyone")


@pytest.fixture
def llm(settings):
    with serving(settings) as fake:
        yield fake


@pytest.fixture
def furnished(world, ann, settings, tmp_path, llm_to_register):
    """One of everything, for the admin alone, and each route's address. Every text says `canary`."""
    settings.SYNC_ROOTS = [str(tmp_path)]
    api = world.admin
    collection = world.collection("canary files")
    other = world.document(collection, "canary annex", "A canary annex.", settle=False)
    document = world.document(
        collection, "canary plan", "The canary pays DE89 3704 0044 0532 0130 00.", review_date="2020-01-01"
    )
    project = api.post("/projects", name="canary project", objective="canary aim", collections=[collection])[
        "id"
    ]
    thread = api.post("/threads")["id"]
    answer = api.post("/answer", thread=thread, query="Who pays, the canary?")
    values = {
        "collection_id": collection,
        "document_id": document,
        "target_id": document,
        "kind": "document",
        "number": 1,
        "page_id": thread,
        "name": "default",
        "relation_id": api.post(f"/documents/{document}/relations", target=other, label="canary link")["id"],
        "project_id": project,
        "entry_id": api.post(f"/projects/{project}/entries", kind="decision", text="canary entry")["id"],
        "thread_id": thread,
        "memory_id": api.post("/memories", text="canary memory")["id"],
        "feedback_id": api.post("/feedback", message=answer["message"], comment="canary note")["id"],
        "question_id": api.post("/test-questions", question="canary question", document=document)["id"],
        "key_id": api.post("/keys", name="canary key")["id"],
        "source_id": api.post("/sources", location=str(tmp_path), collection=collection)["id"],
        "connection_id": (wiki := unusable_connection(world, "canary wiki")).id,
        "principal_id": wiki.principals.get().uuid,
        "rule_id": api.post("/labelling-rules", marking="Top secret", sensitivity="restricted")["id"],
        "role_id": world.role("staff")["id"],
        "user_id": api.id,
        "llm_id": api.post("/llms", name="canary model", url=llm_to_register.url, model="canary")["id"],
        "assistant_id": api.post("/assistants", name="canary desk", roles=["admin"])["id"],
    }
    world.settle()
    values["run_id"] = api.post("/test-runs")["id"]
    world.settle()
    addresses = {
        route.name: "/" + re.sub(r"<\w+:(\w+)>", lambda match: str(values[match[1]]), str(route.pattern))
        for route in urlpatterns
        if route.name not in OPEN_ROUTES
    }
    del addresses["provider_test"]  # It leads to the provider.
    addresses["intent"] = addresses["intent"].replace("default", "hr")
    addresses["user_erase"] = f"/admin/users/{world.user('leaver').id}/erase"
    return SimpleNamespace(addresses=addresses, **values)


@pytest.fixture
def mailbox(settings):
    with receiving(settings) as box:
        yield box
