import os
import signal
import subprocess
import sys
import threading
from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

from django.conf import settings

from knowgate.http.serving.processes import default_processes, shared_loads
from knowgate.management.base import KnowgateCommand
from knowgate.operations.metrics import forget_ended_processes
from knowgate.operations.migrating import migrate_if_needed

GRACE_SECONDS = 20
RESTART_PAUSE_SECONDS = 1


def add_address_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1, this machine only")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")


def use_address(host: str, port: int) -> str:
    """Links point at this server, unless KNOWGATE_PUBLIC_URL says where users reach it."""
    name = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    settings.PUBLIC_URL = os.environ.setdefault("KNOWGATE_PUBLIC_URL", f"http://{name}:{port}").rstrip("/")
    settings.ALLOWED_HOSTS.append(name)
    return str(settings.PUBLIC_URL)


class Command(KnowgateCommand):
    help = "Serve the API and the web pages, and run background jobs."

    def add_arguments(self, parser: ArgumentParser) -> None:
        add_address_arguments(parser)
        parser.add_argument("--workers", type=int, help="web processes (default: one for each core, up to 8)")
        parser.add_argument(
            "--no-jobs", action="store_true", help="leave jobs to `knowgate worker` or Celery"
        )

    def handle(self, **options: Any) -> None:
        import uvicorn

        migrate_if_needed()
        forget_ended_processes()
        address = use_address(options["host"], options["port"])
        self.stdout.write(f"Serving {address}. The API reference is at {address}/api/v1/docs. Ctrl-C stops.")
        self.stdout.flush()
        # Uvicorn raises the signal again once it has stopped, and the default action would skip the worker's exit.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
        with nullcontext() if options["no_jobs"] else _job_worker(), shared_loads():
            uvicorn.run(
                "knowgate.asgi:application",
                host=options["host"],
                port=options["port"],
                workers=options["workers"] or default_processes(),
                # Loading a model holds the interpreter, and is no reason to replace the process.
                timeout_worker_healthcheck=120,
                http=settings.HTTP_PARSER,
                forwarded_allow_ips=settings.TRUSTED_PROXIES,
                log_config=None,
                access_log=False,
                server_header=False,
                timeout_graceful_shutdown=GRACE_SECONDS,
            )


@contextmanager
def _job_worker() -> Iterator[None]:
    """A process of its own, so that ingestion never holds this one's interpreter. It is restarted if it dies."""
    command = [sys.executable, "-P", "-m", "knowgate", "worker", "--until-input-closes"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    stopping = threading.Event()

    def supervise() -> None:
        while not stopping.is_set():
            # The pipe closes however this process ends, so the worker never outlives it.
            with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment) as worker:
                while worker.poll() is None and not stopping.wait(RESTART_PAUSE_SECONDS):
                    pass
                with suppress(subprocess.TimeoutExpired):
                    worker.communicate(timeout=GRACE_SECONDS)
                worker.kill()

    supervisor = threading.Thread(target=supervise)
    supervisor.start()
    try:
        yield
    finally:
        stopping.set()
        supervisor.join()
