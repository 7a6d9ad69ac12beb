"""Django for other WSGI servers than `knowgate serve`, called once the whole body is there."""

import os
from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from typing import IO
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "knowgate.settings")
django = get_wsgi_application()

from knowgate.http.problems import problem, problem_for  # noqa: E402
from knowgate.http.serving.bodies import MAX_BODY_BYTES, MEGABYTE, body_too_large  # noqa: E402


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    """Rights are taken after the last byte, or a sender who holds it back would keep revoked ones."""
    stated = int(environ.get("CONTENT_LENGTH") or 0)
    if not stated and "HTTP_TRANSFER_ENCODING" not in environ:
        return django(environ, start_response)
    if stated > MAX_BODY_BYTES:
        return _send(problem_for(body_too_large()), start_response)
    with SpooledTemporaryFile(MEGABYTE) as body:
        try:
            length = _receive(environ["wsgi.input"], body, stated or MAX_BODY_BYTES + 1)
        except OSError as error:
            return _send(problem_for(error), start_response)
        if length > MAX_BODY_BYTES:
            return _send(problem_for(body_too_large()), start_response)
        if length < stated:
            return _send(problem(400, "invalid", "The body ended before its stated length."), start_response)
        # Django reads no body without a length, and many Java clients send none.
        return django(environ | {"CONTENT_LENGTH": str(length), "wsgi.input": body}, start_response)


def _receive(source: IO[bytes], body: IO[bytes], most: int) -> int:
    while body.tell() < most and (chunk := source.read(min(MEGABYTE, most - body.tell()))):
        body.write(chunk)
    length = body.tell()
    body.seek(0)
    return length


def _send(refusal: HttpResponse, start_response: StartResponse) -> Iterable[bytes]:
    start_response(f"{refusal.status_code} {refusal.reason_phrase}", list(refusal.items()))
    return [refusal.content]
