"""Sending every case as one viewer. Each request is undone, so none changes what the next one meets."""

import json
import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from string import Template

from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import transaction
from django.test import Client

from accounts.models import User

_LINE = re.compile(r"(\w+) (\S+)(?: (\{.*\}))?(?: -> (\d+))?")

# Whatever a page's form or filter may ask for. Each takes the fields that it knows.
FILTERS = {"q": "$query", "collection": "$collection", "project": "$project", "document": "$document"}
FIELDS = FILTERS | {
    "query": "$query",
    "question": "$query",
    "thread": "$thread",
    "message": "$message",
    "documents": "$document",
    "target": "$hidden_failed",
    "id": "$document",
    "action": "archive",
    "name": "zqtitle vault",
    "title": "Changed",
    "text": "Changed.",
    "label": "explains",
    "kind": "progress",
    "type": "document",
    "sensitivity": "internal",
    "role": "everyone",
    "permission": "read",
}


@dataclass(frozen=True)
class Case:
    method: str
    path: str
    body: str | None = None
    owners_status: int | None = None
    is_page: bool = False


def _cases_of(line):
    method, path, body, status = _LINE.fullmatch(line).groups()
    if method == "TOOL":
        call = {"name": path, "arguments": json.loads(body)}
        return [
            Case(
                "POST",
                "/mcp",
                json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}),
            )
        ]
    if method == "PAGE":
        filters = [] if "$" in path else [FILTERS, {"q": "$query", "title": "zqtit", "id": "$document"}]
        variants = [("GET", None), *(("GET", fields) for fields in filters), ("FORM", FIELDS)]
        return [Case(verb, path, fields and json.dumps(fields), is_page=True) for verb, fields in variants]
    return [Case(method, path, body, status and int(status))]


CASES = [
    case
    for line in Path(__file__).with_name("cases.txt").read_text().splitlines()
    if line and not line.startswith("#")
    for case in _cases_of(line)
]


@dataclass(frozen=True)
class Seen:
    status: int
    headers: dict
    text: str

    def __str__(self):
        return f"{self.status} {self.headers}\n{self.text}"


class Viewer:
    """With `signed_in` they have a session too, and visit the pages."""

    def __init__(self, api, signed_in=False):
        self.headers = {"Authorization": f"Bearer {api.key}", "Accept": "application/json, text/event-stream"}
        if api.on_behalf_of:
            self.headers["X-On-Behalf-Of"] = api.on_behalf_of
        self.client, self.session = Client(), None
        if signed_in:
            self.client.force_login(
                User.objects.get(id=api.id), "knowgate.web.signin.passwords.TenantBackend"
            )
            self.session = self.client.session.session_key

    def visit(self, *bindings, cases=CASES):
        """What each case gave, by the case and the number of its binding."""
        seen = {}
        for case in cases:
            if self.session or not case.is_page:
                requests = [
                    (Template(case.path).substitute(names), Template(case.body or "").substitute(names))
                    for names in bindings
                ]
                for request in dict.fromkeys(requests):
                    seen[case, requests.index(request)] = self._undoing(case, *request)
        return seen

    def _undoing(self, case, path, body):
        with ExitStack() as stack:
            for alias in settings.DATABASES:
                stack.enter_context(transaction.atomic(alias))
                stack.callback(transaction.set_rollback, True, alias)
            response = self._send(case, path, body)
            text = response.getvalue().decode(errors="replace")
        flashes = [str(message) for message in getattr(response.wsgi_request, "_messages", [])]
        headers = {
            name: value
            for name, value in response.items()
            if name not in ("X-Request-ID", "Content-Length", "Expires")
        }
        return Seen(response.status_code, headers, "\n".join([text, *flashes]))

    def _send(self, case, path, body):
        self.client.cookies.clear()
        if case.is_page:
            self.client.cookies[settings.SESSION_COOKIE_NAME] = self.session
        headers = {} if case.is_page else self.headers
        if case.method == "FORM":
            file = SimpleUploadedFile("faq.csv", b"question,answer\nWhen?,Soon.\n")
            return self.client.post(path, json.loads(body) | {"file": file}, headers=headers)
        if case.method == "GET":
            return self.client.get(path, json.loads(body) if body else None, headers=headers)
        return self.client.generic(case.method, path, body, "application/json", headers=headers)
