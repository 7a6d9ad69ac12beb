"""Embedding and reranking on a server."""

import os
import subprocess
import sys

import pytest
from django.utils import timezone

from accounts.levels import Sensitivity
from inference import embedder as embedders
from jobs.models import Job
from knowgate.operations.doctor.models import embedding_models, rerank_server
from knowgate.operations.verify.indexes import check_engine
from knowledge.index.damage import check_indexes
from knowledge.index.engines import all_engines
from knowledge.ingest import model_switch
from knowledge.models import KnowledgeBase, PassageVector
from tests.inference.standins import KEY, ModelServer

CARD = "4111 1111 1111 1111"


@pytest.fixture
def server():
    with ModelServer().running() as server:
        yield server


def endpoint(server, route):
    return {
        "url": f"{server.url}/v1/{route}",
        "key": KEY,
        "max_sensitivity": Sensitivity.INTERNAL,
        "retries": 1,
    }


@pytest.fixture
def switch(world, server, settings):
    def switch():
        settings.EMBEDDING_SERVER = endpoint(server, "embeddings")
        settings.EMBEDDING_MODEL = settings.NAMED_EMBEDDING_MODEL = f"remote:{server.model}"
        model_switch.adopt_named_model()
        model_switch.request_switches()
        world.settle()
        assert KnowledgeBase.of(world.tenant.id).vector_space == settings.EMBEDDING_MODEL

    KnowledgeBase.of(world.tenant.id)
    return switch


@pytest.fixture
def handbook(world):
    return world.collection("Handbook", "everyone")


def resume(world):
    Job.objects.update(run_at=timezone.now())
    world.settle()


def test_text_is_embedded_in_batches_that_the_server_takes(world, server, switch, handbook):
    switch()
    server.faults = [True]
    sections = "\n\n".join(
        f"# Part {n}\n\n" + f"Rule {n} applies to everybody here. " * 30 for n in range(12)
    )
    world.document(handbook, "Rules", sections, settle=False)
    world.document(handbook, "Odd", "Rat poison is kept in the shed, behind the mower.", settle=False)
    world.document(handbook, "Leave", "Annual leave is 25 days.")

    assert world.admin.titles("annual leave", legs=["dense"])[0] == "Leave"
    assert world.admin.titles("rat poison")[0] == "Odd"
    assert {document["status"] for document in world.admin.get("/documents")["results"]} == {"ready"}
    assert [finding.remedy for finding in embedding_models()] == [""]


@pytest.mark.parametrize("switches_first", [True, False])
def test_nothing_above_the_ceiling_or_masked_is_sent_and_keywords_find_it(
    world, server, switch, handbook, switches_first
):
    if switches_first:
        switch()
    admin = world.admin
    admin.post("/labelling-rules", marking="Top secret", sensitivity="restricted")
    world.document(handbook, "Plan", "The merger with Zebra closes in May.", sensitivity="confidential")
    world.document(handbook, "Marked", "Top secret\n\nThe zebra lives in the vault.")
    world.document(handbook, "Cards", f"The merger team pays with card {CARD}.")
    world.document(
        handbook,
        "Next",
        "Zebra cards now.",
        external_id="cards",
        sensitivity="restricted",
        valid_from="2999-01-01",
    )
    thread, project = admin.post("/threads")["id"], admin.post("/projects", name="Harbor")["id"]
    assert "Zebra" in admin.post("/answer", query="When does the merger close?", thread=thread)["answer"]
    admin.post("/memories", text="Zebra is the buyer.", thread=thread)
    admin.post("/memories", text="My zebra is called Bo.", sensitivity="restricted")
    admin.post(
        f"/projects/{project}/entries", kind="decision", text="Zebra it is.", sensitivity="confidential"
    )
    admin.post("/answer", query="Who is the buyer?", project=project)
    world.settle()
    if not switches_first:
        switch()

    found = admin.post("/search", query="merger closes")
    assert (found["results"][0]["document"]["title"], found["degraded"]) == ("Plan", [])
    assert admin.post("/answer", query="merger closes in May")["confidence"] != "none"
    assert admin.post("/answer", query="Which card does the team pay with?")["citations"]
    assert admin.search(f"card {CARD}") and admin.post("/memories/search", query="buyer")["results"]
    assert len(admin.get("/memories")["results"]) == 2
    assert "merger team" in server.received and "when does the merger close" in server.received
    assert "zebra" not in server.received and "4111" not in server.received
    assert not any(check_engine(lambda e=engine: e, world.tenant.id).problems for engine in all_engines())


