"""Log lines as JSON or text, with the request's id and without users' text."""

import json
import logging
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)

# These describe the installation. Any other exception's message may quote a document or a query.
_SAFE_ERRORS = {
    "ChatUnavailable",
    "EngineUnavailable",
    "ImportError",
    "ImproperlyConfigured",
    "ModelUnavailable",
    "OSError",
    "OperationalError",
    "RetryLater",
}


class LineFormatter(logging.Formatter):
    """One line of JSON. A record's `fields` attribute adds to it."""

    def __init__(self, error_messages: bool = False) -> None:
        super().__init__()
        self.error_messages = error_messages

    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(self.facts(record), default=str)

    def facts(self, record: logging.LogRecord) -> dict[str, Any]:
        facts = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": self._message(record),
            "request_id": request_id.get(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            facts["error"] = self._described(error)
            facts["stack"] = self._stack(error)
        return {name: value for name, value in facts.items() if value is not None}

    def _message(self, record: logging.LogRecord) -> str:
        if not isinstance(record.args, tuple) or not record.args:
            return record.getMessage()
        values = (
            self._described(value) if isinstance(value, BaseException) else value for value in record.args
        )
        return str(record.msg) % tuple(values)

    def _described(self, error: BaseException) -> str:
        safe = self.error_messages or any(kind.__name__ in _SAFE_ERRORS for kind in type(error).__mro__)
        return f"{type(error).__name__}: {error}" if safe else type(error).__name__

    def _stack(self, error: BaseException | None) -> list[str]:
        lines: list[str] = []
        seen = set()
        while error and id(error) not in seen:
            seen.add(id(error))
            frames = traceback.extract_tb(error.__traceback__)
            lines[:0] = [*(f"{f.filename}:{f.lineno} in {f.name}" for f in frames), self._described(error)]
            error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
        return lines


class TextFormatter(LineFormatter):
    """The same facts, for a terminal."""

    def format(self, record: logging.LogRecord) -> str:
        facts = self.facts(record)
        stack = facts.pop("stack", [])
        for name in ("time", "logger", "error", "tenant", "key"):
            facts.pop(name, None)
        start = [self.formatTime(record, "%H:%M:%S"), facts.pop("level"), facts.pop("message")]
        return "\n  ".join(
            [" ".join([*start, *(f"{name}={value}" for name, value in facts.items())]), *stack]
        )
