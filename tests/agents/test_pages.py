"""The same from the console."""

import re

from tests.agents.conftest import BONUS, CONFIDENTIAL, LEAVE, VPN
from tests.web.visitor import Visitor
from tests.world import Api


def secret_on(page):
    return Api(re.search(r'id="secret"[^>]*value="([^"]+)"', page)[1])


def test_an_admin_sets_up_an_agent_and_sees_what_it_cost(company):
    api, page = company.admin, Visitor(company.admin)
    fields = {"name": "spare", "url": company.local.url, "model": "m", "key": "sk-1", "completion": 1000}
    page.submit("/admin/models/new", max_sensitivity="confidential", **fields)
    assert company.local.url in page.consequences
    spare = api.get("/llms")["results"][-1]["id"]
    page.submit(f"/admin/models/{spare}", window=4096)
    page.submit("/admin/assistants/new", name="Desk", roles=["hr"], llm_0="cloud", llm_1="spare")
    desk = api.get("/assistants")["results"][0]["id"]
    page.submit(f"/admin/assistants/{desk}", description="For HR.")
    made = page.submit("/admin/keys/new", user="bot", name="Agent", delegate="on", assistant=desk)
    agent = secret_on(page.read(made)).acting_for("hui")

    assert agent.post("/answer", query=BONUS)["llm"] == "spare"

    assert company.local.headers[-1]["Authorization"] == "Bearer sk-1"
    assert agent.get("/me")["scopes"] == ["ask"]
    assert "0.0070" in page.read("/admin/usage", by="key")
    assert '"Agent"' in page.read("/admin/usage.csv", by="key")
    assert "spare" in page.read(f"/admin/audit/readers/{company.ids['bonus']}")

    path = f"/keys/{agent.actor.key_id}"
    assert "only be narrowed" in page.submit(path, 400, scopes="manage")
    page.submit(path, max_sensitivity="internal")
    renewed = secret_on(page.read(page.submit(f"{path}/rotate", overlap_minutes=0))).acting_for("hui")
    agent.get("/me", 401)
    assert CONFIDENTIAL not in renewed.post("/answer", query=BONUS)["answer"]


def test_an_employee_chooses_an_assistant_and_says_that_it_helped(company):
    company.admin.patch(f"/assistants/{company.ids['HR']}", roles=["hr"])
    page = Visitor(company.ann)
    home = page.read("/")
    assert 'value="IT"' in home and 'value="HR"' not in home
    assert "25 days" not in page.read("/", q=LEAVE, assistant="IT")

    thread = page.post("/ask/answer", q=VPN, assistant="IT")

    shown = page.read(thread)
    assert "Assistant: IT" in shown and "From the cloud" in shown
    page.post("/feedback", message=re.search(r'name="message" value="([^"]+)"', shown)[1], helpful="true")
    assert company.usage("assistant")["IT"]["helpful"] == 1


def test_the_runs_page_lists_what_got_worse(company):
    page = Visitor(company.admin)
    company.admin.post("/test-questions", question=LEAVE, document=company.ids["leave"])
    page.submit("/admin/test-runs/plan", users="ann", assistant="HR")

    for reply, is_worse in (("It is 25 [1].", False), ("No idea.", True)):
        company.cloud.says(reply)
        page.post("/admin/test-runs/start")
        company.world.settle()

        assert (LEAVE in page.read("/admin/test-runs")) == is_worse
