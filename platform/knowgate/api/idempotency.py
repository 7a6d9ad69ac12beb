"""The Idempotency-Key header: a retried POST creates nothing twice."""

import hashlib
from collections.abc import Callable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any
from uuid import UUID

from django.db import IntegrityError
from django.http import HttpRequest

from accounts.errors import Conflict, ServiceError
from accounts.idempotency import record_created, recording
from accounts.levels import KeyScope
from accounts.models import IdempotencyRecord
from jobs.overtaking import urgent_transaction
from knowgate.api.hooks import Request
from knowledge.documents.versions import file_digest

if TYPE_CHECKING:
    from knowgate.api.base import Operation

HEADER = "Idempotency-Key"


def once(
    request: Request, create: Callable[[], Any], read: Callable[[UUID], Any], operation: "Operation"
) -> Any:
    """`create` returns an object with an `id`, or `results` of them.

    A retry gets them from `read`, so it shows only what the caller may still see.
    """
    if not (key := request.headers.get(HEADER)):
        return create()
    actor, many = request.actor, "results" in operation.output.model_fields
    record = IdempotencyRecord(
        digest=_digest(actor.user_id, actor.key_id, key),
        tenant_id=actor.tenant_id,
        request_digest=_request_digest(request._request),
    )
    earlier = IdempotencyRecord.objects.filter(digest=record.digest)
    if not earlier.exists():
        manages = operation.scope is KeyScope.MANAGE
        try:
            with recording(record), nullcontext() if operation.slow else urgent_transaction(when=manages):
                result = create()
                record_created(item.id for item in (result.results if many else [result]))
            return result
        except (IntegrityError, ServiceError):
            # A retry that ran beside the first attempt fails on its record, or on what it created.
            if not earlier.exists():
                raise
    if (first := earlier.get()).request_digest != record.request_digest:
        raise Conflict(f"This {HEADER} was used for a different request.", code="idempotency_key_reused")
    found = [read(UUID(created)) for created in first.created_ids]
    return {"results": found} if many else found[0]


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _request_digest(request: HttpRequest) -> str:
    if request.content_type != "multipart/form-data":
        return _digest(request.path, hashlib.sha256(request.body).digest())
    files = [(upload.name, file_digest(upload)) for _, uploads in request.FILES.lists() for upload in uploads]
    return _digest(request.path, sorted(request.POST.lists()), files)
