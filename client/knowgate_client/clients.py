"""The two clients. They have the same methods, which `calls` and `governance` define."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import aclosing, closing
from functools import wraps
from inspect import Signature, signature
from typing import Any, Concatenate, ParamSpec, Self, Unpack

import httpx
from httpx_sse import EventSource
from tenacity import AsyncRetrying, Retrying

from knowgate_client import calls, governance
from knowgate_client.calls import Call, Result
from knowgate_client.connection import POLL_SECONDS, Connection, body_of, is_ready, next_cursor, piece_of
from knowgate_client.errors import KnowgateError
from knowgate_client.types import Answer, ContextOptions, Document, Id

Arguments = ParamSpec("Arguments")
BROKEN_OFF = ("The answer broke off.", "unreachable")


def _blocking(
    describe: Callable[Arguments, Call[Result]],
) -> Callable[Concatenate["Knowgate", Arguments], Result]:
    def method(self: "Knowgate", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return self._run(describe(*args, **kwargs))

    return _documented(method, describe)


def _awaiting(
    describe: Callable[Arguments, Call[Result]],
) -> Callable[Concatenate["AsyncKnowgate", Arguments], Coroutine[Any, Any, Result]]:
    async def method(self: "AsyncKnowgate", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return await self._run(describe(*args, **kwargs))

    return _documented(method, describe)


def _documented(method: Any, describe: Callable[..., Any]) -> Any:
    """So that `help` shows the call's own name, text and parameters."""
    own = signature(method).parameters["self"]
    method.__signature__ = Signature([own, *signature(describe).parameters.values()])
    return wraps(describe)(method)


class Knowgate(Connection):
    """`url` and `api_key` default to KNOWGATE_URL and KNOWGATE_API_KEY. Threads may share a client."""

    _http: httpx.Client

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 120,
        retries: int = 2,
        http: httpx.Client | None = None,
    ) -> None:
        super().__init__(url, api_key, retries)
        self._http = http or httpx.Client(timeout=timeout)

    search = _blocking(calls.search)
    context = _blocking(calls.context)
    answer = _blocking(calls.answer)
    create_thread = _blocking(calls.create_thread)
    thread = _blocking(calls.thread)
    append_messages = _blocking(calls.append_messages)
    messages = _blocking(calls.messages)
    remember = _blocking(calls.remember)
    recall = _blocking(calls.recall)
    forget = _blocking(calls.forget)
    add_text = _blocking(calls.add_text)
    add_file = _blocking(calls.add_file)
    document = _blocking(calls.document)
    document_text = _blocking(calls.document_text)
    feedback = _blocking(calls.feedback)
    collections = _blocking(calls.collections)
    projects = _blocking(calls.projects)
    create_key = _blocking(governance.create_key)
    narrow_key = _blocking(governance.narrow_key)
    rotate_key = _blocking(governance.rotate_key)
    revoke_key = _blocking(governance.revoke_key)
    assistants = _blocking(governance.assistants)
    create_assistant = _blocking(governance.create_assistant)
    update_assistant = _blocking(governance.update_assistant)
    delete_assistant = _blocking(governance.delete_assistant)
    llms = _blocking(governance.llms)
    register_llm = _blocking(governance.register_llm)
    update_llm = _blocking(governance.update_llm)
    delete_llm = _blocking(governance.delete_llm)
    usage = _blocking(governance.usage)
    readers = _blocking(governance.readers)
    start_run = _blocking(governance.start_run)
    run = _blocking(governance.run)
    runs = _blocking(governance.runs)
    plan_runs = _blocking(governance.plan_runs)
    request = _blocking(calls.request)
    list_all = _blocking(calls.list_all)

    def stream_answer(
        self, query: str | None = None, **options: Unpack[ContextOptions]
    ) -> Iterator[str | Answer]:
        """Pieces of text as they are written, and last the whole `Answer`."""
        request, is_whole = self._request(calls.streamed_answer(query, options)), False
        with closing(self._send(request, stream=True)) as response, self._network():
            for event in EventSource(response).iter_sse():
                if piece := piece_of(event):
                    is_whole = isinstance(piece, Answer)
                    yield piece
        if not is_whole:
            raise KnowgateError(*BROKEN_OFF)

    def wait_until_ready(self, document: Id, timeout: float = 300) -> Document:
        """Raises `KnowgateError`, with the cause, if the document fails."""
        deadline = time.monotonic() + timeout
        while not is_ready(found := self.document(document), deadline):
            time.sleep(POLL_SECONDS)
        return found

    def _run(self, call: Call[Result]) -> Result:
        body = page = self._body(call, self._send(self._request(call)))
        while call.is_paged and (cursor := next_cursor(page)):
            page = body_of(self._send(self._request(call, cursor)))
            body["results"] += page["results"]
        return call.read(body)

    def _send(self, request: httpx.Request, *, stream: bool = False) -> httpx.Response:
        return Retrying(**self._retrying())(self._attempt, request, stream)

    def _attempt(self, request: httpx.Request, stream: bool) -> httpx.Response:
        with self._network():
            response = self._http.send(request, stream=stream)
            if response.is_success:
                return response
            response.read()
        raise KnowgateError.of(response)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()


