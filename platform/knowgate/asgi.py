"""What `knowgate serve` runs."""

from a2wsgi import WSGIMiddleware

from knowgate import wsgi

from django.conf import settings  # isort: skip
from knowgate.health import warm_up  # isort: skip

# Django's own ASGI handler starts a thread, and so a database connection, for every request. A pool keeps both.
application = WSGIMiddleware(wsgi.application, workers=settings.REQUEST_THREADS)  # type: ignore[arg-type]
warm_up()
