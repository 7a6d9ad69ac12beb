"""A real inference server and real, small models. They write slowly here, so every reply is short."""

import json

import pytest

from accounts.levels import Sensitivity
from deploy.services.llama import Chat, Embeddings, Reranker
from knowgate.operations.doctor.models import embedding_models
from knowledge.ingest import model_switch
from knowledge.models import KnowledgeBase

pytestmark = pytest.mark.slow

BRIEFLY = {"system": "Answer in one short sentence.", "output_reserve": 24, "top_k": 1}
TOOL = {
    "name": "leave_balance",
    "description": "The days of leave that an employee has left.",
    "parameters": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
}


def endpoint(server, route):
    return {
        "url": f"{server.url}/{route}",
        "key": server.password,
        "max_sensitivity": Sensitivity.INTERNAL,
        "search_timeout": 60,
    }


def test_embeddings_and_reranking(world, settings):
    with Embeddings().running() as embeddings, Reranker().running() as reranker:
        settings.EMBEDDING_SERVER = endpoint(embeddings, "embeddings")
        settings.EMBEDDING_MODEL = settings.NAMED_EMBEDDING_MODEL = f"remote:{embeddings.model}"
        settings.RERANK_SERVER, settings.RERANK_MODEL = endpoint(reranker, "rerank"), reranker.model
        model_switch.adopt_named_model()
        model_switch.request_switches()
        world.settle()
        handbook = world.collection("Handbook", "everyone")
        world.document(handbook, "Leave", "Annual leave is 25 days.", settle=False)
        world.document(handbook, "Canteen", "Soup is served at noon.", settle=False)
        world.document(handbook, "Merger", "Zebra buys us in May.", sensitivity="confidential", settle=False)
        # More tokens than were estimated, so the server refuses it whole.
        world.document(handbook, "Codes", "qzxj vkqw " * 200)

        assert KnowledgeBase.of(world.tenant.id).vector_space.startswith("remote:")
        assert world.admin.titles("how much vacation time?", legs=["dense"])[0] == "Leave"
        reranked = world.admin.post("/search", query="when is lunch?", rerank=True)
        assert (reranked["results"][0]["document"]["title"], reranked["degraded"]) == ("Canteen", [])
        assert world.admin.titles("zebra")[0] == "Merger"
        assert "Merger" not in world.admin.titles("zebra", legs=["dense"])
        assert "Codes" in world.admin.titles("qzxj", legs=["dense"])
        assert "384 dimensions. 1 passages" in next(embedding_models()).detail


def test_answers_streams_a_tool_loop_and_summaries(world, settings):
    ann = world.user("ann")
    world.document(world.collection("Handbook", "everyone"), "Leave", "Annual leave is 27 days.")
    with Chat().running() as chat:
        settings.LLM_URL, settings.LLM_MODEL, settings.LLM_KEY = chat.url, chat.model, chat.password
        settings.LLM_TIMEOUT = 300
        question = {"query": "How many days of annual leave are there?", **BRIEFLY}

        answer = ann.post("/answer", **question)
        assert (answer["mode"], answer["degraded"]) == ("generated", []) and "27" in answer["answer"]
        assert answer["usage"]["prompt_tokens"] > 0 == answer["usage"]["estimated_tokens"]

        events = ann.send("post", "/answer", question | {"stream": True}).getvalue().decode()
        *pieces, last = (json.loads(line[6:]) for line in events.splitlines() if line.startswith("data: "))
        assert len(pieces) > 1 and "27" in last["answer"]
        assert last["usage"]["completion_tokens"] > 0 == last["usage"]["estimated_tokens"]

        loop = {
            "thread": ann.post("/threads")["id"],
            "tools": [TOOL],
            **BRIEFLY,
            "top_k": 0,
            "output_reserve": 40,
        }
        [call] = ann.post("/answer", query="Look up the leave balance of Ann.", **loop)["tool_calls"]
        assert json.loads(call["function"]["arguments"]) == {"name": "Ann"}
        result = {"role": "tool", "tool_call_id": call["id"], "content": "13 days"}
        assert "13" in ann.post("/answer", messages=[result], **loop)["answer"]

        ann.delete(f"/threads/{loop['thread']}")
        settings.SUMMARY_AFTER_MESSAGES, settings.SUMMARY_KEEP_MESSAGES, settings.SUMMARY_TOKENS = 3, 2, 100
        said = [
            "The office moves to Lisbon.",
            "Noted, the office moves to Lisbon.",
            "Thanks.",
            "You are welcome.",
        ]
        thread = ann.post("/threads")["id"]
        turns = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
        ann.post(f"/threads/{thread}/messages", messages=turns)
        world.settle()
        summarised = ann.get(f"/threads/{thread}")
        assert summarised["summary_method"] == "model" and "Lisbon" in summarised["summary"]
