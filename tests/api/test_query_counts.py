"""A request makes a bounded number of SQL queries, however many rows it returns."""

from contextlib import ExitStack

import pytest
from django.db import connections
from django.test.utils import CaptureQueriesContext

from accounts.models import Principal
from tests.sync.synced import unusable_connection
from tests.world import grant

pytestmark = pytest.mark.slow

MOST_FOR_A_LIST = 20
MOST = {"/search": 15, "/context": 50, "/attention": 30}
QUESTION = "When is the canteen open?"


class Growing:
    """A tenant in which every list gets longer with each call of `grow`."""

    def __init__(self, world, share, model_url):
        self.model_url = model_url
        self.world, self.share, self.size = world, share, 0
        self.ids = {
            "collection": (collection := world.collection("Notes")),
            "document": world.document(collection, "Canteen", "The canteen is open at noon."),
            "project": world.admin.post("/projects", name="Apollo")["id"],
            "thread": world.admin.post("/threads")["id"],
            "source": world.admin.post("/sources", location=str(share), collection=collection)["id"],
            "connection": unusable_connection(world, "Wiki").id,
            "user": world.admin.id,
            "name": "house",
        }

    def grow(self):
        self.size += 1
        world, admin, ids, name = self.world, self.world.admin, self.ids, f"n{self.size}"
        text = f"The canteen is open in wing {name} at {self.size} o'clock. See Canteen."
        role, person = world.role(name)["id"], world.user(name, name).id
        unusable_connection(world, name)
        account = Principal.objects.create(
            connection_id=ids["connection"], key=name, is_account=True, user_id=person
        )
        account.roles.add(role)
        Principal.objects.create(
            connection_id=ids["connection"], key=f"free {name}", login="ROOT", is_account=True
        )
        grants = [grant(role=name), grant(user=name)]
        collection = world.collection(name, grants=grants)
        document = world.document(collection, name, text, settle=False, type="policy", grants=grants)
        admin.patch(f"/documents/{ids['document']}", text=f"Edition {name}. The canteen is open.")
        admin.post(f"/documents/{ids['document']}/relations", target=document)
        for kind in ("collection", "document", "project"):
            for each in grants:
                admin.post(f"/{kind}s/{ids[kind]}/grants", **each)
        (self.share / f"{name}.txt").write_text(text)
        (self.share / name).mkdir()
        admin.post("/sources", location=str(self.share / name), collection=collection)
        admin.post(f"/sources/{ids['source']}/sync")
        world.settle()
        admin.patch(f"/documents/{document}", pinned_for=["admin"], review_date="2020-01-01")
        admin.post("/projects", name=name, collections=[collection], grants=grants)
        admin.post(f"/projects/{ids['project']}/entries", kind="decision", text=text, sources=[document])
        admin.post("/memories", text=text, sources=[document])
        admin.post("/context", query=QUESTION, thread=ids["thread"], project=ids["project"])
        for thread in (ids["thread"], admin.post("/threads")["id"]):
            message = admin.post("/answer", query=f"Is the canteen open in wing {name}?", thread=thread)[
                "message"
            ]
        admin.post("/feedback", message=message, comment="Wrong.")
        admin.post("/answer", query=f"zebra{name}")
        admin.post("/test-questions", question=f"Where is {name}?", document=document)
        admin.post("/labelling-rules", marking=f"Only for {name}", sensitivity="restricted")
        admin.post("/group-mappings", group=name, role=name)
        for template in (name, "house"):
            admin.put(f"/templates/{template}", body=f"Be kind to {name}.")
        admin.post("/llms", name=name, url=self.model_url, model=name)
        admin.post("/assistants", name=name, llms=[name], roles=[name, "admin"])
        admin.post("/feedback", query=QUESTION, assistant=name)
        world.key(name, assistant=name).get(f"/documents/{ids['document']}/text")
        admin.put(f"/intents/{name}", keywords=[name])
        admin.put(f"/budget-profiles/{name}", max_tokens=2000)
        world.settle()
        self.ids["run"] = admin.post("/test-runs")["id"]
        world.settle()

    def filled(self, route):
        ids = {f"{kind}_id": id_ for kind, id_ in self.ids.items()} | self.ids
        return route.format(**ids, target_id=self.ids.get(route.split("/")[1].removesuffix("s")))

    def measure(self, method, route, body):
        """How many rows came back, and the queries of a second call, whose caches are warm."""
        self.world.admin.call(method, self.filled(route), body)
        with ExitStack() as stack:
            captured = [stack.enter_context(CaptureQueriesContext(each)) for each in connections.all()]
            reply = self.world.admin.call(method, self.filled(route), body)
        queries = [query["sql"] for each in captured for query in each if "SAVEPOINT" not in query["sql"]]
        rows = reply["results"] if "results" in reply else reply["citations"]
        return sum(row.get("total", 1) for row in rows), queries


def list_routes(client):
    schema = client.get("/api/v1/openapi.json").json()
    for path, methods in schema["paths"].items():
        reply = methods.get("get", {}).get("responses", {}).get("200", {}).get("content", {})
        model = reply.get("application/json", {}).get("schema", {}).get("$ref", "").rpartition("/")[2]
        if "results" in schema["components"]["schemas"].get(model, {}).get("properties", {}):
            yield path.removeprefix("/api/v1")


def test_queries_do_not_grow_with_the_rows(world, client, settings, tmp_path, llm_to_register):
    settings.SYNC_ROOTS = [str(tmp_path)]
    tenant = Growing(world, tmp_path, llm_to_register.url)
    in_project = {"query": QUESTION, "thread": tenant.ids["thread"], "project": tenant.ids["project"]}
    calls = {route: ("get", route, None) for route in list_routes(client)} | {
        "/audit": ("get", "/audit", {"limit": 500}),
        "/usage": ("get", "/usage", {"by": "assistant"}),
        "/audit/readers": ("get", "/audit/readers", {"document": tenant.ids["document"]}),
        "/search": ("post", "/search", {"query": QUESTION, "top_k": 100}),
        "/context": ("post", "/context", in_project),
        "/memories/search": ("post", "/memories/search", {"query": QUESTION, "min_relevance": 0}),
    }
    assert {"/documents", "/threads/{thread_id}/messages"} < calls.keys()

    def measure_after(rounds):
        for _ in range(rounds):
            tenant.grow()
        return {route: tenant.measure(*call) for route, call in calls.items()}

    # By the second round there is a row of each kind, such as a source in an old version.
    few, many = measure_after(2), measure_after(1)

    accounts = world.admin.get(tenant.filled("/connections/{connection_id}/principals"))["results"]
    assert [account["suggested_user"] for account in accounts[-2:]] == [None, "root"]
    for route, (rows, queries) in many.items():
        assert rows > few[route][0], route
        bound = min(len(few[route][1]), MOST.get(route, MOST_FOR_A_LIST))
        assert len(queries) <= bound, "\n".join([route, *queries])
