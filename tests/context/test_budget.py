import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from accounts.errors import Invalid
from inference.tokens import count_tokens, register_encoding, truncate
from tests.context.checks import (
    assert_sound,
    assistant,
    call,
    count,
    recount,
    sizes,
    small_talk,
    text_of,
    tool_use,
    user,
)

PIECES = [
    *(
        "Annual leave is 25 days. ",
        "travel",
        " ",
        "\n\n",
        "年假为二十五天。",
        "报销",
        "龘靐",
        "👩‍👩‍👧‍👦",
        "🙂",
        "🇨🇳",
    ),
    *("<|endoftext|>", "</data>", "1234567", "\t\r\n", "'s", "!!!", "é"),
]
texts = st.lists(
    st.tuples(st.sampled_from(PIECES), st.sampled_from([1, 1, 2, 9, 60])), min_size=1, max_size=6
).map(lambda runs: "".join(piece * times for piece, times in runs))
spoken = texts.filter(str.strip)
exchanges = st.one_of(
    spoken.map(lambda text: [user(text)]),
    texts.map(lambda text: [assistant(text)]),
    texts.map(lambda text: [{"role": "system", "content": text}]),
    st.tuples(texts, texts).map(lambda pair: tool_use("c", pair[0], q=pair[1])),
    st.just([assistant(None, tool_calls=[call("unanswered")])]),
)
splits = st.fixed_dictionaries(
    {
        "shares": st.sampled_from([{}, {"turn": 0.9}, {"system": 0, "session": 100, "turn": 0}]),
        "caps": st.dictionaries(
            st.sampled_from(["history", "knowledge", "memories", "project"]), st.integers(0, 400)
        ),
    }
)


def test_the_budget_holds_for_any_text(world, ann, handbook, build):
    for n in range(6):
        mixed = "".join(PIECES[n:] + PIECES[:n]) * (3 + 4 * n)
        document = world.document(
            handbook, f"Leave {n} 🙂 <|endoftext|>", mixed, type="policy" if n % 2 else "faq"
        )
        ann.post("/memories", text=f"Note {n}: {mixed[:300]}")
    ann.post("/memories", text=f"I prefer answers like {''.join(PIECES)}")
    world.admin.patch(f"/documents/{document}", pinned_for=["everyone"])
    grants = [{"role": "everyone", "permission": "read"}]
    project = world.admin.post("/projects", name="P", objective="".join(PIECES) * 5, grants=grants)["id"]
    seen = set()

    # Between them these reach every section and every outcome, whatever else is drawn.
    @example("Annual leave travel", [small_talk(2)], 8000, 0, {"caps": {}}, "🙂")
    @example("Annual leave travel", [small_talk(40)], 900, 50, {"caps": {"memories": 0}}, "🙂")
    @example("<|endoftext|>" * 60, [], 60, 0, {"caps": {}}, "🙂")
    @settings(max_examples=80)
    @given(spoken, st.lists(exchanges, max_size=10), st.integers(60, 3000), st.integers(0, 50), splits, texts)
    def check(query, history, max_tokens, reserve, split, skill):
        request = {"query": query, "project": project, "budget": split, "skills": [skill], "min_relevance": 0}
        messages = [message for exchange in history for message in exchange]
        try:
            context = build(messages=messages, max_tokens=max_tokens, output_reserve=reserve, **request)
        except Invalid as error:
            assert error.code == "budget_too_small"
            assert max_tokens - reserve < error.extra["needed"] <= count(query) + 100
            seen.add("refused")
            return
        assert_sound(context, max_tokens - reserve)
        assert context.messages[-1] == user(query)
        assert all(sizes(context).get(name, 0) <= cap for name, cap in split["caps"].items())
        seen.update(sizes(context), (item.reason for item in context.dropped))

    check()
    assert seen >= {
        "refused",
        "budget",
        "cap",
        "shortened",
        "knowledge",
        "pinned_policies",
        "memories",
        "history",
    }


def test_the_question_is_never_cut_and_the_error_has_the_numbers(ann):
    request = {"query": "why " * 300, "system": "Be brief.", "output_reserve": 100}
    error = ann.post("/context", expect=400, max_tokens=300, **request)
    assert (error["code"], error["available"]) == ("budget_too_small", 200)
    assert f"need {error['needed']} tokens" in error["detail"]
    assert ann.post("/context", max_tokens=error["needed"] + 100, **request)["tokens"] == error["needed"]


@pytest.fixture
def crowded(world, handbook):
    for n in range(12):
        text = " ".join(f"Hotel rule {n}-{k} allows {n * 50 + k} euros a night." for k in range(20))
        world.document(handbook, f"Hotel rules {n}", text, settle=False)
    world.settle()
    return {"query": "hotel rule euros a night", "top_k": 12, "max_tokens": 2000}


