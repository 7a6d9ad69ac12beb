"""The calls that govern agents. All but `assistants` need an admin's key, or an auditor's."""

from collections.abc import Callable
from typing import Any, Unpack

from pydantic_core import to_jsonable_python

from knowgate_client import governance_types as types
from knowgate_client.calls import Call, Item, Result, checked_id, each, post
from knowgate_client.types import Id


def _list(path: str, read: Callable[[Any], Item], **query: Any) -> Call[list[Item]]:
    return Call("GET", path, each(read), {"params": to_jsonable_python(query)}, is_paged=True)


def _patch(path: str, read: Callable[[Any], Result], **changes: Any) -> Call[Result]:
    return Call("PATCH", path, read, {"json": to_jsonable_python(changes)})


def _delete(path: str) -> Call[None]:
    return Call("DELETE", path, lambda body: None)


def create_key(user: Id, *, delegate: bool = False, **limits: Unpack[types.KeyLimits]) -> Call[types.Key]:
    """The result's `key` is shown only this once."""
    return post("/keys", types.Key.model_validate, user=user, delegate=delegate, **limits)


def narrow_key(key: Id, **limits: Unpack[types.KeyLimits]) -> Call[types.Key]:
    """By the key's id."""
    return _patch(f"/keys/{checked_id(key)}", types.Key.model_validate, **limits)


def rotate_key(key: Id, *, overlap_minutes: int | None = None) -> Call[types.Key]:
    """A new secret. The old one works for the overlap, which is a day unless given."""
    return post(f"/keys/{checked_id(key)}/rotate", types.Key.model_validate, overlap_minutes=overlap_minutes)


def revoke_key(key: Id) -> Call[None]:
    return _delete(f"/keys/{checked_id(key)}")


def assistants() -> Call[list[types.Assistant]]:
    """Those that the caller may use, and all for an admin."""
    return _list("/assistants", types.Assistant.model_validate)


def create_assistant(name: str, **options: Unpack[types.AssistantOptions]) -> Call[types.Assistant]:
    return post("/assistants", types.Assistant.model_validate, name=name, **options)


def update_assistant(assistant: Id, **changes: Unpack[types.AssistantChanges]) -> Call[types.Assistant]:
    return _patch(f"/assistants/{checked_id(assistant)}", types.Assistant.model_validate, **changes)


def delete_assistant(assistant: Id) -> Call[None]:
    return _delete(f"/assistants/{checked_id(assistant)}")


def llms() -> Call[list[types.Llm]]:
    return _list("/llms", types.Llm.model_validate)


def register_llm(name: str, url: str, model: str, **options: Unpack[types.LlmOptions]) -> Call[types.Llm]:
    return post("/llms", types.Llm.model_validate, name=name, url=url, model=model, **options)


def update_llm(llm: Id, **changes: Unpack[types.LlmChanges]) -> Call[types.Llm]:
    return _patch(f"/llms/{checked_id(llm)}", types.Llm.model_validate, **changes)


def delete_llm(llm: Id) -> Call[None]:
    return _delete(f"/llms/{checked_id(llm)}")


def usage(by: types.UsageBy = "day", **period: Unpack[types.Period]) -> Call[list[types.Usage]]:
    return _list("/usage", types.Usage.model_validate, by=by, **period)


def readers(document: Id, **period: Unpack[types.Period]) -> Call[list[types.Reader]]:
    """Who was served the document, by person."""
    return _list("/audit/readers", types.Reader.model_validate, document=document, **period)


def start_run(**options: Unpack[types.RunOptions]) -> Call[types.Run]:
    """Of the test set. It returns at once, and `run` tells when it is done."""
    return post("/test-runs", types.Run.model_validate, **options)


def run(run: Id) -> Call[types.Run]:
    return Call("GET", f"/test-runs/{checked_id(run)}", types.Run.model_validate)


def runs() -> Call[list[types.Run]]:
    """Oldest first, without their results."""
    return _list("/test-runs", types.Run.model_validate)


def plan_runs(**changes: Unpack[types.PlanChanges]) -> Call[types.Plan]:
    return _patch("/test-runs/plan", types.Plan.model_validate, **changes)
