"""Receiving a request's body in the event loop, where a slow sender costs no thread."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.conf import settings

from accounts.errors import ServiceError, TooLarge
from inference.waiting import Busy
from knowledge.ingest.parsing import MAX_FILE_BYTES

MEGABYTE = 1024 * 1024
MAX_BODY_BYTES = MAX_FILE_BYTES + MEGABYTE
# What a process holds for all requests together, before it knows who sent them.
MAX_HELD_BYTES = 8 * MAX_BODY_BYTES
# A body up to this size stays in memory, and is taken however much is held.
SMALL_BYTES = 64 * 1024

Receive = Callable[[], Awaitable[dict[str, Any]]]


class TooSlow(ServiceError):
    status = 408
    code = "request_timeout"


def body_too_large() -> TooLarge:
    return TooLarge(f"A file may be at most {MAX_FILE_BYTES:,} bytes.")


class Bodies:
    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def whole(self, receive: Receive, stated: int) -> AsyncIterator[tuple[IO[bytes], int]]:
        """The body and its length. Raises `ConnectionAbortedError` if the client leaves before its end."""
        if stated > MAX_BODY_BYTES:
            raise body_too_large()
        length, more = 0, True
        try:
            with SpooledTemporaryFile(SMALL_BYTES) as body:
                while more:
                    piece, more = await _next_piece(receive)
                    length, self._held = length + len(piece), self._held + len(piece)
                    if length > MAX_BODY_BYTES:
                        raise body_too_large()
                    if length > SMALL_BYTES and self._held > MAX_HELD_BYTES:
                        raise Busy("Too many uploads are under way.")
                    body.write(piece)
                body.seek(0)
                yield body, length
        finally:
            self._held -= length


async def _next_piece(receive: Receive) -> tuple[bytes, bool]:
    try:
        async with asyncio.timeout(settings.CLIENT_TIMEOUT):
            message = await receive()
    except TimeoutError:
        raise TooSlow(f"Nothing of the body came for {settings.CLIENT_TIMEOUT:g} seconds.") from None
    if message["type"] == "http.disconnect":
        raise ConnectionAbortedError
    return message.get("body", b""), message.get("more_body", False)
