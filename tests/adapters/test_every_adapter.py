"""The same cases through every adapter, with the real clients and a running server."""

import asyncio
from functools import partial

import httpx
import openai
import pytest
from langchain.agents import create_agent
from mcp import MCPError

from knowgate_client import AsyncKnowgate, KnowgateError
from knowgate_client.langchain import KnowgateMiddleware, KnowgateRetriever
from tests.adapters import clients
from tests.world import Api, grant

pytestmark = [pytest.mark.transactional, pytest.mark.slow]

QUESTION = "severance payment terms"
CARD = "4111 1111 1111 1111"
CANARIES = ("zebra-body", "zebra-title", "zebra-metadata")
REFUSALS = (KnowgateError, openai.APIStatusError, httpx.HTTPStatusError, MCPError)


def rest(method, server, api, document):
    return getattr(clients.knowgate(server, api, retries=0), method)(QUESTION).model_dump_json()


def async_stream(server, api, document):
    async def read():
        async with AsyncKnowgate(
            server, api.key, retries=0, http=httpx.AsyncClient(verify=clients.TLS)
        ) as client:
            person = client.on_behalf_of(api.on_behalf_of) if api.on_behalf_of else client
            return repr([piece async for piece in person.stream_answer(QUESTION)])

    return asyncio.run(read())


def mcp(tool, mode, server, api, document):
    arguments = {"id": document} if tool == "fetch" else {"query": QUESTION}
    return clients.mcp_call(server, api, tool, mode, **arguments).model_dump_json()


def chat(stream, server, api, document):
    messages = [{"role": "user", "content": QUESTION}]
    reply = clients.openai(server, api).chat.completions.create(
        model="knowgate", messages=messages, stream=stream
    )
    if not stream:
        return reply.model_dump_json()
    return "".join(
        f"{chunk.choices[0].delta.content or ''}{chunk.choices[0].delta.model_extra or ''}" for chunk in reply
    )


def dify(server, api, document):
    body = {"knowledge_id": "all", "query": QUESTION, "retrieval_setting": {"top_k": 5, "score_threshold": 0}}
    return clients.http(server, api).post("/dify/retrieval", json=body).raise_for_status().text


def retriever(server, api, document):
    return repr(KnowgateRetriever(clients.knowgate(server, api, retries=0)).invoke(QUESTION))


def middleware(server, api, document):
    model = clients.ScriptedModel()
    chain = [KnowgateMiddleware(clients.knowgate(server, api, retries=0))]
    state = create_agent(model, middleware=chain).invoke({"messages": [("user", QUESTION)]})
    return model.last_prompt + repr(state)


ADAPTERS = {
    "search": partial(rest, "search"),
    "context": partial(rest, "context"),
    "answer, streamed and async": async_stream,
    "mcp search": partial(mcp, "search", "auto"),
    "mcp search, older handshake": partial(mcp, "search", "legacy"),
    "mcp fetch": partial(mcp, "fetch", "auto"),
    "mcp build_context": partial(mcp, "build_context", "auto"),
    "chat": partial(chat, False),
    "chat, streamed": partial(chat, True),
    "dify": dify,
    "langchain retriever": retriever,
    "langchain middleware": middleware,
}


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_hidden_and_revoked_text_leaves_through_no_adapter(
    adapter, world, new_world, agent, provider, server
):
    world.role("hr", "confidential")
    people = world.collection("People", "hr", sensitivity="confidential")
    text = f"The severance payment terms are zebra-body, charged to card {CARD}."
    secret = world.document(people, "Plan zebra-title", text, metadata={"case": "zebra-metadata"})
    ana, ben = world.user("ana", "hr", email="ana@example.com"), world.user("ben")
    as_ana = {"key": ana, "agent": agent.acting_for("ana"), "token": Api(provider.token("ana"))}

    def served(api):
        output = ""
        try:
            output = ADAPTERS[adapter](server, api, secret)
        except* REFUSALS:
            pass
        assert CARD not in output
        return [canary for canary in (*CANARIES, secret) if canary in output]

    for way, api in as_ana.items():
        assert "zebra-body" in served(api), way
    audited = world.admin.get("/audit", document=secret, user="ana")["results"]
    assert {entry["via"] for entry in audited} == {None, "bot"}
    assert len(audited) == len(as_ana)

    outsiders = {
        "no grant": ben,
        "an agent for someone without a grant": agent.acting_for("ben"),
        "an agent for nobody": agent,
        "a key that cannot delegate": ben.acting_for("ana"),
        "a key below the label": world.key("ana", max_sensitivity="internal"),
        "another tenant's admin": new_world().admin,
    }
    for case, api in outsiders.items():
        assert served(api) == [], case

    # No job runs from here on, so the indexes go on saying that Ana may read it.
    set_grants = partial(world.admin.put, f"/collections/{people}/grants")
    set_label = partial(world.admin.patch, f"/documents/{secret}")
    set_ana = partial(world.admin.patch, f"/users/{ana.id}")
    scim_path = f"/scim/v2/Users/{ana.id}"

    def set_active(value):
        body = {"Operations": [{"op": "Replace", "path": "active", "value": value}]}
        clients.http(server, world.admin).patch(scim_path, json=body).raise_for_status()

    revocations = [
        ("key", lambda: set_grants(grants=[]), lambda: set_grants(grants=[grant(role="hr")])),
        ("token", lambda: set_ana(roles=[]), lambda: set_ana(roles=["hr"])),
        ("agent", lambda: set_label(sensitivity="restricted"), lambda: set_label(sensitivity="confidential")),
        ("agent", lambda: set_active("False"), lambda: set_active("True")),
    ]
    for number, (way, revoke, restore) in enumerate(revocations):
        revoke()
        assert served(as_ana[way]) == [], number
        restore()
        assert "zebra-body" in served(as_ana[way]), number
    world.admin.delete(f"/documents/{secret}")
    assert served(ana) == []
