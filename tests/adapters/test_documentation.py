"""The examples of docs/integrations.md, run as they are written."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.adapters.clients import ScriptedModel

PAGE = (Path(__file__).parents[2] / "docs" / "integrations.md").read_text()


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


@pytest.mark.transactional
def test_every_example_works(world, handbook, provider, server, monkeypatch, capsys):
    text = "You get 25 days of annual leave."
    world.document(handbook, "Leave policy", text, metadata={"language": "en"})
    world.role("hr")
    world.user("maya", email="maya@example.com")
    world.admin.post("/users", username="helpdesk-agent", kind="agent")
    world.admin.delete("/identity-provider")
    monkeypatch.setenv("KNOWGATE_URL", server)
    monkeypatch.setenv("ADMIN_KEY", world.admin.key)
    monkeypatch.setenv("ISSUER", provider.issuer)
    monkeypatch.setenv("ACCESS_TOKEN", provider.token("maya"))

    key, *replies = (subprocess.check_output(["sh", "-ec", example], text=True) for example in examples("sh"))
    for reply, expected in zip(
        replies, [text, '"username": "maya"', '"userName": "ana"', '"hr"'], strict=True
    ):
        assert expected in reply

    monkeypatch.setenv("KNOWGATE_API_KEY", json.loads(key)["key"])
    assert len(examples("python")) == 6
    for example in examples("python"):
        exec(example, {"model": ScriptedModel()})
        assert "Leave policy" in capsys.readouterr().out, example
