"""Which model gets what. The fixture fails any test after which a model has seen text above its ceiling."""

import pytest

from context.answers import routing
from tests.adapters.clients import headers_of
from tests.agents.conftest import BONUS, CONFIDENTIAL, LEAVE, spent
from tests.context.fake_llm import Step


def test_a_thread_stays_with_the_cleared_model_and_loses_its_secrets_on_a_fallback(company, settings):
    settings.SUMMARY_AFTER_MESSAGES, settings.SUMMARY_KEEP_MESSAGES = 3, 1
    hui, local = company.hui, company.local
    thread = hui.post("/threads", assistant="HR", remember=True)["id"]
    hui.post("/answer", query=BONUS, thread=thread)

    assert hui.post("/answer", query=LEAVE, thread=thread)["llm"] == "local"
    hui.post("/answer", query="And for them?", thread=thread)
    company.world.settle()
    assert company.cloud.requests == []
    assert any("Rewrite" in request["messages"][0]["content"] for request in local.requests)
    assert hui.get(f"/threads/{thread}")["summary"]

    local.default = Step(status=500)
    answer = hui.post("/answer", query=LEAVE, thread=thread)
    assert (answer["llm"], answer["degraded"]) == ("cloud", ["llm"])


@pytest.mark.parametrize("reply", [f"It is four {CONFIDENTIAL} units.", f"Four {CONFIDENTIAL} units [1]."])
def test_an_answer_that_the_caller_sends_back_reaches_no_lower_model(company, client, reply):
    hui, arguments = company.hui, f'{{"about": "{CONFIDENTIAL}"}}'
    calls = [{"id": "c1", "type": "function", "function": {"name": "note", "arguments": arguments}}]
    company.local.script = [Step(reply), Step(None, tool_calls=calls)]
    said = hui.post("/answer", query=BONUS, assistant="HR")["answer"]
    hui.post("/answer", query=BONUS, assistant="HR", tools=[{"name": "note"}])
    history = [
        {"role": "user", "content": BONUS},
        {"role": "assistant", "content": None, "tool_calls": calls},
        {"role": "tool", "tool_call_id": "c1", "content": "Noted."},
        {"role": "assistant", "content": said},
        {"role": "user", "content": LEAVE},
    ]
    assert hui.post("/answer", messages=history, assistant="HR")["llm"] == "local"

    company.local.default = Step(status=500)
    assert hui.post("/answer", messages=history, assistant="HR")["llm"] == "cloud"
    body = {"model": "HR", "messages": history}
    chat = client.post("/v1/chat/completions", body, "application/json", headers=headers_of(hui)).json()
    assert chat["choices"][0]["message"]["content"].startswith("From the cloud")


def test_a_label_that_rises_while_one_model_fails_keeps_the_text_from_the_next(company, monkeypatch):
    admin = company.admin
    admin.patch(f"/assistants/{company.ids['HR']}", llms=["local", "cloud"])
    company.local.script, refreshed = [Step(status=500)], routing.actor_refreshed

    def meanwhile(actor):
        admin.patch(f"/documents/{company.ids['leave']}", sensitivity="confidential")
        return refreshed(actor)

    monkeypatch.setattr(routing, "actor_refreshed", meanwhile)

    assert company.hui.post("/answer", query=LEAVE, assistant="HR")["mode"] == "extractive"
    assert company.cloud.requests == []


def test_a_model_that_hangs_is_asked_last_for_a_while(company, settings, monkeypatch):
    settings.LLM_TIMEOUT = 0.5
    monkeypatch.setattr(routing, "_SLOW_SECONDS", 0.4)
    company.cloud.default, company.local.default = Step(hang=True), Step("25 days [1].")

    llms = [company.ann.post("/answer", query=LEAVE, assistant="HR")["llm"] for _ in range(2)]

    assert (llms, len(company.cloud.requests)) == (["local", "local"], 1)


def test_each_model_gets_what_fits_its_own_window(company):
    company.admin.patch(f"/llms/{company.ids['local']}", window=1024)
    company.cloud.script = [Step(status=500)] * 2

    answer = company.ann.post("/answer", query=LEAVE, assistant="HR", max_tokens=8000)
    assert answer["tokens"] + company.local.requests[0]["max_tokens"] <= 1024

    too_long = company.ann.post("/answer", query=LEAVE, assistant="HR", system="Be kind. " * 600)
    assert (too_long["reason"], len(company.local.requests)) == ("model_failed", 1)


def test_every_call_is_paid_for_also_a_useless_one_and_one_that_reports_nothing(company):
    company.cloud.script, company.local.script = [Step("", usage=spent(300, 0))], [Step("25 days [1].")]

    usage = company.ann.post("/answer", query=LEAVE, assistant="HR")["usage"]

    by_llm = company.usage("llm")
    assert (by_llm["cloud"]["prompt_tokens"], by_llm["cloud"]["requests"]) == (300, 0)
    assert usage["estimated_tokens"] == by_llm["local"]["estimated_tokens"] > 20
    assert usage["prompt_tokens"] == 300 + by_llm["local"]["prompt_tokens"]


def test_a_memory_above_the_first_models_ceiling_calls_for_the_second(company):
    company.hui.post("/memories", text=f"My locker code word is {CONFIDENTIAL}.", sensitivity="confidential")

    assert company.hui.post("/answer", query="What is my locker code word?", assistant="HR")["llm"] == "local"
    assert company.hui.post("/answer", query=LEAVE, assistant="HR")["llm"] == "cloud"
