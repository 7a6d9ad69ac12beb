"""From a request's credentials to an Actor, for the REST API and the adapters."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from uuid import UUID

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

from accounts.actor import Actor, actor_for_key, actor_for_user, users_called
from accounts.errors import Forbidden, Unauthenticated
from accounts.holds import require_served
from accounts.key_use import key_use_note
from accounts.keys import holder_of, key_allowances, key_find
from accounts.levels import KeyScope
from accounts.models import ApiKey, User
from accounts.rechecking import WriteGuard
from accounts.refusals import audit_refusal
from knowgate.http.limits import spend

ON_BEHALF_OF = "X-On-Behalf-Of"


class NoCredentials(Unauthenticated):
    pass


@dataclass(frozen=True)
class Caller:
    """The holder of a valid key or access token. That is enough to list tools and models, and no more."""

    request: HttpRequest
    user: User
    key: ApiKey | None = None

    @property
    def delegates(self) -> bool:
        return self.key is not None and self.key.delegate

    def spend(self, person: str | None) -> None:
        if self.key is None:
            spend(f"user-{self.user.id}", settings.REQUESTS_PER_MINUTE)
            return
        allowances = key_allowances(self.key, settings.REQUESTS_PER_MINUTE)
        whole = min(filter(None, allowances.values()), default=0)
        share = self.key.person_requests_per_minute or math.ceil(whole / 2)
        # First, so that what one person is refused takes nothing from the others.
        if share and self.key.delegate and (found := self._id_of(person)):
            spend(f"key-{self.key.id}-{found}", share)
        for key_id, per_minute in allowances.items():
            spend(f"key-{key_id}", per_minute)

    def _id_of(self, person: str | None) -> UUID | None:
        return (
            users_called(self.user.tenant_id, person).values_list("id", flat=True).first() if person else None
        )

    def acting_for(self, person: str | None) -> Actor:
        """Refuses a key that lacks the scope which the route has stated."""
        if self.key:
            try:
                actor = actor_for_key(self.key, person)
            except Forbidden as error:
                audit_refusal("delegation", holder_of(self.key), self._id_of(person), code=error.code)
                raise
        elif person:
            raise Forbidden(
                f"An access token may not act for others. Leave out {ON_BEHALF_OF}.", code="cannot_delegate"
            )
        else:
            # A key would outlive the token that made it.
            actor = replace(actor_for_user(self.user), may_make_keys=False)
        require_served(actor)
        vars(self.request)["actor"] = actor  # for its views, its log line and its write guard
        actor.require_scope(vars(self.request).get("key_scope", KeyScope.MANAGE))
        return actor


def caller_of(request: HttpRequest) -> Caller:
    scheme, _, token = request.headers.get("Authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer" or not (token := token.strip()):
        raise NoCredentials("Send an API key as `Authorization: Bearer KEY`.")
    # A JWT has three parts, and a key has no dots.
    if token.count(".") == 2:
        # Imported here: the cryptography is slow to load, and most installations never need it.
        from knowgate.http.access_tokens import user_for_token

        return Caller(request, user_for_token(token))
    key = key_find(token)
    key_use_note(key)
    return Caller(request, key.user, key)


def identify(request: HttpRequest) -> Caller:
    """Checks the credentials, and counts the request against their rate limit. Call it once a request."""
    caller = caller_of(request)
    caller.spend(person_named(request))
    return caller


def person_named(request: HttpRequest, header: str = ON_BEHALF_OF) -> str | None:
    # Servers hand over header bytes as Latin-1, and names such as 林薇 arrive in UTF-8.
    name = request.headers.get(header, "").encode("latin-1", "replace").decode(errors="replace")
    return name.replace("\x00", "\ufffd").strip() or None


def authenticate(request: HttpRequest) -> Actor:
    return identify(request).acting_for(person_named(request))


def rechecking_middleware(
    get_response: Callable[[HttpRequest], HttpResponseBase],
) -> Callable[[HttpRequest], HttpResponseBase]:
    """A request writes only while its caller has the rights that it started with."""

    def middleware(request: HttpRequest) -> HttpResponseBase:
        guard = WriteGuard(lambda: vars(request).get("actor"))
        with guard.applied():
            response = get_response(request)
        # Only a POST's stream writes. A file keeps the server's quicker way of sending it.
        if isinstance(response, StreamingHttpResponse) and request.method == "POST":
            response.streaming_content = _guarded(iter(response), guard)
        return response

    return middleware


def _guarded(pieces: Iterator[bytes], guard: WriteGuard) -> Iterator[bytes]:
    while True:
        with guard.applied():
            piece = next(pieces, None)
        if piece is None:
            return
        yield piece
