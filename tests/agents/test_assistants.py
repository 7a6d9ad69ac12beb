"""Assistants, and the registry of models."""

import json

from tests.adapters.clients import headers_of
from tests.adapters.test_mcp import call  # noqa: F401
from tests.agents.conftest import BONUS, LEAVE, VPN
from tests.context.fake_llm import serving


def test_an_assistant_only_narrows(company):
    admin, ann, hui = company.admin, company.ann, company.hui
    everything = f"{LEAVE} {VPN} {BONUS}"
    assert hui.titles(everything, assistant="it") == ["vpn"]
    assert ann.titles(everything, assistant="HR") == ["leave"]
    assert ann.titles(everything, assistant="HR", filters={"collections": []}) == []

    admin.patch(f"/assistants/{company.ids['HR']}", roles=["hr"])
    hidden, missing = (ann.post("/context", 404, query=LEAVE, assistant=name) for name in ("HR", "Nobody"))
    assert hidden == missing
    assert [(each["name"], each["instructions"]) for each in ann.get("/assistants")["results"]] == [
        ("IT", None)
    ]

    tied = company.world.key("bot", delegate=True, assistant="HR")
    tied.acting_for("ann").get("/me", 403)
    tied.acting_for("hui").get(f"/documents/{company.ids['vpn']}/text", 404)
    assert tied.acting_for("hui").post("/answer", 403, query=VPN, assistant="IT")["code"] == "other_assistant"
    assert admin.delete(f"/assistants/{company.ids['HR']}", 409)["code"] == "in_use"


def test_deleting_its_last_collection_or_role_lifts_no_limit(company):
    admin, role = company.admin, company.world.role("temps")
    empty = company.world.collection("Empty", "everyone")
    admin.post("/assistants", name="Narrow", collections=["Empty"])
    admin.post("/assistants", name="Temps", roles=["temps"])
    admin.delete(f"/collections/{empty}")
    admin.delete(f"/roles/{role['id']}")

    assert company.ann.search(LEAVE, assistant="Narrow") == []
    company.ann.post("/search", 404, query=LEAVE, assistant="Temps")


def test_it_binds_its_instructions_and_budget_and_a_thread_keeps_it(company):
    admin, ann = company.admin, company.ann
    admin.put("/templates/desk", body="You staff the desk.")
    admin.put("/budget-profiles/small", max_tokens=2000, output_reserve=500)
    admin.patch(f"/assistants/{company.ids['IT']}", template="desk", budget="small")
    thread = ann.post("/threads", assistant="IT")["id"]

    context = ann.post("/context", query=VPN, thread=thread, system="Be brief.", max_tokens=50_000)

    assert context["messages"][0]["content"].startswith("You staff the desk.\nBe IT.\nBe brief.")
    assert (context["assistant"], context["max_tokens"]) == ("IT", 2000)
    assert ann.post("/context", query=VPN, assistant="IT", max_tokens=900)["max_tokens"] == 900
    ann.post("/context", 400, query=VPN, assistant="IT", template="hr")
    for used in ("/templates/desk", "/budget-profiles/small", f"/llms/{company.ids['cloud']}"):
        assert admin.delete(used, 409)["code"] == "in_use"


def test_what_cannot_work_is_refused_when_it_is_saved(company):
    admin = company.admin
    admin.put("/templates/needy", body="Greet {{ customer }}.")
    refused = [
        {"template": "nowhere"},
        {"template": "needy"},
        {"budget": "nowhere"},
        {"llms": ["nowhere"]},
        {"roles": ["nowhere"]},
        {"budget": "4k", "instructions": "Be very kind. " * 1000},
        {"name": "a:b"},
    ]
    for fields in refused:
        admin.post("/assistants", 400, **{"name": "New"} | fields)
    for name in ("hr", "Knowgate"):
        admin.post("/assistants", 409, name=name)
    company.ann.post("/assistants", 403, name="Mine")


