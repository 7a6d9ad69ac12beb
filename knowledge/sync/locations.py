"""Which folders and buckets a tenant's admin may name. The server can read more than any one tenant may."""

import os
import re

from django.conf import settings

from accounts.actor import Actor
from accounts.errors import Forbidden, Invalid
from accounts.models import Tenant
from knowledge.sync.stores import S3_SCHEME

_S3_LOCATION = re.compile(r"s3://[\w.-]+(/[^/]+)*")


def normal_location(location: str) -> str:
    """Links and `..` are resolved, so that a location has one spelling and lies where it seems to."""
    if location.lower().startswith(S3_SCHEME):
        location = S3_SCHEME + location[len(S3_SCHEME) :].rstrip("/")
        if not _S3_LOCATION.fullmatch(location) or {".", ".."} & set(location.split("/")):
            raise Invalid("Write an S3 location as s3://bucket/prefix.", code="invalid_location")
        return location
    if not location.startswith("/"):
        raise Invalid("A location is an absolute path, or s3://bucket/prefix.", code="invalid_location")
    return os.path.realpath(location)


def allowed_roots(actor: Actor) -> list[str]:
    slug = Tenant.objects.get(id=actor.tenant_id).slug
    return [normal_location(root.strip().replace("{tenant}", slug)) for root in settings.SYNC_ROOTS]


def allowed_location(actor: Actor, location: str) -> str:
    location, roots = normal_location(location), allowed_roots(actor)
    if not any(f"{location}/".startswith(f"{root.rstrip('/')}/") for root in roots):
        advice = (
            f"Choose one under {', '.join(roots)}." if roots else "The operator sets KNOWGATE_SYNC_ROOTS."
        )
        raise Forbidden(f"This location is not allowed. {advice}", code="location_not_allowed")
    return location