class AsyncKnowgate(Connection):
    """`Knowgate` for asyncio. Use it within one event loop."""

    _http: httpx.AsyncClient

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 120,
        retries: int = 2,
        http: httpx.AsyncClient | None = None,
    ) -> None:
        super().__init__(url, api_key, retries)
        self._http = http or httpx.AsyncClient(timeout=timeout)

    search = _awaiting(calls.search)
    context = _awaiting(calls.context)
    answer = _awaiting(calls.answer)
    create_thread = _awaiting(calls.create_thread)
    thread = _awaiting(calls.thread)
    append_messages = _awaiting(calls.append_messages)
    messages = _awaiting(calls.messages)
    remember = _awaiting(calls.remember)
    recall = _awaiting(calls.recall)
    forget = _awaiting(calls.forget)
    add_text = _awaiting(calls.add_text)
    add_file = _awaiting(calls.add_file)
    document = _awaiting(calls.document)
    document_text = _awaiting(calls.document_text)
    feedback = _awaiting(calls.feedback)
    collections = _awaiting(calls.collections)
    projects = _awaiting(calls.projects)
    create_key = _awaiting(governance.create_key)
    narrow_key = _awaiting(governance.narrow_key)
    rotate_key = _awaiting(governance.rotate_key)
    revoke_key = _awaiting(governance.revoke_key)
    assistants = _awaiting(governance.assistants)
    create_assistant = _awaiting(governance.create_assistant)
    update_assistant = _awaiting(governance.update_assistant)
    delete_assistant = _awaiting(governance.delete_assistant)
    llms = _awaiting(governance.llms)
    register_llm = _awaiting(governance.register_llm)
    update_llm = _awaiting(governance.update_llm)
    delete_llm = _awaiting(governance.delete_llm)
    usage = _awaiting(governance.usage)
    readers = _awaiting(governance.readers)
    start_run = _awaiting(governance.start_run)
    run = _awaiting(governance.run)
    runs = _awaiting(governance.runs)
    plan_runs = _awaiting(governance.plan_runs)
    request = _awaiting(calls.request)
    list_all = _awaiting(calls.list_all)

    async def stream_answer(
        self, query: str | None = None, **options: Unpack[ContextOptions]
    ) -> AsyncIterator[str | Answer]:
        """Pieces of text as they are written, and last the whole `Answer`."""
        request, is_whole = self._request(calls.streamed_answer(query, options)), False
        async with aclosing(await self._send(request, stream=True)) as response:
            with self._network():
                async for event in EventSource(response).aiter_sse():
                    if piece := piece_of(event):
                        is_whole = isinstance(piece, Answer)
                        yield piece
        if not is_whole:
            raise KnowgateError(*BROKEN_OFF)

    async def wait_until_ready(self, document: Id, timeout: float = 300) -> Document:
        """Raises `KnowgateError`, with the cause, if the document fails."""
        deadline = time.monotonic() + timeout
        while not is_ready(found := await self.document(document), deadline):
            await asyncio.sleep(POLL_SECONDS)
        return found

    async def _run(self, call: Call[Result]) -> Result:
        body = page = self._body(call, await self._send(self._request(call)))
        while call.is_paged and (cursor := next_cursor(page)):
            page = body_of(await self._send(self._request(call, cursor)))
            body["results"] += page["results"]
        return call.read(body)

    async def _send(self, request: httpx.Request, *, stream: bool = False) -> httpx.Response:
        return await AsyncRetrying(**self._retrying())(self._attempt, request, stream)

    async def _attempt(self, request: httpx.Request, stream: bool) -> httpx.Response:
        with self._network():
            response = await self._http.send(request, stream=stream)
            if response.is_success:
                return response
            await response.aread()
        raise KnowgateError.of(response)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *failure: object) -> None:
        await self.close()
