"""Outgoing mail. Without a server, links are shown to the admin and nothing is sent."""

from urllib.parse import unquote, urlsplit

from django.core.exceptions import ImproperlyConfigured

from knowgate.settings import base
from knowgate.settings.environment import env

_PORTS = {"smtp": 25, "smtp+tls": 587, "smtp+ssl": 465}

SMTP_URL = env.str("SMTP_URL", "")
_server = urlsplit(SMTP_URL)
if SMTP_URL and (_server.scheme not in _PORTS or not _server.hostname):
    raise ImproperlyConfigured(
        "Write KNOWGATE_SMTP_URL as smtp+tls://USER:PASSWORD@HOST, smtp+ssl://... or smtp://HOST."
    )

EMAIL_HOST, EMAIL_PORT = _server.hostname or "", _server.port or _PORTS.get(_server.scheme, 25)
EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = unquote(_server.username or ""), unquote(_server.password or "")
EMAIL_USE_TLS, EMAIL_USE_SSL = _server.scheme == "smtp+tls", _server.scheme == "smtp+ssl"
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = env.str("MAIL_FROM", f"Knowgate <knowgate@{urlsplit(base.PUBLIC_URL).hostname}>")
