"""Open WebUI adds dozens of its own tools to every request, whether or not anyone chose them."""

import re
from collections.abc import Sequence
from typing import Any

from django.http import HttpRequest

from inference.tokens import count_json

Definition = dict[str, Any]

_ALWAYS_BUILT_IN = {"get_current_timestamp", "query_knowledge_bases", "query_knowledge_files"}
# They search Open WebUI's own store, and a model that has them passes over the passages that it was given.
_RIVALS = re.compile(r"(?:list|search|query|view|grep)_knowledge(?:_(?:bases|files?))?|kb_exec")
_SHARE_OF_WINDOW = 0.2


def is_open_webui(request: HttpRequest, tools: Sequence[Definition]) -> bool:
    has_its_headers = any(name.lower().startswith("x-openwebui-") for name in request.headers)
    return has_its_headers or any(tool["function"]["name"] in _ALWAYS_BUILT_IN for tool in tools)


def tools_that_leave_room(tools: Sequence[Definition], window: int) -> list[Definition]:
    """In their order: those that someone chose come before the built-in ones."""
    kept, room = [], _SHARE_OF_WINDOW * window
    for tool in tools:
        if not _RIVALS.fullmatch(tool["function"]["name"]) and (size := count_json(tool)) <= room:
            kept.append(tool)
            room -= size
    return kept
