import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from knowgate_client import KnowgateError
from knowgate_client.langchain import KnowgateMiddleware, KnowgateRetriever, thread_of
from tests.adapters.clients import ScriptedModel, knowgate

pytestmark = pytest.mark.transactional

CHAT = {"configurable": {"thread_id": "one"}}


@pytest.fixture
def ana(world, handbook, server):
    world.document(handbook, "Leave", "Annual leave is 25 zebra days.", metadata={"team": "hr"})
    return knowgate(server, world.user("ana"))


@pytest.fixture
def revoke(world, handbook):
    return lambda: world.admin.put(f"/collections/{handbook}/grants", grants=[])


def saying(text):
    return {"messages": [("user", text)]}


def calling(name, **arguments):
    return AIMessage("", tool_calls=[{"id": "c1", "name": name, "args": arguments}])


@tool
def balance(year: int) -> str:
    """The days of leave that are left."""
    return "12 left. " + "Padding of no interest. " * 2000


def test_each_model_call_gets_a_context_within_budget_and_the_turn_is_recorded_once(ana):
    model = ScriptedModel(replies=[calling("balance", year=2027), "You have 12 of 25 [1].", "Welcome."])
    chain = [KnowgateMiddleware(ana, max_tokens=1000)]
    agent = create_agent(
        model, [balance], system_prompt="Be brief.", middleware=chain, checkpointer=InMemorySaver()
    )

    reply = agent.invoke(saying("annual leave days"), CHAT)["messages"][-1]

    for prompt in model.prompts:
        assert prompt[0].type == "system" and "Be brief." in prompt[0].content
        assert "25 zebra days" in str(prompt) and len(str([m.content for m in prompt])) < 6000
    assert [message.type for message in model.prompts[1][-2:]] == ["ai", "tool"]
    stamp = reply.response_metadata["knowgate"]
    assert stamp["tokens"] <= 1000 and [cited["title"] for cited in stamp["citations"]] == ["Leave"]

    state = asyncio.run(agent.ainvoke(saying("Thanks."), CHAT))

    assert model.last_prompt.count("You have 12 of 25") == 1
    recorded = ana.messages(thread_of(state["messages"]))
    assert [m.role for m in recorded] == ["user", "assistant", "tool", "assistant", "user", "assistant"]
    assert [m.content for m in recorded] == [message.text for message in state["messages"]]
    assert json.loads(recorded[1].tool_calls[0]["function"]["arguments"]) == {"year": 2027}


@pytest.mark.parametrize("summarised", [False, True])
def test_a_revocation_reaches_what_the_agent_still_holds(summarised, ana, revoke):
    reasoned = AIMessage(
        [{"type": "reasoning", "reasoning": "zebra thought"}, {"type": "text", "text": "25 zebra days."}]
    )
    model = ScriptedModel(replies=[reasoned, "Still zebra."])
    summariser = SummarizationMiddleware(
        ScriptedModel(replies=["A zebra summary."]), trigger=("messages", 5), keep=("messages", 2)
    )
    agent = create_agent(model, middleware=[*[summariser] * summarised, KnowgateMiddleware(ana)])
    messages = []
    for text in ("annual leave days", "Sure?"):
        messages = agent.invoke({"messages": [*messages, ("user", text)]})["messages"]
    assert "zebra thought" in model.last_prompt

    revoke()
    messages = agent.invoke({"messages": [*messages, ("user", "Say it again.")]})["messages"]

    assert ("zebra summary" in messages[0].text) == summarised
    assert "zebra" not in model.last_prompt and "annual leave days" in model.last_prompt
    assert "zebra" not in repr(ana.messages(thread_of(messages)))


def test_a_search_tool_on_the_thread_is_revoked_too(ana, revoke):
    @tool
    def look_up(query: str, runtime: ToolRuntime) -> str:
        """Searches the company's documents."""
        return str(KnowgateRetriever(ana).invoke(query, thread=thread_of(runtime.state["messages"])))

    model = ScriptedModel(replies=[calling("look_up", query="annual leave")])
    agent = create_agent(model, [look_up], middleware=[KnowgateMiddleware(ana, top_k=0)])
    messages = agent.invoke(saying("Help me."))["messages"]
    assert "zebra" not in str(model.prompts[0]) and "zebra" in model.last_prompt

    revoke()
    agent.invoke({"messages": [*messages, ("user", "Again.")]})

    assert "zebra" not in model.last_prompt


def test_one_agent_serves_many_people_and_keeps_their_conversations_apart(world, ana, agent, server):
    world.user("ben")
    model = ScriptedModel()
    chain = [
        KnowgateMiddleware(knowgate(server, agent), on_behalf_of=lambda runtime: runtime.context["user"])
    ]
    shared = create_agent(model, middleware=chain, checkpointer=InMemorySaver())

    state = shared.invoke(saying("annual leave days"), CHAT, context={"user": "ana"})

    assert ana.thread(thread_of(state["messages"])).message_count == 2
    with pytest.raises(KnowgateError, match="No such thread"):
        shared.invoke(saying("What did she ask?"), CHAT, context={"user": "ben"})
    assert len(model.prompts) == 1


def test_a_failed_call_records_nothing_and_images_reach_the_model(ana):
    model = ScriptedModel(replies=["Hello.", TimeoutError()])
    agent = create_agent(model, middleware=[KnowgateMiddleware(ana)])
    picture = HumanMessage([{"type": "image", "base64": "AAAA", "mime_type": "image/png"}])
    messages = [*agent.invoke(saying("Hi."))["messages"], picture]

    with pytest.raises(TimeoutError):
        agent.invoke({"messages": messages})
    agent.invoke({"messages": messages})

    assert model.prompts[-1][-1].content == picture.content
    assert ana.thread(thread_of(messages)).message_count == 4


def test_a_read_only_key_works_without_recording(world, ana, server):
    model = ScriptedModel()
    chain = [KnowgateMiddleware(knowgate(server, world.key("ana", read_only=True)), record=False)]

    create_agent(model, middleware=chain).invoke(
        {"messages": [("user", "Hi."), ("ai", "Ahoy."), ("user", "annual leave")]}
    )

    assert "zebra" in model.last_prompt and "Ahoy." in model.last_prompt
    assert ana.list_all("/threads") == []


def test_the_retriever_takes_options_when_made_and_when_called(ana):
    retriever = KnowgateRetriever(ana, filters={"metadata": {"team": "sales"}})

    assert retriever.invoke("annual leave") == []
    [found] = asyncio.run(retriever.ainvoke("annual leave", filters={"metadata": {"team": "hr"}}))
    assert (found.page_content, found.metadata["title"]) == ("Annual leave is 25 zebra days.", "Leave")
    assert "kg_" not in repr(retriever) + str(retriever.to_json())
