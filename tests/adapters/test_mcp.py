import asyncio
import json
from uuid import uuid4

import pytest

from knowgate.adapters.mcp import tools
from tests.adapters.clients import headers_of, http, mcp_session
from tests.world import Api


def post(client, api, body, path="/mcp", **headers):
    headers = headers_of(api) | {"Accept": "application/json, text/event-stream"} | headers
    return client.post(path, body, content_type="application/json", headers=headers)


@pytest.fixture
def call(client):
    def call(api, tool, **arguments):
        body = {
            "jsonrpc": "2.0",
            "id": 1,
            "method": "tools/call",
            "params": {"name": tool, "arguments": arguments},
        }
        result = post(client, api, body).json()["result"]
        return result["content"][0]["text"] if result.get("isError") else result["structuredContent"]

    return call


@pytest.mark.transactional
@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_official_client_uses_every_tool(mode, version, world, handbook, agent, server):
    leave = world.document(handbook, "Leave", "Staff get 25 days of annual leave.")
    world.user("ana")

    async def use():
        async with mcp_session(server, agent, mode) as client:
            assert client.protocol_version == version
            listed = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert list(listed)[:5] == ["search", "fetch", "build_context", "remember", "recall"]
            assert [name for name, tool in listed.items() if not tool.annotations.read_only_hint] == [
                "remember",
                "answer",
                "start_thread",
                "add_messages",
            ]
            nobody = await client.call_tool("search", {"query": "leave"})
            assert nobody.is_error and "X-On-Behalf-Of" in nobody.content[0].text

        async with mcp_session(server, agent.acting_for("ana"), mode) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert [json.loads(item.text) for item in result.content] == [result.structured_content]
                return result.structured_content

            [found] = (await call("search", query="annual leave"))["results"]
            assert (found["id"], found["title"], found["url"]) == (
                leave,
                "Leave",
                f"{server}/documents/{leave}",
            )
            assert (await call("fetch", id=leave))["text"].strip() == "Staff get 25 days of annual leave."
            await call("remember", text="I take my annual leave in August.")
            assert "August" in (await call("recall", query="annual leave"))["results"][0]["text"]
            built = await call("build_context", query="annual leave", max_tokens=300)
            assert "25 days" in built["context"] and "August" in built["context"]
            assert built["tokens"] <= 300 and built["citations"][0]["id"] == leave

    asyncio.run(use())


@pytest.mark.transactional
def test_a_java_client_that_offers_http2_is_heard(world, server, caplog):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": ""}
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}

    assert http(server, world.admin).post("/mcp", json=ping, headers=offer).json()["result"] == {}
    assert "upgrade" not in caplog.text


def test_a_hidden_document_is_fetched_like_a_missing_one(world, call):
    hidden, ana = world.document(world.collection("Board"), "Minutes", "Secret."), world.user("ana")

    assert (
        call(ana, "fetch", id=hidden) == call(ana, "fetch", id=str(uuid4())) == "not_found: No such document."
    )


def test_a_long_document_comes_in_parts_that_add_up(world, handbook, call, monkeypatch):
    monkeypatch.setattr(tools, "FETCH_CHARACTERS", 100)
    document = world.document(handbook, "Long", "差旅标准 and more. " * 20)
    text, offset = "", 0
    while offset is not None:
        part = call(world.admin, "fetch", id=document, offset=offset)
        assert 0 < len(part["text"]) <= 100
        text, offset = text + part["text"], part["next_offset"]

    assert text == world.admin.get(f"/documents/{document}/text")["text"]


@pytest.mark.parametrize("link", ["sources", "search", "fetch", "build_context"])
def test_a_memory_goes_with_the_document_that_it_came_from(link, world, handbook, call):
    document, ana = world.document(handbook, "Bonus", "The bonus pool is 9%."), world.user("ana")
    origin = {"sources": [document]} if link == "sources" else {"thread": ana.post("/threads")["id"]}
    if link != "sources":
        call(ana, link, **origin, **({"id": document} if link == "fetch" else {"query": "bonus pool"}))
    call(ana, "remember", text="The bonus pool is 9%.", **origin)
    assert call(ana, "recall", query="bonus pool")["results"]

    world.admin.put(f"/collections/{handbook}/grants", grants=[])

    assert call(ana, "recall", query="bonus pool")["results"] == []


