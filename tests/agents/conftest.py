from dataclasses import dataclass

import pytest

from tests.context.fake_llm import FakeLLM, Step, listening
from tests.live_server import server  # noqa: F401
from tests.world import Api, World

LEAVE = "How many days of annual leave do staff get?"
BONUS = "How large is the retention bonus pool for directors?"
VPN = "How do I reset the VPN token?"
# Only in text that is above the cloud's ceiling, and above both models'.
CONFIDENTIAL, RESTRICTED = "quokka", "axolotl"


@dataclass
class Company:
    world: World
    cloud: FakeLLM
    local: FakeLLM
    ids: dict
    ann: Api
    hui: Api

    @property
    def admin(self):
        return self.world.admin

    def usage(self, by):
        return {row["name"]: row for row in self.admin.get("/usage", by=by)["results"]}


def spent(prompt, completion):
    return {"prompt_tokens": prompt, "completion_tokens": completion}


@pytest.fixture
def company(world, settings):
    """Two models with different ceilings, and an HR and an IT assistant. Hui is in HR, and Ann is not."""
    settings.OUTBOUND_HOSTS, settings.LLM_RETRIES = ["127.0.0.1"], 0
    world.role("hr", "restricted")
    handbook, it = world.collection("Handbook", "everyone"), world.collection("IT", "everyone")
    people = world.collection("People", "hr", sensitivity="confidential")
    texts = {
        "leave": (handbook, "Staff get 25 days of annual leave."),
        "vpn": (it, "Reset the VPN token in the portal."),
        "bonus": (people, f"The retention bonus pool for directors is four {CONFIDENTIAL} units."),
    }
    ids = {name: world.document(where, name, text, settle=False) for name, (where, text) in texts.items()}
    merger = f"The merger with {RESTRICTED} closes in May."
    ids["merger"] = world.document(people, "merger", merger, sensitivity="restricted")
    with listening() as cloud, listening() as local:
        cloud.default = Step("From the cloud [1].", usage=spent(1000, 10))
        local.default = Step(f"Four {CONFIDENTIAL} units [1].", usage=spent(700, 7))
        for name, llm, ceiling, price in (
            ("cloud", cloud, "internal", 2),
            ("local", local, "confidential", 0.5),
        ):
            prices = {"prompt": price, "completion": 4 * price}
            ids[name] = world.admin.post(
                "/llms", name=name, url=llm.url, model=f"{name}-1", max_sensitivity=ceiling, prices=prices
            )["id"]
        for name, collections in (("HR", ["Handbook", "People"]), ("IT", ["IT"])):
            ids[name] = world.admin.post(
                "/assistants",
                name=name,
                collections=collections,
                llms=["cloud", "local"],
                instructions=f"Be {name}.",
            )["id"]
        world.admin.post("/users", username="bot", kind="agent")
        yield Company(world, cloud, local, ids, world.user("ann"), world.user("hui", "hr"))
        assert CONFIDENTIAL not in cloud.received
        assert RESTRICTED not in cloud.received + local.received
