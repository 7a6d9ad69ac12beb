"""Each operation as a description of its request, so that the sync and async clients share one definition."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack
from uuid import UUID

from pydantic_core import to_jsonable_python

from knowgate_client import types
from knowgate_client.types import Id

Result = TypeVar("Result")
Item = TypeVar("Item")


@dataclass(frozen=True)
class Call(Generic[Result]):
    method: str
    path: str
    read: Callable[[Any], Result]
    # For httpx: `json`, `params`, or `data` and `files`.
    parts: Mapping[str, Any] = field(default_factory=dict)
    # `read` then gets the results of every page, as one list.
    is_paged: bool = False


def post(path: str, read: Callable[[Any], Result], **body: Any) -> Call[Result]:
    given = {name: value for name, value in body.items() if value is not None}
    return Call("POST", path, read, {"json": to_jsonable_python(given)})


def each(read: Callable[[Any], Item]) -> Callable[[Any], list[Item]]:
    return lambda body: [read(item) for item in body["results"]]


def checked_id(identifier: Id) -> UUID:
    """An id may come from a model, and must not be able to name another path."""
    try:
        return UUID(str(identifier))
    except ValueError:
        raise ValueError(f"{identifier!r} is not an id. Ids are UUIDs.") from None


def request(method: str, path: str, body: Any = None, **query: Any) -> Call[Any]:
    """Any route under /api/v1, such as `request("POST", "/roles", {"name": "hr"})`. Returns its JSON."""
    parts = {"json": to_jsonable_python(body), "params": to_jsonable_python(query)}
    return Call(method.upper(), path, lambda body: body, parts)


def list_all(path: str, **query: Any) -> Call[list[dict[str, Any]]]:
    """The results of every page of a list, such as `list_all("/documents", status="failed")`."""
    return Call("GET", path, each(dict), {"params": to_jsonable_python(query)}, is_paged=True)


def search(query: str, **options: Unpack[types.SearchOptions]) -> Call[types.SearchResults]:
    """The best passages that the caller may read."""
    return post("/search", types.SearchResults.model_validate, query=query, **options)


def context(query: str | None = None, **options: Unpack[types.ContextOptions]) -> Call[types.Context]:
    """The messages for the next model call, within the token budget."""
    return post("/context", types.Context.model_validate, query=query, **options)


def answer(query: str | None = None, **options: Unpack[types.ContextOptions]) -> Call[types.Answer]:
    """An answer with citations. With `thread`, the exchange is stored."""
    return post("/answer", types.Answer.model_validate, query=query, **options)


def streamed_answer(query: str | None, options: types.ContextOptions) -> Call[types.Answer]:
    return post("/answer", types.Answer.model_validate, query=query, stream=True, **options)


def create_thread(**options: Unpack[types.ThreadOptions]) -> Call[types.Thread]:
    return post("/threads", types.Thread.model_validate, **options)


def thread(thread: Id) -> Call[types.Thread]:
    return Call("GET", f"/threads/{checked_id(thread)}", types.Thread.model_validate)


def append_messages(thread: Id, messages: types.Messages) -> Call[list[types.Message]]:
    """Returns where each message was stored, without its content."""
    return post(
        f"/threads/{checked_id(thread)}/messages", each(types.Message.model_validate), messages=messages
    )


def messages(thread: Id) -> Call[list[types.Message]]:
    """The whole transcript. A message whose source was revoked is `withheld`, and has no content."""
    return Call(
        "GET", f"/threads/{checked_id(thread)}/messages", each(types.Message.model_validate), is_paged=True
    )


def remember(text: str, **options: Unpack[types.MemoryOptions]) -> Call[types.Memory]:
    """With `sources` or `thread`, the memory is hidden once what it came from is."""
    return post("/memories", types.Memory.model_validate, text=text, **options)


def recall(query: str, **options: Unpack[types.RecallOptions]) -> Call[list[types.Recalled]]:
    return post("/memories/search", each(types.Recalled.model_validate), query=query, **options)


def forget(memory: Id) -> Call[None]:
    return Call("DELETE", f"/memories/{checked_id(memory)}", lambda body: None)


def feedback(*, helpful: bool, **about: Unpack[types.FeedbackOptions]) -> Call[types.Feedback]:
    """About an answer's `message`, or else a `query` with the `documents` that came back."""
    return post("/feedback", types.Feedback.model_validate, helpful=helpful, **about)


def collections() -> Call[list[types.Named]]:
    return Call("GET", "/collections", each(types.Named.model_validate), is_paged=True)


def projects() -> Call[list[types.Named]]:
    return Call("GET", "/projects", each(types.Named.model_validate), is_paged=True)


def add_text(collection: Id, text: str, **options: Unpack[types.DocumentOptions]) -> Call[types.Document]:
    """Returns at once. `wait_until_ready` waits for the document to be searchable."""
    return post("/documents", types.Document.model_validate, collection=collection, text=text, **options)


def add_file(
    collection: Id,
    path: str | PathLike[str],
    *,
    encoding: str | None = None,
    **options: Unpack[types.DocumentOptions],
) -> Call[types.Document]:
    """Returns at once. `wait_until_ready` waits for the document to be searchable."""
    fields = to_jsonable_python({"collection": collection, "encoding": encoding, **options})
    form = {name: v if isinstance(v, str) else json.dumps(v) for name, v in fields.items() if v is not None}
    file = (Path(path).name, Path(path).read_bytes())
    return Call("POST", "/documents", types.Document.model_validate, {"data": form, "files": {"file": file}})


def document(document: Id) -> Call[types.Document]:
    return Call("GET", f"/documents/{checked_id(document)}", types.Document.model_validate)


def document_text(document: Id) -> Call[str]:
    """What was extracted, as Markdown."""
    return Call("GET", f"/documents/{checked_id(document)}/text", lambda body: body["text"])