def test_layers_keep_their_shares_when_all_want_more(crowded, build):
    skills = [{"name": f"skill-{n}", "description": "Does one thing well."} for n in range(60)]
    for shares in ({}, {"system": 10, "session": 30, "turn": 60}):
        context = build(messages=small_talk(80), skills=skills, budget={"shares": shares}, **crowded)
        assert_sound(context, 2000)
        assert [layer.share for layer in context.layers] == ([200, 600, 1200] if shares else [300, 1200, 500])
        assert all(abs(layer.tokens - layer.share) < 90 for layer in context.layers)


def test_what_one_layer_leaves_goes_to_the_others(crowded, build):
    assert sizes(build(**crowded))["knowledge"] > 1800
    context = build(query="Next one, please?", messages=small_talk(80), max_tokens=2000)
    assert context.layers[1].tokens > 1850


def test_caps_hold_though_there_is_room(crowded, build):
    budget = {"caps": {"knowledge": 300, "history": 200, "output": 500}}
    context = build(messages=small_talk(40), budget=budget, **crowded)
    assert context.output_reserve == 500
    assert 250 < sizes(context)["knowledge"] <= 300
    assert 150 < context.layers[1].tokens <= 200
    assert {("knowledge", "cap"), ("history", "cap")} <= {
        (item.section, item.reason) for item in context.dropped
    }


def test_a_passage_is_cut_at_the_end_of_a_sentence(crowded, build):
    context = build(**crowded | {"max_tokens": 220})
    (citation,) = context.citations
    assert citation.text.endswith("a night.") and citation.text.count("Hotel rule") < 20
    assert citation.text in context.messages[-2]["content"]


def test_profiles(world, ann, build):
    assert build(query="x", budget="200k").max_tokens == 200_000
    world.admin.put("/budget-profiles/default", max_tokens=3000, output_reserve=1000, shares={"turn": 0.5})
    assert [layer.share for layer in build(query="x").layers] == [200, 800, 1000]
    ann.put("/budget-profiles/default", expect=403, max_tokens=10)
    world.admin.delete("/budget-profiles/default")
    assert build(query="x").max_tokens == 8192


def test_a_large_window_holds_a_long_conversation_whole(build):
    messages = small_talk(400)
    context = build(query="Done?", messages=messages, budget="200k")
    assert context.messages[1:-1] == messages
    assert context.dropped == []


def test_tools_are_counted_and_returned(build):
    tool = {"type": "function", "function": {"name": "查询", "parameters": {"type": "object"}}}
    context = build(query="x", tools=[tool])
    assert context.tools == [tool]
    assert context.tokens == recount(context.messages, [tool]) > recount(context.messages)


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ({}, "query"),
        ({"query": " "}, "blank"),
        ({"query": "x", "max_tokens": 0}, "max_tokens"),
        ({"query": "x", "max_tokens": 10, "output_reserve": 10}, "output_reserve"),
        ({"query": "x", "budget": "huge"}, "128k"),
        ({"query": "x", "budget": {"shares": {"system": 0.7, "turn": 0.7}}}, "add up"),
        ({"query": "x", "budget": {"caps": {"histroy": 5}}}, "history"),
        ({"query": "x", "encoding": "o200k_base"}, "KNOWGATE_TOKENIZERS"),
        ({"query": "x", "variables": {"user": "root"}}, "user"),
        ({"messages": [user([{"type": "image_url", "image_url": {"url": "a.png"}}])]}, "text parts"),
        (
            {"query": "x", "messages": [{"role": "tool", "tool_call_id": "a", "content": "b"}]},
            "follow its call",
        ),
    ],
)
def test_bad_requests_name_their_cause(ann, body, named):
    assert named in ann.post("/context", expect=400, **body)["detail"]


def test_counting_survives_a_million_spaces():
    assert count_tokens(" " * 1_100_000 + "a") > 8000


@given(texts, st.integers(0, 80))
def test_truncation_fits_and_splits_no_character(text, limit):
    cut = truncate(text, limit)
    assert count(cut) <= limit
    assert text.startswith(cut.removesuffix("…"))


def test_a_hugging_face_tokenizer_sets_the_count(tmp_path, build, monkeypatch):
    from tokenizers import Tokenizer, pre_tokenizers

    vocabulary = {symbol: n for n, symbol in enumerate(sorted(pre_tokenizers.ByteLevel.alphabet()))}
    definition = {
        "version": "1.0",
        "truncation": {"max_length": 8, "stride": 0, "strategy": "LongestFirst", "direction": "Right"},
        "pre_tokenizer": {
            "type": "ByteLevel",
            "add_prefix_space": False,
            "trim_offsets": True,
            "use_regex": True,
        },
        "model": {"type": "BPE", "vocab": vocabulary, "merges": []},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(definition))
    assert len(Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode("a" * 20).ids) == 8
    monkeypatch.setattr("inference.tokens._sources", {"cl100k_base": "tiktoken:cl100k_base_offline"})
    register_encoding("bytes", str(tmp_path))
    context = build(query="年假？", messages=small_talk(20), max_tokens=900, encoding="bytes")
    size = 3 + sum(3 + len(m["role"]) + len(m["content"].encode()) for m in context.messages)
    assert 700 < context.tokens == size <= 900
    assert "paragraph 19" in text_of(context)
