"""One request: Django runs in a thread, and the event loop does all the waiting for the client."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Executor
from contextlib import suppress
from contextvars import copy_context
from typing import Any
from wsgiref.types import WSGIApplication, WSGIEnvironment
from wsgiref.util import FileWrapper

from django.conf import settings

from inference.waiting import Awaited, Busy, Caller, CallerGone, current_caller, waiting

Send = Callable[[dict[str, Any]], Awaitable[None]]

FILE_PIECE_BYTES = 256 * 1024
# A piece of a stream that is not taken in this time shows a slow client.
_PROMPT_SECONDS = 0.05


class Exchange:
    def __init__(self, send: Send, caller: Caller, should_close: Callable[[], bool]) -> None:
        self._send, self._caller, self._should_close = send, caller, should_close
        self._loop = asyncio.get_running_loop()
        self._start: dict[str, Any] | None = None

    async def run(
        self, application: WSGIApplication, environ: WSGIEnvironment, threads: Executor
    ) -> bytes | FileWrapper | None:
        """Returns what is left for `finish`, which needs no thread. None if the client has gone."""
        context = copy_context()
        context.run(current_caller.set, self._caller)
        environ["wsgi.file_wrapper"] = FileWrapper
        return await self._loop.run_in_executor(threads, context.run, self._respond, application, environ)

    async def finish(self, rest: bytes | FileWrapper) -> None:
        with suppress(TimeoutError):
            if isinstance(rest, FileWrapper):
                await self._send_file(rest)
                rest = b""
            await self._send_piece(rest, more=False)

    async def _send_file(self, file: Any) -> None:
        try:
            while not self._caller.is_gone and (
                piece := await asyncio.to_thread(file.filelike.read, FILE_PIECE_BYTES)
            ):
                await self._send_piece(piece)
        finally:
            await asyncio.to_thread(file.close)

    async def _send_piece(self, piece: bytes, *, more: bool = True) -> None:
        async with asyncio.timeout(settings.CLIENT_TIMEOUT):
            if start := self._start:
                self._start = None
                start["headers"] += [(b"connection", b"close")] * self._should_close()
                await self._send(start)
            await self._send({"type": "http.response.body", "body": piece, "more_body": more})

    def start_response(self, status: str, headers: Iterable[tuple[str, str]], *_: Any) -> Any:
        encoded = [
            (name.lower().encode("latin-1"), value.strip().encode("latin-1")) for name, value in headers
        ]
        self._start = {"type": "http.response.start", "status": int(status[:3]), "headers": encoded}

    def _respond(self, application: WSGIApplication, environ: WSGIEnvironment) -> bytes | FileWrapper | None:
        with suppress(CallerGone):
            response: Any = application(environ, self.start_response)
            if isinstance(response, FileWrapper):
                return response
            try:
                if not response.streaming:
                    return bytes(response.content)
                for piece in response:
                    self._hand_over(piece)
                return b""
            finally:
                # This also stops a model, which would otherwise go on writing for nobody.
                response.close()
        return None

    def _hand_over(self, piece: bytes) -> None:
        self._caller.check()
        sent = asyncio.run_coroutine_threadsafe(self._send_piece(piece), self._loop)
        with suppress(TimeoutError):
            return sent.result(_PROMPT_SECONDS)
        try:
            with waiting(Awaited.CLIENT):
                sent.result()
        except (Busy, TimeoutError):
            sent.cancel()
            raise CallerGone from None