def test_the_chat_endpoint_lists_assistants_as_models(company, client):
    company.admin.patch(f"/assistants/{company.ids['HR']}", roles=["hr"])
    shared = company.world.key("bot", delegate=True)

    def models(api):
        return [model["id"] for model in client.get("/v1/models", headers=headers_of(api)).json()["data"]]

    def complete(api, model):
        body = {"model": model, "messages": [{"role": "user", "content": VPN}]}
        return client.post("/v1/chat/completions", body, "application/json", headers=headers_of(api))

    assert models(shared) == models(company.hui) == ["knowgate", "HR", "IT"]
    assert models(shared.acting_for("ann")) == ["knowgate", "IT"]
    assert models(company.world.key("bot", delegate=True, assistant="IT")) == ["IT"]
    assert complete(company.ann, "HR").json()["error"]["code"] == "model_not_found"
    usage = complete(company.ann, "IT").json()["usage"]
    assert usage == {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010}


def test_an_mcp_agent_finds_its_way_and_keeps_a_thread(company, call):  # noqa: F811
    ann = company.ann
    company.admin.post(
        "/projects", name="Move", objective="New office.", grants=[{"user": "ann", "permission": "read"}]
    )
    company.admin.post("/projects", name="Hidden")

    def names(tool, **arguments):
        return [each["name"] for each in call(ann, tool, **arguments)["results"]]

    assert (names("list_assistants"), names("list_projects")) == (["HR", "IT"], ["Move"])
    assert (names("list_collections"), names("list_collections", assistant="HR")) == (
        ["Handbook", "IT"],
        ["Handbook"],
    )
    thread = call(ann, "start_thread", assistant="IT", project="Move")["id"]
    built = call(ann, "build_context", query=VPN, thread=thread, updated_after="2020-01-01")
    assert "Be IT." in built["context"] and built["citations"][0]["updated_at"]
    said = [{"role": "user", "content": VPN}, {"role": "assistant", "content": "In the portal."}]
    assert call(ann, "add_messages", thread=thread, messages=said) == {"message_count": 2}
    company.admin.delete(f"/documents/{company.ids['vpn']}")
    assert [message["withheld"] for message in ann.get(f"/threads/{thread}/messages")["results"]] == [
        False,
        True,
    ]


def test_only_default_models_serve_without_an_assistant(company, settings):
    ann = company.ann
    assert ann.post("/answer", query=LEAVE)["reason"] == "no_model"
    company.admin.patch(f"/llms/{company.ids['cloud']}", default=True)
    assert ann.post("/answer", query=LEAVE)["llm"] == "cloud"
    with serving(settings):
        assert ann.post("/answer", query=LEAVE)["llm"] == "default"
        own = company.admin.get("/llms")["results"][0]
        assert (own["name"], own["url"]) == ("default", None)
        company.admin.patch(f"/llms/{own['id']}", 409, max_sensitivity="restricted")


def test_a_models_secrets_are_sent_to_it_and_shown_to_nobody(company):
    admin, path = company.admin, f"/llms/{company.ids['cloud']}"
    options = {"extra_body": {"temperature": 0}}
    admin.patch(path, key="sk-hidden", headers={"X-Gateway": "gw-hidden"}, options=options)

    assert admin.post(f"{path}/test")["ok"]

    sent = company.cloud.headers[-1]
    assert (sent["Authorization"], sent["X-Gateway"]) == ("Bearer sk-hidden", "gw-hidden")
    assert company.cloud.requests[-1]["temperature"] == 0
    assert "hidden" not in json.dumps([admin.get("/llms"), admin.get("/audit")])
    assert "enter it again" in admin.patch(path, 400, url=company.local.url)["detail"]
    company.hui.get("/llms", 403)


def test_a_model_is_reached_only_where_the_operator_allows(company, settings):
    url = company.cloud.url
    company.admin.post("/llms", 400, name="new", model="m", url=url.replace("//", "//user:secret@"))
    company.admin.post("/llms", 400, name="new", model="m", url=url, headers={"Host": "other"})
    settings.OUTBOUND_HOSTS = []

    assert company.admin.post("/llms", 403, name="new", model="m", url=url)["code"] == "host_not_allowed"
    assert company.ann.post("/answer", query=LEAVE, assistant="HR")["reason"] == "model_failed"
    assert company.cloud.requests == company.local.requests == []
