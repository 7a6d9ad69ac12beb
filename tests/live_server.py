"""The real ASGI application on a loopback port, over the test's own database and settings.

Import the `server` fixture into a conftest, and mark the tests that use it `transactional`.
"""

import socket
import threading
import time
from contextlib import contextmanager

import pytest
import uvicorn
from django.db import connections

from knowgate.asgi import Application
from knowgate.http.health import warm_up


@contextmanager
def serving(application, **options):
    """Runs any ASGI application in a thread, and yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        config = uvicorn.Config(
            application, log_config=None, timeout_graceful_shutdown=5, ws="none", **options
        )
        running = uvicorn.Server(config)
        thread = threading.Thread(target=running.run, args=([listener],), daemon=True)
        thread.start()
        try:
            while not running.started:
                assert thread.is_alive(), "the server did not start"
                time.sleep(0.005)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            running.should_exit = True
            thread.join()


def _close(pool):
    """PostgreSQL does not drop a database that a thread is still connected to."""
    threads = len(pool._threads)
    everyone = threading.Barrier(threads or 1)

    def disconnect():
        connections.close_all()
        everyone.wait(timeout=60)

    pool._max_workers = threads
    for _ in range(threads):
        pool.submit(disconnect)
    pool.shutdown()


@pytest.fixture
def server(new_world, settings, request):
    """The address, such as http://127.0.0.1:41234. No job worker runs: call `world.settle()`."""
    assert request.node.get_closest_marker("transactional"), "a live server sees only what is committed"
    application = Application()
    with serving(application, http=settings.HTTP_PARSER) as address:
        settings.PUBLIC_URL = address
        warm_up().result()
        yield address
    _close(application.threads)
