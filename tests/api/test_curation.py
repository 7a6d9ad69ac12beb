"""From a question that was not answered, to its remedy and the test set."""

from datetime import timedelta

import pytest
from django.utils import timezone

from accounts.models import QueryText
from knowgate.evaluation.handbook import read_everyday_questions
from knowgate.insights.models import CuratedQuestion
from knowgate.operations.retention import retention_apply
from knowledge.models import Passage, Pointer
from tests.world import grant

QUESTION = "Zorblax quux wibble frobnitz?"
NEAR = "wibble zorblax quux"
RULE = "Cyclists may claim 20 cents for each kilometre."


@pytest.fixture
def ann(world):
    world.role("staff")
    return world.user("ann", "staff")


@pytest.fixture
def travel(world, ann):
    handbook = world.collection("Handbook", "staff")
    world.document(handbook, "Canteen", "Soup is served at noon.", settle=False)
    text = (
        f"## Trains\n\nBook second class.\n\n## Bicycles\n\nWear a helmet. {RULE} Call 4111 1111 1111 1111."
    )
    return world.document(handbook, "Travel", text, external_id="travel.md")


def unanswered(world, ann, question=QUESTION):
    assert ann.post("/answer", query=question)["mode"] == "nothing_found"
    return world.admin.get("/unanswered-questions")["results"][0]["id"]


def state(world, entry):
    return world.admin.post(f"/test-questions/{entry['id']}/check")["state"]


def finds(api, question):
    return [hit["document"]["title"] for hit in api.search(question, legs=["bm25"])]


def test_pointing_makes_a_question_find_the_document_for_its_readers(world, ann, travel, tmp_path):
    admin, asked = world.admin, unanswered(world, ann)

    entry = admin.post("/test-questions", asked=asked, document=travel, quote="may claim  20 CENTS")

    assert state(world, entry) == "pending"
    world.settle()
    check = admin.post(f"/test-questions/{entry['id']}/check")
    assert (check["state"], check["asked_as"]) == ("answered", "ann")
    for question in (QUESTION, NEAR):
        assert RULE in ann.post("/answer", query=question)["answer"]
        assert RULE in ann.search(question, legs=["dense"])[0]["text"]
    assert "orblax" not in str(ann.search(NEAR)) + str(ann.get(f"/documents/{travel}/text"))
    assert admin.get("/unanswered-questions")["results"] == []
    assert world.user("olga").search(QUESTION) == []

    def run_of_the_set():
        started = admin.post("/test-runs")
        world.settle()
        return admin.get(f"/test-runs/{started['id']}")

    run = run_of_the_set()
    assert (run["figures"]["answer"], run["figures"]["search_top_5"], run["left_out"]) == (100, 100, 0)
    (tmp_path / "questions.jsonl").write_bytes(admin.send("get", "/test-questions/export").content)
    [exported] = read_everyday_questions(tmp_path)
    assert (exported.question, exported.evidence[0].file) == (QUESTION, "travel.md")
    assert exported.is_answered_by(RULE)

    admin.patch(f"/documents/{travel}", text="## New\n\nFly less.\n\n## Bikes\n\nCyclists claim 25 cents.")
    world.settle()
    assert "25 cents" in ann.search(QUESTION)[0]["text"]
    assert admin.get(f"/test-questions/{entry['id']}")["quote"] is None
    assert run_of_the_set()["left_out"] == 1


@pytest.mark.parametrize("end", ["pruned", "asker erased", "past retention", "document deleted"])
def test_an_askers_words_go_from_everywhere(world, ann, travel, end):
    admin = world.admin
    entry = admin.post("/test-questions", asked=unanswered(world, ann), document=travel)
    admin.post("/test-questions", question="Grommet snark?", document=travel)
    world.settle()
    assert finds(admin, QUESTION) == ["Travel"]

    if end == "pruned":
        admin.delete(f"/test-questions/{entry['id']}")
    elif end == "asker erased":
        admin.delete(f"/users/{ann.id}")
    elif end == "past retention":
        admin.patch("/retention", query_days=30)
        CuratedQuestion.objects.exclude(asked_at=None).update(asked_at=timezone.now() - timedelta(days=31))
        retention_apply()
    else:
        admin.delete(f"/documents/{travel}")
    world.settle()

    logged = QueryText.objects.filter(text=QUESTION).exists()
    assert logged == (end in ("pruned", "document deleted"))
    stored = [*Pointer.objects.values(), *CuratedQuestion.objects.values(), *Passage.objects.values()]
    assert "orblax" not in str(stored)
    assert not admin.search(QUESTION, min_relevance=0.3)
    assert finds(admin, "Grommet snark?") == ([] if end == "document deleted" else ["Travel"])


def test_a_report_is_fixed_by_synonyms_and_then_by_an_faq_entry(world, ann, travel):
    admin = world.admin
    report = ann.post("/feedback", query="velocipedists")["id"]

    entry = admin.post(
        "/test-questions", feedback=report, document=travel, synonyms=["velocipedists", "cyclists"]
    )

    assert (entry["quote"], state(world, entry)) == (RULE, "answered")
    assert admin.get("/feedback", resolved=False)["results"] == []
    faq = {"collection": world.collection("Board"), "answer": "They ride. It is healthy."}
    again = admin.post("/test-questions", question="Velocipedists", faq=faq)
    world.settle()
    assert (again["id"], again["remedy"]) == (entry["id"], "faq")
    assert admin.get(f"/test-questions/{again['id']}")["quote"] == "They ride."
    assert state(world, again) == "unanswered", "the asker may not read it"
    admin.put(f"/collections/{faq['collection']}/grants", grants=[grant(role="staff")])
    assert state(world, again) == "answered"


def test_curating_takes_its_rights_and_keeps_values_masked(world, ann, travel):
    admin = world.admin
    world.role("curators", capabilities=["curate"])
    world.role("operators", capabilities=["admin", "curate"])
    cora, otto = world.user("cora", "curators", "staff"), world.user("otto", "operators")
    asked = unanswered(world, ann)
    ann.post("/test-questions", expect=403, question="Why?", document=travel)
    cora.post("/test-questions", expect=403, question="Why?", document=travel)
    cora.post("/test-questions", expect=403, asked=asked, document=travel, synonyms=["a", "b"])
    cora.get("/unanswered-questions", expect=403)
    otto.post("/test-questions", expect=404, question="Why?", document=travel)
    admin.post("/test-questions", expect=400, question="Why?")
    refused = admin.post("/test-questions", expect=400, question="Why?", document=travel, quote="1111 1111")
    assert refused["code"] == "quote_not_found"

    entry = admin.post("/test-questions", question="Call 4111 1111 1111 1111 for what?", document=travel)

    assert entry["question"] == "Call [BANK_CARD] for what?" and "[" not in entry["quote"]
    assert "4111" not in str(list(CuratedQuestion.objects.values("question", "quote")))
    assert cora.get("/test-questions")["results"] == []
    assert [(e["withheld"], e["question"]) for e in otto.get("/test-questions")["results"]] == [(True, None)]
    assert otto.send("get", "/test-questions/export").content == b""
    otto.post(f"/test-questions/{entry['id']}/check", expect=404)
