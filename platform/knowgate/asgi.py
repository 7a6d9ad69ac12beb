"""What `knowgate serve` runs: Django in a pool of threads, none of which waits for a client."""

import asyncio
import gc
import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from typing import IO, Any

from a2wsgi.wsgi import build_environ

from knowgate import wsgi

# isort: split
from django.conf import settings

from accounts.errors import ServiceError
from inference.waiting import Awaited, Busy, Caller
from knowgate.http.health import warm_up
from knowgate.http.problems import problem_for
from knowgate.http.serving.bodies import Bodies, Receive
from knowgate.http.serving.exchange import Exchange, Send
from knowgate.http.serving.places import Kind, Places
from knowgate.http.serving.processes import REPORT_SECONDS, Loads, end_with_parent

SEARCH_PATH_ENDINGS = ("/search", "/context", "/retrieval", "/mcp", "/healthz", "/readyz")
# These are refused while the language model has no room. Others that would use it do without.
ANSWER_PATH_ENDINGS = ("/answer", "/chat/completions", "/compress")
# A search gives up the interpreter for each query and array, and waits this long to get it back from busy code.
SWITCH_SECONDS = 0.0002
# Python looks for cycles after 700 new objects, which every search passes while nearly all of them are in use.
OBJECTS_PER_COLLECTION = 20_000

# Java's client offers HTTP/2 with every request. Declining is normal, and worth no warning.
logging.getLogger("uvicorn.error").addFilter(
    lambda record: not str(record.msg).startswith(("Unsupported upgrade", "No supported WebSocket"))
)


class Application:
    def __init__(self) -> None:
        self.places = Places(
            settings.REQUEST_THREADS,
            settings.SEARCHES_AT_ONCE,
            settings.REQUEST_QUEUE,
            settings.ANSWER_THREADS,
        )
        # Django's own ASGI handler starts a thread, and so a database connection, for every request.
        # A pool keeps both.
        self.threads = ThreadPoolExecutor(self.places.threads, "request")
        self._bodies, self._loads = Bodies(), Loads()

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._live(receive, send)
        elif scope["type"] == "http":
            await self._serve(scope, receive, send)
        else:
            await send({"type": "websocket.close"})

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        sys.setswitchinterval(SWITCH_SECONDS)
        gc.set_threshold(OBJECTS_PER_COLLECTION)
        end_with_parent()
        warm_up()
        await send({"type": "lifespan.startup.complete"})
        ending = asyncio.ensure_future(receive())
        while not ending.done():
            self._loads.report(self.places.load)
            await asyncio.wait([ending], timeout=REPORT_SECONDS)
        await send({"type": "lifespan.shutdown.complete"})

    async def _serve(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        """Rights are taken after the last byte, or a sender who holds it back would keep revoked ones."""
        headers, kind = dict(scope["headers"]), _kind_of(scope["path"])
        async with AsyncExitStack() as stack:
            try:
                stated = int(headers.get(b"content-length", 0))
                body, length = await stack.enter_async_context(self._bodies.whole(receive, stated))
                self._require_room(kind)
                who = tuple(map(headers.get, (b"authorization", b"x-on-behalf-of", b"cookie")))
                place = self.places.ask(who, kind)
            except ConnectionAbortedError:
                return
            except (ServiceError, Busy, OSError) as error:
                await _refuse(error, send)
                return
            caller = Caller(place)
            stack.callback(asyncio.create_task(_hear_hang_up(receive, caller)).cancel)
            exchange = Exchange(send, caller, lambda: self._loads.is_uneven(self.places.load))
            try:
                self._loads.report(self.places.load)
                await place.granted
                if caller.is_gone and kind is not Kind.OTHER:
                    return
                self._require_room(kind)
                rest = await exchange.run(wsgi.django, _environ(scope, body, length), self.threads)
            except Busy as error:
                rest = None
                await _refuse(error, send)
            finally:
                place.leave()
                self._loads.report(self.places.load)
            if rest is not None:
                await exchange.finish(rest)

    def _require_room(self, kind: Kind) -> None:
        if kind is Kind.ANSWER and not self.places.has_room(Awaited.CHAT):
            raise Busy(f"Too many requests are waiting for {Awaited.CHAT}.")


def _kind_of(path: str) -> Kind:
    if path.endswith(SEARCH_PATH_ENDINGS):
        return Kind.SEARCH
    return Kind.ANSWER if path.endswith(ANSWER_PATH_ENDINGS) else Kind.OTHER


def _environ(scope: Any, body: IO[bytes], length: int) -> dict[str, Any]:
    # Django reads no body without a length, and many Java clients send none.
    stated = {"CONTENT_LENGTH": str(length)} if length else {}
    return {**build_environ(scope, body), **stated}  # type: ignore[arg-type]


async def _hear_hang_up(receive: Receive, caller: Caller) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass
    caller.hang_up()


async def _refuse(error: Exception, send: Send) -> None:
    refusal = problem_for(error)
    refusal["Content-Length"] = len(refusal.content)
    if refusal.status_code == 408:
        refusal["Connection"] = "close"
    headers = [(name.lower().encode(), value.encode()) for name, value in refusal.items()]
    await send({"type": "http.response.start", "status": refusal.status_code, "headers": headers})
    await send({"type": "http.response.body", "body": refusal.content})


application = Application()
