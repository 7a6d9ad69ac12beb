"""Questions in a conversation, beside a paste, and how sure the answer is."""

import pytest

from context.questions.followups import asked_after
from knowledge.retrieval.wording import asked_in
from tests.context.checks import user
from tests.context.fake_llm import Step

LOG = "\n".join(f"2027-01-05 10:{n % 60:02}:11 WARN pool[{n}] retry=3 garage timeout" for n in range(180))
QUESTION = "How many days of annual leave do I get?"


@pytest.fixture
def leave(world, handbook):
    world.document(handbook, "Parking", "The garage has a timeout of ten hours.", settle=False)
    return world.document(handbook, "Leave", "Employees get 25 days of annual leave.")


def test_a_new_question_is_searched_alone_and_a_fragment_with_its_topic():
    hotel = "What is the hotel limit?"

    assert asked_after("How do I reset my VPN password?", [hotel], None).with_conversation == ""
    assert asked_after("and interns?", ["and for managers?", hotel], None).best == f"{hotel} and interns?"
    chain = asked_after("and interns?", ["Does it include tax?", hotel, "Where do I park?"], None)
    assert chain.best == f"{hotel} Does it include tax? and interns?"


@pytest.mark.parametrize("message", [f"{QUESTION}\n{LOG}", f"{LOG}\n{QUESTION}", f"Hi,\n{QUESTION}\n\n{LOG}"])
def test_a_question_beside_a_pasted_log_is_found_as_it_is_alone(ann, leave, message):
    assert len(message) > 10_000 and asked_in(message) == QUESTION
    assert ann.search(message) == ann.search(QUESTION)
    pasted, alone = (ann.post("/answer", query=query, max_tokens=32_000) for query in (message, QUESTION))
    assert pasted["answer"] == alone["answer"]


def test_one_answer_is_one_retrieval(ann, leave, monkeypatch):
    from knowledge.retrieval import shortlist

    gate, trips = shortlist.gate_passages, []
    monkeypatch.setattr(shortlist, "gate_passages", lambda *given: trips.append(given) or gate(*given))

    ann.post("/answer", query="And is that paid?", messages=[user(QUESTION)])

    assert len([passages for _, passages, *_ in trips if passages]) == 1


def test_only_an_answer_has_the_model_rewrite_a_follow_up(ann, leave, llm):
    request = {"query": "And for me?", "messages": [user("What is there for resting?")]}

    assert ann.post("/context", **request)["citations"] == [] and llm.requests == []
    llm.script = [Step(QUESTION), Step("25 days [1].")]
    assert [c["document"]["id"] for c in ann.post("/answer", **request)["citations"]] == [leave]


def test_confidence_says_how_sure_and_a_named_floor_is_hard(ann, leave):
    vague = "Is leave longer for night workers at our harbour warehouse during winter?"
    sure, unsure, nothing = (ann.post("/answer", query=q) for q in (QUESTION, vague, "Who painted Guernica?"))

    assert [(each["confidence"], each["mode"]) for each in (sure, unsure, nothing)] == [
        ("high", "extractive"),
        ("low", "extractive"),
        ("none", "nothing_found"),
    ]
    assert "not sure" in unsure["answer"] and "25 days" in unsure["answer"]
    assert "not sure" not in sure["answer"]
    instructions = [ann.post("/context", query=q)["messages"][0]["content"] for q in (QUESTION, vague)]
    assert ["only the closest" in text for text in instructions] == [False, True]
    assert ann.post("/answer", query=vague, min_relevance=0.7)["mode"] == "nothing_found"


def test_a_tenant_can_make_reranking_the_default(world, ann, leave, monkeypatch):
    asked = []

    def scores(query, texts):
        asked.append(query)
        return [0.5] * len(texts)

    monkeypatch.setattr("knowledge.retrieval.reranking.rerank_scores", scores)
    ann.post("/context", query="leave, by default")
    ann.post("/answer", query="leave, on request", rerank=True)
    world.admin.patch("/search/settings", rerank=True)
    ann.post("/context", query="leave, for the tenant")
    ann.post("/answer", query="leave, refused", rerank=False)

    assert asked == ["leave, on request", "leave, for the tenant"]


@pytest.mark.parametrize("filters", [{"collections": []}, {"types": []}])
def test_an_empty_list_finds_nothing(ann, leave, filters):
    assert ann.search(QUESTION, filters=filters) == []
    assert ann.post("/context", query=QUESTION, filters=filters)["citations"] == []