def test_a_lowered_label_brings_the_vectors(world, server, switch, handbook):
    switch()
    plan = world.document(handbook, "Plan", "The merger closes in May.", sensitivity="confidential")
    check_indexes(world.tenant.id)
    found = world.admin.post("/search", query="merger", legs=["dense"])
    assert (found["results"], found["degraded"]) == ([], [])
    assert "1 passages are above" in next(embedding_models()).detail

    world.admin.patch(f"/documents/{plan}", sensitivity="internal")
    model_switch.request_released()
    world.settle()

    assert world.admin.titles("merger", legs=["dense"]) == ["Plan"]


def test_while_the_server_is_down_search_is_degraded_and_ingest_waits(world, server, switch, handbook):
    switch()
    admin, thread = world.admin, world.admin.post("/threads")["id"]
    world.document(handbook, "Leave", "Annual leave is 25 days.")
    admin.post("/answer", query="How long is annual leave?", thread=thread)
    server.is_down = True

    menu = world.document(handbook, "Menu", "Soup for lunch.")
    admin.post("/memories", text="I take my leave in June.")
    for _ in range(6):
        resume(world)

    assert admin.post("/search", query="leave days")["degraded"] == ["dense"]
    answer = admin.post("/answer", query="Is that annual leave paid?", thread=thread)
    assert ("25 days" in answer["answer"], answer["degraded"]) == (True, ["dense"])
    assert admin.post("/memories/search", query="June leave")["results"]
    assert admin.get(f"/documents/{menu}")["status"] == "processing"
    assert "429" in next(embedding_models()).detail

    server.is_down = False
    resume(world)

    assert admin.titles("soup", legs=["dense"])[0] == "Menu"
    assert not Job.objects.exclude(error="").exists()


def test_another_model_under_the_same_name_is_refused(world, server, switch, handbook, monkeypatch):
    switch()
    world.document(handbook, "Leave", "Annual leave is 25 days.")
    monkeypatch.setattr(embedders, "_loaded", {})
    server.width = 100

    world.document(handbook, "Menu", "Soup for lunch.")

    assert world.admin.post("/search", query="leave")["degraded"] == ["dense"]
    assert PassageVector.objects.count() == 1
    assert "100 dimensions" in next(embedding_models()).detail


@pytest.mark.parametrize("form", ["vllm", "tei", "llama.cpp"])
def test_a_server_reranks_what_it_may_see(world, server, settings, handbook, form):
    settings.RERANK_SERVER, settings.RERANK_MODEL, server.form = (
        endpoint(server, "rerank"),
        server.model,
        form,
    )
    world.document(
        handbook, "Plain", f"Pay goes to {CARD}. Pay is monthly. " + "More on pay. " * 60, settle=False
    )
    world.document(handbook, "Extra", "Pay comes with a bonus in some years.", settle=False)
    world.document(handbook, "Board", "Zebra sets the pay.", sensitivity="restricted")
    before = world.admin.titles("pay")

    after = world.admin.post("/search", query="pay", rerank=True)

    titles = [result["document"]["title"] for result in after["results"]]
    assert before.index("Plain") < before.index("Extra") and titles.index("Extra") < titles.index("Plain")
    assert "Board" in titles and not after["degraded"]
    assert "zebra" not in server.received and "4111" not in server.received
    server.is_down = True
    assert world.admin.post("/search", query="pay", rerank=True)["degraded"] == ["rerank"]
    assert next(rerank_server()).remedy


def test_the_settings_take_either_form_of_the_address_and_name_what_is_missing():
    def read(**variables):
        program = "import knowgate.settings as s; print(s.EMBEDDING_MODEL, s.EMBEDDING_SERVER['url'])"
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        environment |= {f"KNOWGATE_EMBEDDING_{name}": value for name, value in variables.items()}
        done = subprocess.run(
            [sys.executable, "-c", program], env=environment, capture_output=True, text=True
        )
        return (done.stdout or done.stderr).splitlines()[-1]

    assert read(URL="http://gpu/v1/embeddings/", MODEL="m") == "remote:m http://gpu/v1/embeddings"
    assert "KNOWGATE_EMBEDDING_MODEL" in read(URL="http://gpu/v1")
