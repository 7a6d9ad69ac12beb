"""Django as a WSGI application, behind a check on the size of the body."""

import os
from collections.abc import Iterable
from tempfile import SpooledTemporaryFile
from wsgiref.types import StartResponse, WSGIEnvironment

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "knowgate.settings")
_django = get_wsgi_application()

from knowgate.api.problems import problem  # noqa: E402
from knowledge.ingest.parsing import MAX_FILE_BYTES  # noqa: E402

_MEGABYTE = 1024 * 1024
MAX_BODY_BYTES = MAX_FILE_BYTES + _MEGABYTE


def application(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
    if not environ.get("CONTENT_LENGTH") and "HTTP_TRANSFER_ENCODING" in environ:
        _measure_chunked_body(environ)
    if int(environ.get("CONTENT_LENGTH") or 0) > MAX_BODY_BYTES:
        refusal = problem(413, "too_large", f"A file may be at most {MAX_FILE_BYTES:,} bytes.")
        start_response(f"{refusal.status_code} {refusal.reason_phrase}", list(refusal.items()))
        return [refusal.content]
    return _django(environ, start_response)


def _measure_chunked_body(environ: WSGIEnvironment) -> None:
    """Django reads no body without a length, and many Java clients send none."""
    body = SpooledTemporaryFile(_MEGABYTE)  # noqa: SIM115 (it lives as long as the request)
    while body.tell() <= MAX_BODY_BYTES and (chunk := environ["wsgi.input"].read(_MEGABYTE)):
        body.write(chunk)
    environ["CONTENT_LENGTH"], environ["wsgi.input"] = str(body.tell()), body
    body.seek(0)
