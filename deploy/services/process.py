"""One server as a background process, with its data, log and process id in a folder of its own."""

import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import psutil

from deploy.services.downloads import CACHE, IS_ROOT, ServicesError

HOST = "127.0.0.1"
FIRST_PORT = int(os.environ.get("SERVICES_PORT", "17400"))
START_SECONDS = 300
STOP_SECONDS = 60

Command = Sequence[str | Path]


class Server(ABC):
    name: str
    host = HOST
    port: int
    keeps_root = False
    stop_signal = signal.SIGTERM

    @abstractmethod
    def prepare(self) -> None:
        """Fill a new, empty folder."""

    @abstractmethod
    def command(self) -> Command: ...

    @abstractmethod
    def probe(self) -> None:
        """Raise until the server answers, and create in it what Knowgate needs."""

    @abstractmethod
    def settings(self) -> dict[str, str]:
        """The variables that point Knowgate at this server."""

    def environment(self) -> dict[str, str]:
        return {}

    @property
    def folder(self) -> Path:
        return CACHE / f"data-{FIRST_PORT}" / self.name

    @property
    def password(self) -> str:
        return (self.folder / "password").read_text()

    @property
    def process(self) -> psutil.Process | None:
        """Ours, if it still runs."""
        try:
            process = psutil.Process(int((self.folder / "pid").read_text()))
            return process if self.is_ours(process) else None
        except (FileNotFoundError, psutil.Error):
            return None

    def is_ours(self, process: psutil.Process) -> bool:
        """The working folder tells it from a stranger with a reused id."""
        return Path(process.cwd()).is_relative_to(CACHE)

    def launch(self) -> None:
        if self.process:
            return
        with socket.socket() as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                listener.bind((self.host, self.port))
            except OSError as error:
                raise ServicesError(f"Port {self.port} is taken. Set SERVICES_PORT to another.") from error
        if not (self.folder / "pid").exists():
            self.erase()
            self.folder.mkdir(mode=0o700, parents=True)
            self.write("password", secrets.token_hex(16))
            self.prepare()
        with (self.folder / "log").open("ab") as log:
            process = psutil.Popen(
                self.command(), stdout=log, stderr=log, start_new_session=True, **self._process_options()
            )
        self.write("pid", str(process.pid))

    def wait(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                return self.probe()
            except Exception as error:
                if not self.process or time.monotonic() > deadline:
                    log = (self.folder / "log").read_text(errors="replace")[-3000:]
                    raise ServicesError(f"{self.name} did not start ({error}). It said:\n{log}") from error
                time.sleep(0.5)

    def start(self) -> None:
        self.launch()
        self.wait()

    @contextmanager
    def running(self) -> Iterator[Self]:
        """One that was running before stays up."""
        was_running = self.process is not None
        try:
            self.start()
            yield self
        finally:
            if not was_running:
                self.stop()

    def send(self, number: signal.Signals) -> None:
        """Signal the server and its children."""
        if process := self.process:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, number)

    def stop(self) -> None:
        if not (process := self.process):
            return
        family = [process, *process.children(recursive=True)]
        self.send(signal.SIGCONT)
        process.send_signal(self.stop_signal)
        deadline = time.monotonic() + STOP_SECONDS
        while any(map(_is_alive, family)):
            if time.monotonic() > deadline:
                os.killpg(process.pid, signal.SIGKILL)
            time.sleep(0.1)

    def erase(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def write(self, name: str, text: str) -> None:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def run(self, *command: str | Path) -> str:
        """Run one of the server's own tools, as the server's user."""
        result = subprocess.run(command, capture_output=True, text=True, **self._process_options())
        if result.returncode:
            raise ServicesError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
        return result.stdout

    def _process_options(self) -> dict[str, Any]:
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **self.environment()}
        options: dict[str, Any] = {"cwd": self.folder, "env": environment, "stdin": subprocess.DEVNULL}
        if IS_ROOT and not self.keeps_root:
            nobody = pwd.getpwnam("nobody")
            for path in [self.folder, *self.folder.rglob("*")]:
                os.chown(path, nobody.pw_uid, nobody.pw_gid, follow_symlinks=False)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        return options


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
