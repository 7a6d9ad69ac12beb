"""What a service raises when it refuses. Each way in translates these into its own error form."""

import math
from datetime import datetime
from typing import Any

from django.utils import timezone


class ServiceError(Exception):
    status = 400
    code = "invalid"

    def __init__(self, detail: str, *, code: str | None = None, **extra: Any) -> None:
        super().__init__(detail)
        self.detail = detail
        self.code = code or self.code
        self.extra = extra


class Invalid(ServiceError):
    pass


class Unauthenticated(ServiceError):
    status = 401
    code = "unauthenticated"


class Forbidden(ServiceError):
    status = 403
    code = "forbidden"


class NotFound(ServiceError):
    """Hidden and missing things raise the same error, so it names only the kind of thing."""

    status = 404
    code = "not_found"

    def __init__(self, kind: str) -> None:
        super().__init__(f"No such {kind}.")


class Conflict(ServiceError):
    status = 409
    code = "conflict"


class TooLarge(ServiceError):
    status = 413
    code = "too_large"


class LimitReached(ServiceError):
    status = 429
    code = "rate_limited"

    def __init__(self, detail: str, *, limit: int, ends_at: datetime, code: str | None = None) -> None:
        seconds = max(math.ceil((ends_at - timezone.now()).total_seconds()), 1)
        super().__init__(detail, code=code, limit=limit, resets_at=ends_at, retry_after=seconds)


class Unavailable(ServiceError):
    status = 503
    code = "unavailable"
