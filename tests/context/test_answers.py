import json
from importlib import import_module

import pytest
from django.apps import apps
from hypothesis import given
from hypothesis import strategies as st

from accounts.errors import Conflict
from context.answers.answering import answer_stream
from context.answers.citing import CitationCheck
from context.request import ContextRequest
from tests.context.checks import call, recount
from tests.context.fake_llm import Step

QUESTION = "How many days of annual leave?"


@pytest.fixture
def leave(world, handbook):
    text = "The office closes at six. Employees get 25 days of annual leave. Dogs are welcome."
    return world.document(handbook, "Handbook", text)


def events(api, **body):
    response = api.send("post", "/answer", body | {"stream": True})
    assert response["Content-Type"] == "text/event-stream"
    blocks = b"".join(response.streaming_content).decode().strip().split("\n\n")
    return [(name[7:], json.loads(data[6:])) for name, data in (block.split("\n") for block in blocks)]


def transcript(api, thread):
    return [message["content"] for message in api.get(f"/threads/{thread}/messages")["results"]]


def test_without_a_model_it_quotes_and_says_so(ann, leave):
    result = ann.post("/answer", query=QUESTION)
    assert (result["mode"], result["reason"]) == ("extractive", "no_model")
    assert result["answer"].startswith("From the sources:\n\n") and result["answer"].endswith(" [1]")
    assert "Employees get 25 days of annual leave." in result["answer"]
    assert [citation["document"]["id"] for citation in result["citations"]] == [leave]
    assert events(ann, query=QUESTION) == [("delta", {"text": result["answer"]}), ("done", result)]


@pytest.mark.parametrize(
    ("query", "says"), [("Who painted Guernica?", "found nothing"), ("谁画的？", "没有找到")]
)
def test_with_nothing_relevant_it_says_so_and_asks_no_model(world, ann, handbook, leave, llm, query, says):
    policy = world.document(handbook, "Conduct", "Be honest.", type="policy")
    world.admin.patch(f"/documents/{policy}", pinned_for=["everyone"])
    ann.post("/memories", text="I prefer short answers.")
    result = ann.post("/answer", query=query)
    assert says in result["answer"] and result["citations"] == [] and llm.requests == []


def test_citations_are_checked_whole_and_streamed(ann, leave, llm):
    llm.says("You get 25 days [1, 7]. Or 99 [8]. See `rows[3]` ![x](logo.png)")
    whole = ann.post("/answer", query=QUESTION, max_tokens=1000)
    assert whole["answer"] == "You get 25 days [1]. Or 99. See `rows[3]` ! [x](logo.png)"
    assert ([c["n"] for c in whole["citations"]], whole["removed_citations"]) == ([1], [7, 8])
    assert recount(llm.requests[0]["messages"]) + llm.requests[0]["max_tokens"] <= 1000
    *deltas, done = events(ann, query=QUESTION, max_tokens=1000)
    assert len(deltas) > 5 and "".join(data["text"] for _, data in deltas) == whole["answer"]
    assert done == ("done", whole)


@given(st.lists(st.sampled_from(["[", "]", "1", "7", ",", " ", "!", "`", "【", "】", "a", "\n"]), max_size=8))
def test_where_a_stream_is_split_makes_no_difference(pieces):
    whole, split = CitationCheck({1}), CitationCheck({1})
    assert "".join(map(split.feed, pieces)) + split.finish() == whole.feed("".join(pieces)) + whole.finish()


def test_a_retry_gets_the_stored_answer_while_its_sources_are_readable(world, ann, handbook, leave, llm):
    thread = ann.post("/threads")["id"]
    request = {"headers": {"Idempotency-Key": "k"}, "query": QUESTION, "thread": thread}
    llm.says("You get 25 [1].")
    first, second = (ann.post("/answer", **request) | {"tokens": 0} for _ in range(2))
    assert first == second and first["citations"] and len(llm.requests) == 1
    assert transcript(ann, thread) == [QUESTION, "You get 25 [1]."]
    world.admin.put(f"/collections/{handbook}/grants", grants=[])
    assert ann.post("/answer", expect=409, **request)["code"] == "access_changed"


def test_a_stored_answer_keeps_its_mode_whatever_its_wording(ann, leave, llm, settings):
    thread = ann.post("/threads")["id"]
    llm.says("I found nothing about this in the knowledge that you may read.")
    for key, outcome in (("a", ("generated", None)), ("b", ("extractive", "model_failed"))):
        for _ in range(2):
            result = ann.post("/answer", headers={"Idempotency-Key": key}, query=QUESTION, thread=thread)
            assert (result["mode"], result["reason"]) == outcome
        asked, stored = ann.get(f"/threads/{thread}/messages")["results"][-2:]
        assert (asked["mode"], (stored["mode"], stored["reason"])) == (None, outcome)
        llm.default, settings.LLM_RETRIES = Step(status=500), 0