@pytest.mark.parametrize("tool", ["search", "build_context", "recall"])
def test_tools_take_earlier_turns_and_a_long_paste(tool, world, handbook, call):
    world.document(handbook, "Leave", "Contractors get 10 days of annual leave.")
    for number in range(3):
        world.document(handbook, f"Badges {number}", f"Contractors: badges for contractors, desk {number}.")
    call(world.admin, "remember", text="Contractors get 10 days of annual leave.")
    options = {"search": {"top_k": 1}, "recall": {"min_relevance": 0.5}}.get(tool, {})
    first = {"role": "user", "content": "How many days of annual leave do staff get?"}
    log = "\n".join(f"2026-03-01 10:{n % 60:02}:07 WARN pool[{n * 7919}] slow" for n in range(400))
    for arguments in (
        {"query": "And contractors?", "messages": [first]},
        {"messages": [first, {"role": "user", "content": "And contractors?"}]},
    ):
        assert "10 days" in str(call(world.admin, tool, **arguments, **options))
    loose = {"min_relevance": 0} if tool == "recall" else {}
    pasted = call(world.admin, tool, query=f"{log}\n\nHow much annual leave do contractors get?", **loose)
    assert isinstance(pasted, dict) and (tool == "build_context" or "10 days" in str(pasted))


def test_tools_say_how_sure_they_are_and_what_they_corrected(world, handbook, call):
    world.document(handbook, "Leave", "Contractors get 10 days of annual leave.")
    found = call(world.admin, "search", query="annual leave for contractros")
    assert (found["confidence"], found["corrections"]) == ("high", {"contractros": "contractors"})
    assert call(world.admin, "build_context", query="annual leave")["confidence"] == "high"
    assert call(world.admin, "build_context", query="Who won the cup?")["confidence"] == "none"


def test_a_bad_call_tells_the_model_what_to_correct(world, call, client):
    assert call(world.admin, "search") == "invalid: query: Field required"
    assert "NUL" in call(world.admin, "search", query="a\x00")
    assert "query" in call(world.admin, "recall", query=" ")
    assert "project: unknown field" in call(world.admin, "remember", text="Share this.", project="Harbor")
    assert call(world.admin, "build_context", query="leave", max_tokens=5).startswith("budget_too_small")
    assert call(world.key("root", read_only=True), "remember", text="I like tea.").startswith("read_only")
    unknown = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "erase"}}
    assert post(client, world.admin, unknown).json()["error"]["code"] == -32602
    assert post(client, world.admin, "{not json").status_code == 400


def test_the_endpoint_refuses_bad_keys_origins_and_methods(world, client, settings):
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    refused = post(client, Api("kg_wrong"), ping)
    assert (refused.status_code, refused.json()["error"]) == (401, "invalid_token")
    assert f'"{settings.PUBLIC_URL}/.well-known/oauth-protected-resource/mcp"' in refused["WWW-Authenticate"]
    assert client.get("/mcp", headers=headers_of(world.admin)).status_code == 405

    assert post(client, world.admin, ping, Origin="https://desk.example").status_code == 403
    settings.MCP_ALLOWED_ORIGINS = ["https://desk.example"]
    accepted = post(client, world.admin, ping, "/mcp/", Origin="https://desk.example")
    assert (accepted.status_code, accepted["Cache-Control"]) == (200, "no-store")


def test_a_page_at_a_listed_origin_can_ask_and_read_the_challenge(world, provider, client, settings):
    settings.MCP_ALLOWED_ORIGINS = ["https://Desk.example/"]
    provider.register(world, token_scopes="api://knowgate/ask")
    metadata, origin = "/.well-known/oauth-protected-resource/mcp", "https://desk.example"
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,mcp-name",
    }

    for path in ("/mcp", f"/mcp/{world.slug}", metadata):
        allowed = client.options(path, headers=asking | {"Origin": origin})
        assert (allowed.status_code, allowed["Access-Control-Allow-Origin"]) == (204, origin)
        assert allowed["Access-Control-Allow-Headers"] == "authorization,mcp-name"
        assert "Access-Control-Allow-Credentials" not in allowed
        other = client.options(path, headers=asking | {"Origin": "https://desk.example.org"})
        assert other.status_code == 403 and "Access-Control-Allow-Origin" not in other
    challenge = post(client, Api("kg_wrong"), {}, Origin=origin)
    described = client.get(metadata, headers={"Origin": origin})

    assert "WWW-Authenticate" in challenge["Access-Control-Expose-Headers"]
    assert challenge["WWW-Authenticate"].endswith(', scope="api://knowgate/ask"')
    assert described["Access-Control-Allow-Origin"] == origin
    assert described.json()["scopes_supported"] == ["api://knowgate/ask"]


def test_metadata_sends_a_client_to_its_own_tenants_provider(world, new_world, provider, client, settings):
    path = "/.well-known/oauth-protected-resource/mcp"
    assert client.get(path).json()["authorization_servers"] == [provider.issuer]

    provider.register(new_world(), issuer=f"{provider.issuer}/other")

    assert client.get(path).status_code == 404
    challenge = post(client, Api(""), {}, f"/mcp/{world.slug}")["WWW-Authenticate"]
    metadata = client.get(challenge.split('"')[1].removeprefix(settings.PUBLIC_URL)).json()
    assert metadata["authorization_servers"] == [provider.issuer]
    assert metadata["resource"] == f"{settings.PUBLIC_URL}/mcp/{world.slug}"
