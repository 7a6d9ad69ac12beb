"""Giving and taking grants on collections, documents and projects."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Annotated, Self

from django.contrib.auth.models import Permission
from django.db.models import Max
from pydantic import Field, model_validator

from accounts.actor import Actor, users_called
from accounts.audit import audit_change
from accounts.errors import Forbidden, ServiceError
from accounts.inputs import MAX_LIST_ITEMS, Input, Name, Reference
from accounts.levels import label_of
from accounts.models import Role, User
from accounts.roles import roles_named
from accounts.users import user_named
from knowledge.access.checks import Guarded, changing_knowledge, kind_of, public_id, require
from knowledge.access.sets import document_save
from knowledge.models import GRANT_MODELS, Document, KnowledgeBase, Need

Grants = dict[User | Role, Need]


class GrantsChanged(ServiceError):
    status = 412
    code = "grants_changed"


class Grantee(Input):
    role: Name | None = None
    user: Reference | None = None

    @model_validator(mode="after")
    def _one_grantee(self) -> Self:
        if (self.role is None) == (self.user is None):
            raise ValueError("name either a role or a user")
        return self


class Grant(Grantee):
    permission: Need = Need.READ


GrantList = Annotated[list[Grant], Field(max_length=MAX_LIST_ITEMS)]


def grants_get(*, actor: Actor, target: Guarded) -> Grants:
    require(actor, Need.MANAGE, target, or_admin=True)
    return stored_grants(target)


def grants_tag(grants: Grants) -> str:
    """Differs whenever the grants do."""
    meaning = sorted((str(who.id), str(need)) for who, need in grants.items())
    return hashlib.sha256(repr(meaning).encode()).hexdigest()[:32]


@contextmanager
def if_grants_are(actor: Actor, target: Guarded, tags: Collection[str] | None) -> Iterator[None]:
    """For a change that was decided on the grants with one of these tags. None sets no condition."""
    with nullcontext() if tags is None else changing_knowledge(actor):
        if tags is not None and grants_tag(grants_get(actor=actor, target=target)) not in tags:
            raise GrantsChanged("Someone changed the grants since you read them. Read them again.")
        yield


def grants_replace(*, actor: Actor, target: Guarded, grants: Sequence[Grant]) -> Grants:
    with changing_knowledge(actor):
        held = grants_get(actor=actor, target=target)
        return _change(actor, target, held, keeping_own_manage(actor, held, resolve_grants(actor, grants)))


def grant_add(*, actor: Actor, target: Guarded, grant: Grant) -> Grants:
    """Adds the grant, or changes the grantee's permission."""
    with changing_knowledge(actor):
        held = grants_get(actor=actor, target=target)
        return _change(actor, target, held, held | resolve_grants(actor, [grant]))


def grant_remove(*, actor: Actor, target: Guarded, grantee: Grantee) -> Grants:
    with changing_knowledge(actor):
        held = grants_get(actor=actor, target=target)
        gone = _resolve(actor, grantee)
        return _change(actor, target, held, {who: need for who, need in held.items() if who != gone})


def _change(actor: Actor, target: Guarded, held: Grants, wanted: Grants) -> Grants:
    if grants_write(actor, target, held, wanted) and isinstance(target, Document):
        target.refresh_from_db()
        document_save(target, reindex=False)
    return wanted


def stored_grants(target: Guarded) -> Grants:
    """For services that have checked the right to see or change them."""
    to_users, to_roles = (model.objects.filter(content_object=target) for model in GRANT_MODELS[type(target)])
    rows = [
        (row.group, row) for row in to_roles.select_related("group", "permission").order_by("group__name")
    ]
    rows += [
        (row.user, row) for row in to_users.select_related("user", "permission").order_by("user__username")
    ]
    return {who: Need(row.permission.codename.partition("_")[0]) for who, row in rows}


def resolve_grants(actor: Actor, grants: Sequence[Grant]) -> Grants:
    """Names become users and roles. Someone who is named twice gets the higher permission."""
    ascending = sorted(grants, key=lambda grant: list(Need).index(grant.permission))
    return {_resolve(actor, grant): grant.permission for grant in ascending}


def _resolve(actor: Actor, grantee: Grantee) -> User | Role:
    if grantee.role:
        return roles_named(actor.tenant_id, [grantee.role])[0]
    return user_named(actor.tenant_id, str(grantee.user))


def creator_grant(actor: Actor) -> Grants:
    return {} if actor.is_sync else {users_called(actor.tenant_id, actor.user_id).get(): Need.MANAGE}


def keeping_own_manage(actor: Actor, held: Grants, wanted: Grants) -> Grants:
    """Replacing all grants must not lock the caller out by accident."""
    return wanted | {
        who: need for who, need in held.items() if who.id == actor.user_id and need is Need.MANAGE
    }


def grants_write(actor: Actor, target: Guarded, held: Grants, wanted: Grants) -> bool:
    """Store and audit the difference. The caller has checked the right, and saves a document afterwards."""
    added = {who: need for who, need in wanted.items() if held.get(who) != need}
    removed = [who for who, need in held.items() if wanted.get(who) != need]
    if not added and not removed:
        return False
    if any(who.id == actor.agent_id for who in added):
        raise Forbidden("An agent cannot give itself access on someone's behalf.")
    kind = kind_of(target)
    permissions = Permission.objects.filter(content_type__app_label="knowledge", content_type__model=kind)
    permission_ids = dict(permissions.values_list("codename", "id"))
    for model, field, sort in zip(GRANT_MODELS[type(target)], ("user", "group"), (User, Role), strict=True):
        gone = [who for who in removed if isinstance(who, sort)]
        model.objects.filter(content_object=target, **{f"{field}__in": gone}).delete()
        model.objects.bulk_create(
            model(content_object=target, permission_id=permission_ids[need.codename(kind)], **{field: who})
            for who, need in added.items()
            if isinstance(who, sort)
        )
    # A document's grants reach scopes through its access set.
    if not isinstance(target, Document):
        KnowledgeBase.scopes_changed(actor.tenant_id)
    audit_change(
        actor=actor,
        action=f"{kind}.grants",
        target=public_id(target),
        added={str(who.id): str(need) for who, need in added.items()},
        removed=[str(who.id) for who in removed if who not in wanted],
        held={str(who.id): str(held[who]) for who in removed},
    )
    return True


def lacking_clearance(target: Guarded, grants: Grants) -> dict[User | Role, int]:
    """The grantees whose clearance makes their grant useless, each with that clearance."""
    users = User.objects.filter(id__in=[who.id for who in grants if isinstance(who, User)])
    of_users = dict(users.values_list("id").annotate(most=Max("groups__clearance", default=0)))
    clearances = {who: who.clearance if isinstance(who, Role) else of_users[who.id] for who in grants}
    return {who: clearance for who, clearance in clearances.items() if clearance < target.sensitivity}


def grant_warnings(target: Guarded, grants: Grants) -> list[str]:
    warnings = []
    for who, clearance in lacking_clearance(target, grants).items():
        subject = f"The role {who.name}" if isinstance(who, Role) else who.username
        unless = ", except to members whom another role clears" if isinstance(who, Role) else ""
        warnings.append(
            f"{subject} is cleared for {label_of(clearance)}, so this grant opens nothing that is "
            f"{label_of(target.sensitivity)}{unless}."
        )
    return warnings
