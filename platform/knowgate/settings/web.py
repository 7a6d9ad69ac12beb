"""The web pages and their sign-in."""

from knowgate.settings.environment import env

OIDC_ALLOW_HTTP = env.bool("OIDC_ALLOW_HTTP", False)