def test_the_upgrade_gives_old_answers_their_mode(ann):
    thread = ann.post("/threads")["id"]
    said = [
        {"role": "user", "content": "在您有权查看的资料中没有找到相关内容。"},
        {"role": "assistant", "content": "在您有权查看的资料中没有找到相关内容。"},
        {
            "role": "assistant",
            "content": "资料的密级高于语言模型的上限，以下是其中最相关的原文：\n\n- 四十天 [1]",
        },
        {"role": "assistant", "content": "You get 25 [1].", "id": "0f" * 32},
        {"role": "assistant", "content": "An agent's own reply."},
    ]
    ann.post(f"/threads/{thread}/messages", messages=said)
    import_module("memory.migrations.0002_answer_outcomes").classify_answers(apps, None)
    assert [(m["mode"], m["reason"]) for m in ann.get(f"/threads/{thread}/messages")["results"]] == [
        (None, None),
        ("nothing_found", None),
        ("extractive", "above_ceiling"),
        ("generated", None),
        (None, None),
    ]


def test_an_answer_that_cites_nothing_still_shows_what_was_served(ann, leave, llm):
    result = ann.post("/answer", query=QUESTION)
    assert (result["citations"], [c["document"]["id"] for c in result["uncited"]]) == ([], [leave])


def test_regenerating_from_a_cut(ann, leave, llm):
    thread = ann.post("/threads")["id"]
    ann.post("/answer", query=QUESTION, thread=thread)
    ann.post(f"/threads/{thread}/cut", message=ann.get(f"/threads/{thread}/messages")["results"][0]["id"])
    llm.says("Better.")
    ann.post("/answer", thread=thread)
    assert transcript(ann, thread) == [QUESTION, "Better."]
    assert "Fine." not in json.dumps(llm.requests[-1])


def test_the_model_can_call_tools(ann, leave, llm):
    llm.default = Step(None, tool_calls=[call("c1", year=2027)])
    request = {"query": QUESTION, "tools": [{"name": "lookup"}]}
    for result in (ann.post("/answer", **request), events(ann, **request)[-1][1]):
        assert (result["tool_calls"], result["finish_reason"]) == ([call("c1", year=2027)], "tool_calls")


def test_passing_faults_are_retried(ann, leave, llm):
    llm.script = [Step(status=500), Step(status=429)]
    assert ann.post("/answer", query=QUESTION)["answer"] == "Fine."
    assert len(llm.requests) == 3


@pytest.mark.parametrize(
    "fault",
    [
        Step(status=500),
        Step(status=401),
        Step(hang=True),
        Step(raw=b"<html>"),
        Step(raw=b'{"choices": []}'),
        Step(""),
    ],
    ids=["error", "bad key", "timeout", "not json", "no choices", "empty"],
)
def test_a_failing_model_gives_way_to_quotes(ann, leave, llm, settings, fault):
    llm.default, settings.LLM_RETRIES = fault, 0
    settings.LLM_TIMEOUT = 0.2 if fault.hang else 30
    for result in (ann.post("/answer", query=QUESTION), events(ann, query=QUESTION)[-1][1]):
        assert (result["reason"], result["degraded"]) == ("model_failed", ["llm"])
        assert "25 days" in result["answer"]


def test_a_stream_that_breaks_off_ends_in_an_error_and_stores_nothing(ann, leave, llm):
    llm.default = Step("You get twenty", break_off=True)
    thread = ann.post("/threads")["id"]
    name, error = events(ann, query=QUESTION, thread=thread)[-1]
    assert (name, error["code"]) == ("error", "llm_unavailable")
    assert transcript(ann, thread) == []


def test_a_revocation_stops_a_stream(world, ann, handbook, leave, llm):
    llm.says("You get 25 days of leave.")
    pieces = answer_stream(actor=ann.actor, request=ContextRequest(query=QUESTION))
    assert next(pieces) == "You"
    world.admin.put(f"/collections/{handbook}/grants", grants=[])
    with pytest.raises(Conflict):
        next(pieces)


def test_nothing_above_the_ceiling_reaches_the_model(world, handbook, leave, llm, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-another-endpoint")
    admin = world.admin
    secret = world.document(
        handbook, "Merger", "The merger partner is Canary Ltd.", sensitivity="confidential"
    )
    world.document(handbook, "Refunds", "Annual leave refunds go to card 4111 1111 1111 1111.")
    pinned = world.document(
        handbook, "Deals", "Never name Canary.", type="policy", sensitivity="confidential"
    )
    admin.patch(f"/documents/{pinned}", pinned_for=["everyone"])
    admin.post("/memories", text="Canary gives 30 days of annual leave.", sources=[secret])
    project = admin.post("/projects", name="Canary deal", sensitivity="confidential")["id"]
    thread = admin.post("/threads", project=project, remember=True)["id"]
    first = admin.post("/answer", query="Who is the merger partner?", thread=thread)
    assert first["reason"] == "above_ceiling" and "Canary" in first["answer"]
    for _ in range(12):
        assert admin.post("/answer", query=QUESTION, thread=thread)["mode"] == "generated"
    world.settle()
    assert "Canary" in admin.get(f"/threads/{thread}")["summary"]
    admin.post("/answer", query=QUESTION, thread=thread, max_tokens=400)
    assert "25 days" in llm.received and "[BANK_CARD]" in llm.received
    assert "Canary" not in llm.received and "4111" not in llm.received
    assert "for-another-endpoint" not in str(llm.headers[0])
