"""What chat front ends add to a request, and send back."""

import json

import pytest

from tests.adapters.clients import headers_of
from tests.context import vendors
from tests.context.fake_llm import Step
from tests.context.vendors import CALL, SIGNATURE, THOUGHT

QUESTION = {"role": "user", "content": "How many days of annual leave?"}
OFF_TOPIC = {"role": "user", "content": "Who won the cup?"}
RESULT = {"role": "tool", "tool_call_id": "call_1", "content": "12 left"}


def tool(name, description=""):
    return {"type": "function", "function": {"name": name, "description": description}}


BUILT_IN = [
    tool(name, "Use this whenever it could help with what the user has asked for. " * 15)
    for name in ("get_current_timestamp", "query_knowledge_bases", *(f"built_in_{n}" for n in range(60)))
]


@pytest.fixture
def chat(world, client, handbook, llm):
    ann = world.user("ann")
    world.document(handbook, "Leave", "Annual leave is 25 days for staff in Berlin.")

    def chat(*messages, **fields):
        body = {"model": "knowgate", "messages": messages} | fields
        response = client.post("/v1/chat/completions", body, "application/json", headers=headers_of(ann))
        assert response.status_code == 200, response.content
        return (
            response.getvalue().decode() if fields.get("stream") else response.json()["choices"][0]["message"]
        )

    return chat


def test_open_webuis_own_tools_leave_retrieval_and_the_plain_refusal(chat, llm):
    tools = [tool("balance"), *BUILT_IN]

    assert "I found nothing" in chat(OFF_TOPIC, tools=tools)["content"]
    assert llm.requests == []
    chat(QUESTION, tools=tools)

    offered = [each["function"]["name"] for each in llm.requests[0]["tools"]]
    assert offered[:2] == ["balance", "get_current_timestamp"] and "query_knowledge_bases" not in offered
    assert "25 days" in llm.received


def test_with_nothing_found_an_agents_model_may_call_a_tool_and_invent_nothing(chat, llm):
    llm.script = [Step("Spain did."), Step("Spain did."), Step(None, tool_calls=[CALL])]

    assert "I found nothing" in chat(OFF_TOPIC, tools=[tool("balance")])["content"]
    streamed = chat(OFF_TOPIC, tools=[tool("balance")], stream=True)
    assert "I found nothing" in streamed and "Spain" not in streamed
    assert chat(OFF_TOPIC, tools=[tool("balance")])["tool_calls"][0]["id"] == "call_1"


@pytest.mark.parametrize(
    ("vendor", "handed_back"), [(vendors.deepseek, THOUGHT), (vendors.gemini, SIGNATURE)]
)
def test_a_tool_loop_goes_on_whatever_the_client_keeps(chat, llm, vendor, handed_back):
    llm.vendor = vendor
    first = chat(QUESTION, tools=[tool("balance")])

    assert chat(QUESTION, first, RESULT, tools=[tool("balance")])["content"] == "Fine."
    assert len(llm.requests) == 2 and handed_back in json.dumps(llm.requests[1]["messages"][-2])
    assert chat(QUESTION, {"role": "assistant", "tool_calls": [CALL]}, RESULT)["content"] == "Fine."


def test_reasoning_that_repeats_a_revoked_source_is_withheld(world, chat, llm, handbook):
    thought = "Annual leave is 25 days for staff in Berlin."
    llm.script = [Step(None, tool_calls=[CALL], fields={"reasoning_content": thought})]
    first = chat(QUESTION, tools=[tool("balance")])
    world.admin.put(f"/collections/{handbook}/grants", grants=[])

    chat(QUESTION, first, RESULT, tools=[tool("balance")])

    assert "Berlin" not in json.dumps(llm.requests[1])


def test_an_unsupported_sentence_is_noted_under_the_sources_and_not_sent_back(chat, llm):
    llm.says("It is 30 days [1].")

    first = chat(QUESTION)
    chat(QUESTION, first, QUESTION)

    assert first["content"].endswith("Not in the cited source: 30")
    assert llm.requests[1]["messages"][-2]["content"] == "It is 30 days."
