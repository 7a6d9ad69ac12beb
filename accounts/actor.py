"""Who is asking, with every limit already applied. An Actor lives for one request."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any
from uuid import UUID

from django.db.models import Q, QuerySet, TextField, Value
from django.db.models.functions import Lower
from django.utils import timezone

from accounts.errors import Forbidden, NotFound, Unauthenticated
from accounts.inputs import as_uuid
from accounts.levels import Capability, KeyScope, Sensitivity
from accounts.models import ApiKey, Assistant, Connection, Membership, User
from accounts.prepared import Parameter, prepared

# These reach past a key's collections and label, so a narrowed key has neither.
_TENANT_WIDE = frozenset({Capability.ADMIN, Capability.AUDIT})


@dataclass(frozen=True)
class Actor:
    tenant_id: UUID
    user_id: UUID
    username: str
    display_name: str
    is_active: bool
    role_ids: frozenset[UUID]
    role_names: tuple[str, ...]
    clearance: Sensitivity
    capabilities: frozenset[Capability]
    collection_ids: frozenset[UUID] | None = None
    read_only: bool = False
    scope: KeyScope = KeyScope.MANAGE
    # Its collections are applied already.
    assistant: Assistant | None = None
    key_id: UUID | None = None
    key_expires_at: datetime | None = None
    may_make_keys: bool = True
    # The owner of the delegating key through which this person is served.
    agent_id: UUID | None = None
    # An admin who is trying a query as this user. Only what both may read is readable.
    preview_by: "Actor | None" = None
    # The ids of their accounts in other systems, and of those accounts' groups.
    principals: frozenset[int] = frozenset()
    # A source's own sync, which is nobody. `user_id` is the source's id.
    is_sync: bool = False
    # A run of the test set, whose answers nobody is shown.
    is_test_run: bool = False

    @property
    def author_id(self) -> UUID | None:
        """The user to record as the maker of something."""
        return None if self.is_sync else self.user_id

    def can(self, capability: Capability) -> bool:
        return capability in self.capabilities

    def require(self, capability: Capability) -> None:
        if not self.can(capability):
            raise Forbidden(f"This needs the {capability} capability.")

    def require_writable(self) -> None:
        if self.read_only:
            raise Forbidden("This key is read-only.", code="read_only")

    def require_scope(self, scope: KeyScope) -> None:
        if self.scope < scope:
            raise Forbidden(f"This needs a key with the {scope.label} scope.", code="insufficient_scope")


def users_called(tenant_id: UUID, reference: object) -> QuerySet[User]:
    """The user with this id, username or email. Names ignore case."""
    users = User.objects.filter(tenant=tenant_id)
    if user_id := as_uuid(reference):
        return users.filter(id=user_id)
    if "\x00" in str(reference):  # No name has one, and PostgreSQL refuses to look for it.
        return users.none()
    # Folded by the database on both sides, as the unique indexes are.
    name = Lower(Value(str(reference)))
    return users.alias(name=Lower("username"), address=Lower("email")).filter(
        Q(name=name) | (Q(address=name) & ~Q(email=""))
    )


@prepared("user")
def _memberships() -> QuerySet[Membership, Any]:
    columns = ("role", "role__name", "role__clearance", "role__capabilities", "origin", "user__principals")
    return Membership.objects.values_list(*columns)


def actor_for_user(user: User) -> Actor:
    rows = _memberships().rows([user.id]) if user.is_active else []
    # Every person has a role, so that one query also tells whether to look for accounts.
    principals, has_lapsed = _principals(user) if any(row[5] for row in rows) else (frozenset[int](), False)
    held = [row[:4] for row in rows if not (has_lapsed and row[4] == Membership.Origin.LDAP)]
    return Actor(
        tenant_id=user.tenant_id,
        user_id=user.id,
        username=user.username,
        display_name=user.display_name or user.username,
        is_active=user.is_active,
        role_ids=frozenset(role_id for role_id, *_ in held),
        role_names=tuple(sorted({name for _, name, *_ in held})),
        clearance=Sensitivity(max((clearance for _, _, clearance, _ in held), default=Sensitivity.PUBLIC)),
        capabilities=frozenset(Capability(name) for *_, names in held for name in names),
        principals=principals,
    )


def _principals(user: User) -> tuple[frozenset[int], bool]:
    """Those that were confirmed lately, and whether a directory of theirs was not."""
    accounts = user.principals.values_list("reach", "connection__kind", "connection__confirmed_until")
    now, principals, has_lapsed = timezone.now(), set(), False
    for reach, kind, confirmed_until in accounts:
        if confirmed_until and confirmed_until > now:
            principals.update(reach)
        elif kind == Connection.Kind.LDAP:
            has_lapsed = True
    return frozenset(principals), has_lapsed


def actor_for_sync(tenant_id: UUID, source_id: UUID) -> Actor:
    """It changes its source's documents, whoever may read them, and is never served anything."""
    return Actor(
        tenant_id=tenant_id,
        user_id=source_id,
        username="sync",
        display_name="sync",
        is_active=True,
        role_ids=frozenset(),
        role_names=(),
        clearance=Sensitivity.RESTRICTED,
        capabilities=frozenset({Capability.UNMASK}),
        may_make_keys=False,
        is_sync=True,
    )


def is_admin(user_id: UUID | None) -> bool:
    held = Membership.objects.filter(user=user_id, user__is_active=True)
    return any(Capability.ADMIN in names for names in held.values_list("role__capabilities", flat=True))


