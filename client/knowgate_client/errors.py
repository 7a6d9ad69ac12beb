from typing import Self

import httpx


class KnowgateError(Exception):
    """`code` is stable. `status` is None where no HTTP status tells of it, as when the server is down."""

    def __init__(
        self, detail: str, code: str = "error", status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(detail, code, status, retry_after)
        self.detail, self.code, self.status, self.retry_after = detail, code, status, retry_after

    def __str__(self) -> str:
        return f"{self.detail} ({self.code})"

    @classmethod
    def of(cls, response: httpx.Response) -> Self:
        wait = response.headers.get("Retry-After", "")
        try:
            problem = response.json()
            detail, code = problem["detail"], problem["code"]
        except (ValueError, LookupError, TypeError):
            detail, code = f"{response.url} answered with status {response.status_code}.", "http_error"
        return cls(detail, code, response.status_code, float(wait) if wait.isdecimal() else None)
