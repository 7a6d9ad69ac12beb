"""A server that embeds or reranks, such as vLLM, TEI, Ollama, llama.cpp or a hosted API."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from inference.runtime import ModelUnavailable, awaiting_model

if TYPE_CHECKING:
    from requests import Session

# After a call gets no answer, searches do without for this long, and do not each wait for their own.
PAUSE_SECONDS = 5
_LONGEST_WAIT_SECONDS = 30
_BUSY = (408, 429, 502, 503, 504)
# llama.cpp and Ollama answer 500 for a text that is too long.
_ABOUT_THE_INPUT = (400, 413, 422, 500)


class InputRefused(ModelUnavailable):
    """`complaint` may quote the input, so it is never logged or shown."""

    def __init__(self, message: str, complaint: str) -> None:
        super().__init__(message)
        self.complaint = complaint


@dataclass(eq=False)
class Endpoint:
    title: str
    url: str
    key: str = field(default="", repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    extra_body: Mapping[str, Any] = field(default_factory=dict)
    max_sensitivity: int = 0  # text labelled higher must not be sent here
    window: int = 512
    batch: int = 32
    timeout: float = 60
    search_timeout: float = 5
    retries: int = 2
    _paused_until: float = -math.inf

    def _session(self, retries: int, *, is_search: bool) -> "Session":
        from requests import Session
        from requests.adapters import HTTPAdapter, Retry

        retry = Retry(
            total=retries,
            read=0 if is_search else None,
            allowed_methods=None,
            status_forcelist=_BUSY,
            backoff_factor=0.5,
            respect_retry_after_header=not is_search,
            retry_after_max=_LONGEST_WAIT_SECONDS,
            raise_on_status=False,
        )
        session = Session()
        for scheme in ("http://", "https://"):
            session.mount(scheme, HTTPAdapter(max_retries=retry, pool_maxsize=32))
        session.headers.update({"Authorization": f"Bearer {self.key}"} if self.key else {})
        session.headers.update(self.headers)
        # Or requests would send what the operator keeps in .netrc.
        session.auth = lambda request: request
        return session

    @cached_property
    def _for_searches(self) -> "Session":
        return self._session(min(self.retries, 1), is_search=True)

    @cached_property
    def _for_jobs(self) -> "Session":
        return self._session(self.retries, is_search=False)

    def post(self, body: dict[str, Any], *, is_search: bool) -> Any:
        """Someone waits for a search, so it gets little time and one more try at most."""
        if is_search and time.monotonic() < self._paused_until:
            raise ModelUnavailable(f"The {self.title} is not answering.")
        session = self._for_searches if is_search else self._for_jobs
        timeout = self.search_timeout if is_search else self.timeout
        try:
            with awaiting_model():
                response = session.post(
                    self.url, json={**self.extra_body, **body}, timeout=timeout, allow_redirects=False
                )
        except OSError:
            if is_search:
                self._paused_until = time.monotonic() + PAUSE_SECONDS
            raise ModelUnavailable(
                f"The {self.title} could not be reached, or gave no answer in {timeout:g} seconds."
            ) from None
        if response.status_code != 200:
            message = f"The {self.title} answered with status {response.status_code}."
            if response.status_code in _ABOUT_THE_INPUT:
                raise InputRefused(message, response.text[:2000])
            raise ModelUnavailable(message)
        try:
            return response.json()
        except ValueError:
            raise self.unusable() from None

    def unusable(self) -> ModelUnavailable:
        return ModelUnavailable(f"The {self.title}'s reply was unusable.")
