"""The Idempotency-Key header: a retried POST creates nothing twice."""

import hashlib
from collections.abc import Callable
from functools import wraps
from typing import Any
from uuid import UUID

from django.db import transaction

from accounts.errors import Conflict
from accounts.models import IdempotencyRecord
from knowgate.api.routing import Request, View
from knowledge.documents.versions import file_digest


def idempotent(read: View, *, many: bool = False) -> Callable[[View], View]:
    """For a view that returns an object with an `id`, or with `many` a `results` list of them.

    A replay calls `read(request, *ids in the path, id)`, so it shows only what the caller may still see.
    """

    def decorate(create: View) -> View:
        @wraps(create)
        def view(request: Request, **arguments: Any) -> Any:
            key = request.headers.get("Idempotency-Key")
            if not key:
                return create(request, **arguments)
            actor, request_digest = request.auth, _request_digest(request)
            with transaction.atomic():
                # A concurrent retry waits here, on the first one's row.
                record, is_first = IdempotencyRecord.objects.get_or_create(
                    digest=_digest(actor.user_id, actor.key_id, key),
                    defaults={"tenant_id": actor.tenant_id, "request_digest": request_digest},
                )
                if is_first:
                    result = create(request, **arguments)
                    record.created_ids = [str(item.id) for item in (result["results"] if many else [result])]
                    record.save()
                    return result
            if record.request_digest != request_digest:
                raise Conflict(
                    "This Idempotency-Key was used for a different request.", code="idempotency_key_reused"
                )
            parents = [value for value in arguments.values() if isinstance(value, UUID)]
            found = [read(request, *parents, UUID(created)) for created in record.created_ids]
            return {"results": found} if many else found[0]

        return view

    return decorate


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()


def _request_digest(request: Request) -> str:
    if request.content_type != "multipart/form-data":
        return _digest(request.path, hashlib.sha256(request.body).digest())
    files = [(upload.name, file_digest(upload)) for _, uploads in request.FILES.lists() for upload in uploads]
    return _digest(request.path, sorted(request.POST.lists()), files)
