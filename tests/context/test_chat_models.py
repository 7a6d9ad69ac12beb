"""What strict and reasoning endpoints get, and what becomes of their replies."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from context.answers.answering import answer_create, answer_stream
from context.request import ContextRequest
from inference.chat import ChatModel, ChatUnavailable, PromptCut
from inference.chat_forms import alternating
from inference.cut_prompts import was_cut
from inference.thinking import ThinkingFilter
from inference.tokens import count_chat
from knowgate.operations.doctor.chat import examine_chat_model
from memory.llm import chat_model
from memory.summaries.summarising import lines_of, summarise
from tests.context import vendors
from tests.context.fake_llm import Step
from tests.context.vendors import CALL, SIGNATURE, THOUGHT

QUESTION = "How many days of annual leave?"
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": QUESTION}]
TOOLS = [{"name": "balance", "parameters": {"type": "object"}}]
RESULT = {"role": "tool", "tool_call_id": "call_1", "content": "12 left"}
FORMS = ["apart", "unseen", "tagged", "opened by the template"]


@pytest.fixture
def model(llm):
    return ChatModel(llm.url, "fake", retries=0)


@pytest.fixture
def leave(world, handbook):
    return world.document(handbook, "Leave", "Annual leave is 25 days.")


def streamed(model, messages=ASKED, **options):
    *pieces, reply = model.stream(messages, max_tokens=30, **options)
    assert "".join(pieces) == reply.text
    return reply


def test_any_conversation_alternates_within_its_budget(llm, ann, leave):
    held = [
        {"role": "assistant", "content": "Hello."},
        {"role": "user", "content": "Hi."},
        {"role": "system", "content": "A note."},
        {"role": "assistant", "content": "One moment."},
        {"role": "assistant", "tool_calls": [CALL]},
        RESULT,
    ]

    context = ann.post("/context", query=QUESTION, messages=held, alternate=True)
    answer = ann.post("/answer", query=QUESTION, messages=held)

    roles = [message["role"] for message in context["messages"]]
    assert roles == ["system", "user", "assistant", "user", "assistant", "tool", "assistant", "user"]
    assert (
        context["tokens"] == count_chat(context["messages"]) == sum(s["tokens"] for s in context["sections"])
    )
    assert (answer["mode"], llm.requests[-1]["messages"]) == ("generated", context["messages"])
    for limit in range(context["tokens"] - 60, context["tokens"], 7):
        tight = ann.post(
            "/context", query=QUESTION, messages=held, alternate=True, max_tokens=limit, output_reserve=0
        )
        assert count_chat(tight["messages"]) == tight["tokens"] <= limit
        assert alternating(tight["messages"]) == tight["messages"]


@pytest.mark.parametrize("vendor", [vendors.newer_openai, vendors.older_gemma, vendors.mistral])
def test_what_an_endpoint_refuses_is_changed_once_and_remembered(llm, model, vendor):
    llm.vendor = vendor

    assert [streamed(model).text for _ in range(2)] == ["Fine.", "Fine."]
    assert len(llm.requests) == 3
    assert "Be brief." in json.dumps(llm.requests[-1])
    assert 30 in (llm.requests[-1].get("max_tokens"), llm.requests[-1].get("max_completion_tokens"))


def test_an_operator_sets_fields_and_headers(llm, settings):
    settings.LLM_URL += "?api-version=1"
    settings.LLM_EXTRA_BODY = {"chat_template_kwargs": {"enable_thinking": False}, "messages": []}
    settings.LLM_HEADERS = {"api-key": "hush"}
    settings.LLM_TOKEN_FIELD, settings.LLM_THINKING_TOKENS = "max_completion_tokens", 1000
    llm.vendor = vendors.newer_openai

    chat_model().complete(ASKED, max_tokens=30)

    [request] = llm.requests
    assert (request["chat_template_kwargs"], request["messages"]) == ({"enable_thinking": False}, ASKED)
    assert (request["max_completion_tokens"], llm.headers[0]["api-key"]) == (1030, "hush")
    assert "hush" not in repr(chat_model()) and "Authorization" not in llm.headers[0]


@given(st.integers(1, 20))
@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("<think>a <b> c</think>\n\nYes < no.", "Yes < no."),
        ("\n[THINK]hm[/THINK]Yes [1]. <thought>more</thought>No [", "Yes [1]. No ["),
        ("<think>never ends </thin", ""),
        ("<|channel|>analysis<|message|>hm<|end|><|channel|>final<|message|>Yes.", "Yes."),
        ("Models write `<think>` and `</think>`.", "Models write `<think>` and `</think>`."),
    ],
)
def test_thinking_is_removed_however_the_reply_is_split(written, shown, size):
    thinking = ThinkingFilter()

    pieces = [thinking.feed(written[start : start + size]) for start in range(0, len(written), size)]

    assert "".join(pieces) + thinking.finish(is_cut=False) == shown


@pytest.mark.parametrize("form", FORMS)
def test_a_reasoning_model_gets_room_to_think_and_every_try_is_metered(llm, model, form):
    llm.vendor, spent = vendors.reasoning(form), []
    model = replace(model, meter=spent.append, starts_thinking=form == "opened by the template")

    assert streamed(model).text == model.complete(ASKED, max_tokens=30).text == "It is 25 days [1]."
    assert len(spent) == len(llm.requests) == (2 if model.starts_thinking else 3)
    with pytest.raises(ChatUnavailable, match="thinking"):
        replace(model, window=400).complete(ASKED, max_tokens=30)
    assert llm.requests[-1]["max_tokens"] + count_chat(ASKED) <= 400


def test_a_template_that_opens_the_thinking_is_noticed(llm, model):
    llm.vendor = vendors.reasoning("opened by the template", needs=0)

    with pytest.raises(ChatUnavailable, match="began with its thinking"):
        streamed(model)
    assert streamed(model).text == "It is 25 days [1]."
    llm.vendor = lambda request: None
    assert streamed(model).text == "Fine."


@pytest.mark.parametrize("form", FORMS)
def test_thinking_that_never_ends_is_no_title_summary_or_memory(world, llm, ann, form):
    llm.vendor = vendors.reasoning(form, needs=10**6)
    thread = ann.post("/threads", remember=True)["id"]
    said = [
        {"role": "user", "content": "Our team ponders what the user wants."},
        {"role": "assistant", "content": "<think>Let me decide: we decided on 7 secrets.</think>Noted."},
    ]
    ann.post(f"/threads/{thread}/messages", messages=said * 12)
    world.settle()

    stored = ann.get(f"/threads/{thread}")
    assert stored["summary"] and llm.requests
    assert "Let me" not in json.dumps([stored, ann.get("/memories")])


@pytest.mark.parametrize(
    "reply",
    [
        "I’m sorry, but I can't summarise the release plan.",
        "This request violates usage policies.",
        "抱歉，我无法完成这个请求。",
        "Dabei kann ich leider nicht helfen.",
    ],
)
def test_a_refusal_is_no_summary(llm, model, reply):
    lines = lines_of("The release plan needs another review. Marketing wants the launch sooner.", "user")
    llm.script = [Step(reply), Step("They discussed reviewing the release plan, and an earlier launch.")]

    assert [summarise(lines, 100, model).method for _ in range(2)] == ["extractive", "model"]


@pytest.mark.parametrize("on_thread", [False, True])
@pytest.mark.parametrize(
    ("vendor", "handed_back"), [(vendors.deepseek, THOUGHT), (vendors.gemini, SIGNATURE)]
)
def test_a_tool_loop_hands_back_what_the_model_wants(llm, ann, leave, vendor, handed_back, on_thread):
    llm.vendor = vendor
    thread = {"thread": ann.post("/threads")["id"]} if on_thread else {}

    first = ann.post("/answer", query=QUESTION, tools=TOOLS, **thread)
    held = [] if on_thread else [ASKED[1], {"role": "assistant", "tool_calls": first["tool_calls"]}]
    context = ann.post("/context", messages=[*held, RESULT], tools=TOOLS, **thread)
    second = ann.post("/answer", messages=[*held, RESULT], tools=TOOLS, **thread)

    assert (first["answer"], second["answer"], len(llm.requests)) == ("", "Fine.", 2)
    assert llm.requests[1]["messages"][-2] == context["messages"][-2]
    assert handed_back in json.dumps(context["messages"][-2])
    assert context["tokens"] == count_chat(context["messages"], context["tools"])


@pytest.mark.parametrize("vendor", [vendors.deepseek, vendors.gemini])
def test_reasoning_is_withheld_with_its_source_and_the_loop_goes_on(world, llm, ann, handbook, leave, vendor):
    llm.vendor, thread = vendor, ann.post("/threads")["id"]
    ann.post("/answer", query=QUESTION, tools=TOOLS, thread=thread)

    world.admin.put(f"/collections/{handbook}/grants", grants=[])
    llm.requests.clear()

    assert ann.post("/answer", messages=[RESULT], tools=TOOLS, thread=thread)["answer"] == "Fine."
    seen = llm.received + json.dumps(ann.get(f"/threads/{thread}/messages"))
    assert THOUGHT not in seen and SIGNATURE not in seen


def test_reasoning_that_a_caller_holds_is_masked_and_shortened(ann):
    reasoning = "The card is 4111 1111 1111 1111. " + "Hm, let me see. " * 2000
    held = [ASKED[1], {"role": "assistant", "reasoning_content": reasoning, "tool_calls": [CALL]}, RESULT]

    context = ann.post("/context", messages=held, max_tokens=1000, output_reserve=0)

    assert context["messages"][-2]["reasoning_content"].startswith("The card is [")
    assert context["messages"][-1] == RESULT
    assert count_chat(context["messages"]) == context["tokens"] <= 1000


def test_another_models_fields_are_left_out_where_they_are_refused(llm, model):
    llm.vendor = vendors.deepseek
    calls = streamed(model).tool_calls
    assert calls == [CALL | {"reasoning_content": THOUGHT}]
    llm.vendor = vendors.mistral

    assert streamed(model, [*ASKED, {"role": "assistant", "tool_calls": calls}, RESULT]).text == "Fine."


def test_calls_that_come_whole_under_one_index_stay_apart(llm, model):
    parts = [{"content": [{"type": "thinking", "thinking": [THOUGHT]}, {"type": "text", "text": "So."}]}]
    parts += [{"tool_calls": [CALL | {"id": name, "index": 0}]} for name in "ab"]
    chunks = ({"choices": [{"delta": part, "finish_reason": "stop"}]} for part in parts)
    llm.default = Step(raw="".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks).encode())

    reply = streamed(model)

    assert (reply.text, reply.tool_calls) == ("So.", [CALL | {"id": "a"}, CALL | {"id": "b"}])


@pytest.mark.parametrize(("keeps", "sentences"), [(0.5, 300), (1, 330), (1, 700)])
def test_a_cut_prompt_is_noticed(llm, model, keeps, sentences):
    llm.vendor = vendors.ollama(2048, keeps=keeps)
    long = [{"role": "user", "content": "Annual leave is 25 days. " * sentences}]
    assert not streamed(model).is_from_cut_prompt and model.usable_window == 8192

    with pytest.raises(PromptCut):
        model.complete(long, max_tokens=30)

    assert streamed(model, long).is_from_cut_prompt
    assert model.usable_window == 2048 * keeps


def test_a_thriftier_tokenizer_or_template_is_no_cut():
    assert not was_cut([{"role": "user", "content": "哈" * 4000}], 600)
    assert not was_cut([{"role": "assistant", "content": f"<think>{THOUGHT * 500}</think>Yes."}], 600)
    for text, tokens in (
        ("员工每年享有二十五天带薪年假。" * 300, 2400),
        ("कर्मचारियों को छुट्टी मिलती है। " * 300, 2048),
    ):
        assert count_chat([{"role": "user", "content": text}]) > 2 * tokens
        assert not was_cut([{"role": "user", "content": text}], tokens)


def test_doctor_tests_the_window_and_the_thinking(llm, model):
    def faults():
        return [finding.detail for finding in [examine_chat_model(model)] if finding.remedy]

    llm.vendor = vendors.ollama(8192)
    assert faults() == []
    llm.vendor = vendors.ollama(4096)
    assert "2,048 tokens" in faults()[0]
    llm.vendor = vendors.reasoning("opened by the template")
    assert "thinking" in faults()[0]


@pytest.mark.parametrize("is_streamed", [False, True])
def test_after_a_cut_the_answer_says_so_and_the_next_fits(llm, ann, leave, is_streamed):
    llm.vendor = vendors.ollama(2048)
    held = [
        {"role": role, "content": "We spoke of the weather. " * 150} for role in ("user", "assistant") * 2
    ]
    request = ContextRequest(query=QUESTION, messages=held)

    def answer():
        if is_streamed:
            return list(answer_stream(actor=ann.actor, request=request))[-1]
        return answer_create(actor=ann.actor, request=request)

    first, second = answer(), answer()

    assert (first.mode, first.degraded) == (
        ("generated", ["llm_window"]) if is_streamed else ("extractive", ["llm"])
    )
    assert (second.mode, second.degraded) == ("generated", []) and second.tokens <= 1024