def actor_for_key(key: ApiKey, on_behalf_of: str | None = None) -> Actor:
    if not key.is_usable:
        raise Unauthenticated("The API key is unknown, revoked or expired.")
    if key.delegate:
        actor = _delegated(key, on_behalf_of)
    elif on_behalf_of:
        raise Forbidden("This key may not act for others. Leave out X-On-Behalf-Of.", code="cannot_delegate")
    else:
        actor = actor_for_user(key.user)
    ceiling = Sensitivity.RESTRICTED if key.max_sensitivity is None else Sensitivity(key.max_sensitivity)
    lost = _TENANT_WIDE if key.is_narrowed else frozenset()
    actor = replace(
        actor,
        key_id=key.id,
        key_expires_at=key.expires_at,
        clearance=min(actor.clearance, ceiling),
        capabilities=actor.capabilities
        - lost
        - ({Capability.CURATE} if key.scope == KeyScope.ASK else set()),
        collection_ids=None if key.collection_ids is None else frozenset(map(UUID, key.collection_ids)),
        read_only=key.read_only,
        scope=KeyScope(key.scope),
        may_make_keys=not key.is_narrowed and not key.delegate,
    )
    if key.assistant_id is None:
        return actor
    if assistant := assistant_for(actor, key.assistant_id):
        return _through(actor, assistant)
    raise Forbidden("This key's assistant is not for that person.", code="cannot_delegate")


@prepared()
def _assistant(by_id: bool) -> QuerySet[Assistant]:
    rows, wanted = Assistant.objects.filter(tenant=Parameter("tenant")), Parameter("reference")
    if by_id:
        return rows.filter(id=wanted)
    return rows.alias(folded=Lower("name")).filter(folded=Lower(wanted, output_field=TextField()))


def assistant_for(actor: Actor, reference: object) -> Assistant | None:
    """The assistant with this id or name, if it is for one of the actor's roles."""
    id_ = as_uuid(reference)
    found = _assistant(id_ is not None).rows(tenant=actor.tenant_id, reference=id_ or str(reference))
    return next((assistant for assistant in found if may_use(actor, assistant)), None)


def may_use(actor: Actor, assistant: Assistant) -> bool:
    return not actor.role_ids.isdisjoint(map(UUID, assistant.role_ids))


def _through(actor: Actor, assistant: Assistant) -> Actor:
    allowed = actor.collection_ids
    if assistant.collection_ids is not None:
        own = frozenset(map(UUID, assistant.collection_ids))
        allowed = own if allowed is None else allowed & own
    return replace(actor, assistant=assistant, collection_ids=allowed)


def actor_with_assistant(actor: Actor, reference: object | None) -> Actor:
    """The same caller, reading only what the assistant covers."""
    if reference is None:
        return actor
    assistant = assistant_for(actor, reference)
    if actor.assistant and assistant != actor.assistant:
        raise Forbidden(f"This key is tied to the assistant {actor.assistant.name}.", code="other_assistant")
    if assistant is None:
        raise NotFound("assistant")
    return _through(actor, assistant)


def _delegated(key: ApiKey, on_behalf_of: str | None) -> Actor:
    if not is_admin(key.sponsor_id):
        raise Forbidden(
            "Whoever answers for this delegating key is no longer an admin. Another admin can take it over.",
            code="cannot_delegate",
        )
    if not on_behalf_of:
        raise Forbidden("A delegating key must name a person in X-On-Behalf-Of.", code="delegation_required")
    person = (
        users_called(key.user.tenant_id, on_behalf_of).filter(kind=User.Kind.PERSON, is_active=True).first()
    )
    actor = actor_for_user(person) if person else None
    allowed = key.delegate_role_ids
    if actor is None or (allowed is not None and actor.role_ids.isdisjoint(map(UUID, allowed))):
        raise Forbidden("This key may not act for that person.", code="cannot_delegate")
    return replace(actor, capabilities=frozenset(), agent_id=key.user_id)


def actor_preview(*, actor: Actor, user: object) -> Actor:
    """An admin's view of what a user would get, limited to what the admin may read too."""
    actor.require(Capability.ADMIN)
    found = users_called(actor.tenant_id, user).first()
    if found is None:
        raise NotFound("user")
    subject = actor_for_user(found)
    return replace(
        subject,
        clearance=min(subject.clearance, actor.clearance),
        capabilities=subject.capabilities & actor.capabilities & {Capability.UNMASK},
        read_only=True,
        may_make_keys=False,
        key_id=actor.key_id,
        preview_by=actor,
    )


def actor_refreshed(actor: Actor) -> Actor:
    """The same caller with today's rights, for work that outlives the start of its request."""
    now = replace(_caller_now(actor), is_test_run=actor.is_test_run)
    if actor.assistant is None or now.assistant == actor.assistant:
        return now
    return actor_with_assistant(now, actor.assistant.id)


def _caller_now(actor: Actor) -> Actor:
    if actor.preview_by:
        return actor_preview(actor=actor_refreshed(actor.preview_by), user=actor.user_id)
    if actor.key_id:
        if key := ApiKey.with_lineage("id", actor.key_id):
            return actor_for_key(key, str(actor.user_id) if actor.agent_id else None)
    elif user := User.objects.filter(id=actor.user_id, is_active=True).first():
        return replace(actor_for_user(user), may_make_keys=actor.may_make_keys)
    raise Unauthenticated("This account or key no longer exists.")
