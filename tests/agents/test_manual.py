"""The example of docs/agents.md, run as it is written."""

import re
from pathlib import Path

import pytest

from knowgate_client import Knowgate
from tests.context.fake_llm import listening

PAGE = (Path(__file__).parents[2] / "docs" / "agents.md").read_text()


@pytest.mark.transactional
def test_it_leads_from_nothing_to_a_governed_agent(world, server, llm_to_register, monkeypatch, capsys):
    wait = Knowgate.wait_until_ready
    monkeypatch.setattr(Knowgate, "wait_until_ready", lambda *arguments: world.settle() or wait(*arguments))
    [example] = re.findall(r"^```python\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
    with listening() as cloud:
        addresses = {"KNOWGATE_URL": server, "CLOUD_URL": cloud.url, "LOCAL_URL": llm_to_register.url}
        for name, value in (addresses | {"KNOWGATE_API_KEY": world.admin.key, "CLOUD_KEY": "sk-1"}).items():
            monkeypatch.setenv(name, value)

        exec(example, {})

    assert capsys.readouterr().out == "local\n[('Help desk', 1, 1)]\n[('hui', ['local'])]\n"
    assert cloud.requests == []
