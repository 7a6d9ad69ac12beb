import pytest

from knowledge.retrieval.evaluation import ranking_measures
from knowledge.retrieval.fusion import Candidate, fuse
from knowledge.retrieval.relevance import DEFAULT_FLOOR


def order(coverage, **evidence):
    """Each passage is a letter, with its closeness and its BM25."""
    candidates = [Candidate(ord(name), ord(name), *scores, coverage) for name, scores in evidence.items()]
    return "".join(chr(candidate.passage) for candidate in fuse(candidates))


def test_a_clear_keyword_lead_survives_and_a_narrow_one_does_not():
    assert order(1, a=(0.6, 1.0), b=(1.0, 0.25)) == "ab"
    assert order(1, a=(0.6, 1.0), b=(1.0, 0.95)) == "ba"


def test_keywords_that_cover_little_of_the_query_give_way():
    evidence = {"a": (0.7, 0.4), "b": (1.0, 0.1)}

    assert (order(1, **evidence), order(0.2, **evidence)) == ("ab", "ba")


def test_relevance_does_not_depend_on_which_leg_found_a_passage(world, monkeypatch):
    collection = world.collection("HR")
    world.document(collection, "Holidays", "Annual leave is 25 days.", settle=False)
    world.document(collection, "Canteen", "Leave your tray.")

    def relevances():
        return [result["relevance"] for result in world.admin.search("annual leave")]

    by_all = relevances()
    monkeypatch.setattr("knowledge.retrieval.legs.Legs._dense_hits", lambda *_: [])

    assert relevances() == by_all == sorted(by_all, reverse=True)


def test_an_answer_in_the_other_language_beats_stray_shared_characters(real_embedder, world):
    collection = world.collection("All")
    world.document(
        collection, "Relocation", "Employees who move house get a moving allowance of 8,000 dollars."
    )
    world.document(collection, "食堂", "大家可以在食堂补办饭卡，通知贴在门口，不用钱。")
    world.document(collection, "Parking", "The garage closes at ten.")
    world.document(collection, "机房", "服务器每周重启。")

    assert world.admin.titles("搬家补贴有多少钱")[0] == "Relocation"


def test_synonyms_find_each_other_in_their_own_tenant_only(new_world):
    world, other = new_world(), new_world()
    for each in (world, other):
        each.document(each.collection("HR"), "Holidays", "Annual leave is 25 days.")

    world.admin.patch("/search/settings", synonyms=[["PTO", "annual leave", "年假"]])

    for query in ("pto", "年假"):
        assert world.admin.titles(query, legs=["bm25"], min_relevance=DEFAULT_FLOOR) == ["Holidays"]
        assert other.admin.titles(query, legs=["bm25"]) == []


@pytest.mark.parametrize(
    ("text", "question", "unrelated"),
    [
        (
            "Employees get 25 days of annual leave.",
            "How many days of annual leave do I have?",
            "Who repairs the printers?",
        ),
        (
            "Hotels are repaid up to 200 a night.",
            "Please tell me the hotel limit per night",
            "When is the next fire drill?",
        ),
        ("员工每年享有十五天带薪年假。", "请问年假有多少天？", "打印机坏了找谁？"),
    ],
)
def test_the_floor_works_in_a_tenant_of_one_document(real_embedder, world, text, question, unrelated):
    world.document(world.collection("HR"), "Rule", text)

    assert world.admin.titles(question, min_relevance=DEFAULT_FLOOR) == ["Rule"]
    assert world.admin.titles(unrelated, min_relevance=DEFAULT_FLOOR) == []


@pytest.mark.slow
def test_the_reranker_puts_the_answer_above_a_keyword_match(world):
    collection = world.collection("HR")
    world.document(collection, "Index", "Annual leave days, annual leave days: how many? See elsewhere.")
    world.document(collection, "规定", "员工每年有十五天带薪年假 (leave)。")
    world.document(collection, "Canteen", "Leave your tray. The canteen opens on many days.")
    question = "How many days of annual leave do employees get?"

    assert world.admin.titles(question)[-1] == "规定"
    assert world.admin.titles(question, rerank=True)[0] == "规定"


def test_a_slight_preference_of_the_reranker_does_not_overturn_a_clear_lead(world, monkeypatch):
    def scores(_, texts):
        return [0.50 if "Holidays" in text else 0.51 for text in texts]

    monkeypatch.setattr("knowledge.retrieval.reranking.rerank_scores", scores)
    collection = world.collection("HR")
    world.document(collection, "Holidays", "Annual leave is 25 days.")
    world.document(collection, "Canteen", "Leave your tray.")

    assert world.admin.titles("annual leave days", rerank=True) == ["Holidays", "Canteen"]


def test_a_reranker_that_cannot_load_leaves_the_fused_order(world, monkeypatch):
    from inference.runtime import ModelUnavailable

    def unavailable(*_):
        raise ModelUnavailable("no such model")

    monkeypatch.setattr("inference.reranker.exported_folder", unavailable)
    monkeypatch.setattr("django.conf.settings.RERANK_MODEL", "missing")
    world.document(world.collection("HR"), "Holidays", "Annual leave is 25 days.")

    response = world.admin.post("/search", query="leave", rerank=True)

    assert (len(response["results"]), response["degraded"]) == (1, ["rerank"])


def test_a_question_that_finds_nothing_scores_zero():
    measures = ranking_measures([{"a": 1}, {"b": 1}], [["x", "a"], []])

    assert measures == {"ndcg_at_10": 31.55, "recall_at_5": 50, "recall_at_10": 50}


def test_grades_count_as_in_trec_eval():
    measures = ranking_measures([{"a": 3, "b": 1, "c": 0, "d": 2}], [["c", "b", *"vwxy", "a"]])

    assert measures == {"ndcg_at_10": 34.25, "recall_at_5": 33.33, "recall_at_10": 66.67}


def test_own_questions_are_scored_as_the_chosen_user(world):
    world.document(world.collection("Open", "everyone"), "Menu", "Soup for lunch.", external_id="menu")
    world.document(world.collection("Closed"), "Plan", "We merge in May.", external_id="plan")
    world.user("ana")
    questions = [{"query": "soup", "relevant": {"menu": 1}}, {"query": "merge", "relevant": {"plan": 1}}]

    assert world.admin.post("/search/evaluation", questions=questions)["fusion"]["recall_at_5"] == 100
    assert (
        world.admin.post("/search/evaluation", questions=questions, user="ana")["fusion"]["recall_at_5"] == 50
    )
