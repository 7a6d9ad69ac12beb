"""Two agents and three employees, through the Python client and over MCP."""

import pytest

from knowgate_client import KnowgateError
from tests.adapters.clients import knowgate, mcp_call
from tests.agents.conftest import BONUS, CONFIDENTIAL, LEAVE, VPN, spent
from tests.context.fake_llm import Step
from tests.world import Api


@pytest.mark.transactional
def test_two_agents_are_routed_metered_and_stopped(company, server):
    cloud, local, admin = company.cloud, company.local, knowgate(server, company.admin)
    company.world.user("raj")
    hr_key = admin.create_key("bot", delegate=True, name="HR agent", assistant="HR")
    it_key = admin.create_key("bot", delegate=True, name="IT agent", assistant="IT", tokens_per_day=1500)
    assert (hr_key.scopes, hr_key.assistant) == (["ask"], "HR")
    hr, it = knowgate(server, Api(hr_key.key)), Api(it_key.key)

    def over_mcp(person, tool, **arguments):
        result = mcp_call(server, it.acting_for(person), tool, **arguments)
        return result.content[0].text if result.is_error else result.structured_content

    # Each question goes to the first model that is cleared for it.
    plain = hr.on_behalf_of("ann").answer(LEAVE)
    assert (plain.llm, plain.usage.prompt_tokens, plain.usage.completion_tokens) == ("cloud", 1000, 10)
    *_, secret = hr.on_behalf_of("hui").stream_answer(BONUS)
    assert (secret.llm, secret.usage.prompt_tokens) == ("local", 700)
    assert CONFIDENTIAL in local.received
    assert CONFIDENTIAL not in hr.on_behalf_of("raj").answer(BONUS).model_dump_json()
    top = hr.on_behalf_of("hui").answer("When does the merger close?")
    assert (top.mode, top.reason, top.llm) == ("extractive", "above_ceiling", None)

    # A model that is down is stood in for, but never by one that is not cleared.
    cloud.script, local.script = [Step(status=503)], [Step("Use the portal [1].", usage=spent(700, 7))]
    thread = over_mcp("raj", "start_thread")["id"]
    stood_in = over_mcp("raj", "answer", query=VPN, thread=thread)
    assert (stood_in["llm"], stood_in["answer"]) == ("local", "Use the portal [1].")
    asked, local.script = len(cloud.requests), [Step(status=503)]
    quoted = hr.on_behalf_of("hui").answer(BONUS)
    assert (quoted.mode, quoted.reason, len(cloud.requests)) == ("extractive", "model_failed", asked)

    # The quota is the key's, whoever asks and whichever way.
    assert over_mcp("ann", "answer", query=VPN)["llm"] == "cloud"
    assert over_mcp("hui", "answer", query=VPN).startswith("quota_exceeded: The key has used its 1,500")
    with pytest.raises(KnowgateError) as refusal:
        knowgate(server, it.acting_for("raj"), retries=0).answer(VPN)
    assert (refusal.value.status, refusal.value.code) == (429, "quota_exceeded")
    assert 0 < refusal.value.retry_after <= 25 * 3600
    assert over_mcp("raj", "search", query=VPN)["results"][0]["title"] == "vpn"
    assert hr.on_behalf_of("ann").answer(LEAVE).llm == "cloud"

    company.world.settle()  # The thread's title is written by a model too.
    reported = {"cloud": cloud.reported, "local": local.reported}
    assert {row.name: [row.prompt_tokens, row.completion_tokens] for row in admin.usage("llm")} == reported
    cost = sum(price * (p + 4 * c) for price, (p, c) in zip((2, 0.5), reported.values(), strict=True)) / 1e6
    for by in ("day", "assistant", "key"):
        rows = admin.usage(by)
        assert sum(row.prompt_tokens for row in rows) == cloud.reported[0] + local.reported[0]
        assert sum(row.requests for row in rows) == 8
        assert sum(row.cost for row in rows) == pytest.approx(cost)
    assert {row.name: row.requests for row in admin.usage("key")} == {"HR agent": 6, "IT agent": 2}
    assert {row.name: row.requests for row in admin.usage("role")} == {"everyone": 8, "hr": 3}

    [reader] = admin.readers(company.ids["bonus"])
    assert (reader.user, reader.cited, reader.assistants, reader.llms) == ("hui", 2, ["HR"], ["local"])


@pytest.mark.transactional
def test_the_client_governs(company, server):
    admin, ann = knowgate(server, company.admin), knowgate(server, company.ann)
    spare = admin.register_llm("spare", company.cloud.url, "small", key="secret")
    assert admin.update_llm(spare.id, window=4096).window == 4096
    desk = admin.create_assistant("Desk", llms=["spare"], roles=["hr"])
    assert [each.name for each in ann.assistants()] == ["HR", "IT"]
    assert admin.update_assistant(desk.id, roles=None).roles == ["everyone"]

    key = admin.create_key("ann")
    assert admin.narrow_key(key.id, scopes=["ask"], assistant="Desk").scopes == ["ask"]
    agent = knowgate(server, Api(admin.rotate_key(key.id, overlap_minutes=0).key))
    answer = agent.answer(LEAVE, thread=agent.create_thread().id, filters={"updated_after": "2020-01-01"})
    assert (answer.llm, answer.citations[0].document.updated_at.year > 2020) == ("spare", True)
    assert agent.feedback(message=answer.message, helpful=True).helpful
    assert ([each.name for each in agent.collections()], agent.projects()) == (["Handbook", "IT"], [])

    admin.request("POST", "/test-questions", {"question": LEAVE, "document": company.ids["leave"]})
    assert admin.plan_runs(users=["ann"]).users == ["ann"]
    started = admin.start_run()
    company.world.settle()
    assert [(result.user, result.marks["answer"]) for result in admin.run(started.id).results] == [
        ("ann", True)
    ]
    assert [run.status for run in admin.runs()] == ["done"]

    admin.revoke_key(key.id)
    admin.delete_assistant(desk.id)
    admin.delete_llm(spare.id)
    assert [llm.name for llm in admin.llms()] == ["cloud", "local"]
