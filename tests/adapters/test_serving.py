import os
import subprocess
import sys
import threading
from itertools import count

import pytest

from inference.chat import ChatModel
from tests.adapters import clients

LOAD_EVERY_ROUTE = """
import sys, django
django.setup()
import knowgate.urls
print({"mcp", "openai", "langchain_core", "torch"} & sys.modules.keys())
"""


def test_slow_libraries_wait_until_a_request_needs_them():
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(sys.path),
        "DJANGO_SETTINGS_MODULE": "tests.settings",
    }

    assert subprocess.check_output([sys.executable, "-c", LOAD_EVERY_ROUTE], env=environment) == b"set()\n"


@pytest.mark.transactional
def test_the_model_is_stopped_when_the_reader_hangs_up(world, handbook, llm, server, monkeypatch):
    world.document(handbook, "Leave", "Annual leave is 25 days.")
    stopped, giving_up = threading.Event(), threading.Event()

    def endless(*arguments, **options):
        try:
            for n in count():
                yield f"word{n} "
                if giving_up.wait(0.01):
                    return
        finally:
            stopped.set()

    monkeypatch.setattr(ChatModel, "stream", endless)
    question = [{"role": "user", "content": "annual leave"}]
    create = clients.openai(server, world.admin).chat.completions.create

    with create(model="knowgate", messages=question, stream=True) as chunks:
        assert next(chunk for chunk in chunks if chunk.choices[0].delta.content)
        assert not stopped.is_set()

    was_stopped = stopped.wait(20)
    giving_up.set()
    assert was_stopped
