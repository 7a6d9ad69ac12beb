"""Changes to thousands of users: all are checked in memory, and then saved in short transactions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

from django.contrib.auth.hashers import make_password
from django.db import IntegrityError
from django.db.models import F, Q
from django.db.models.functions import Lower

from accounts.actor import Actor
from accounts.administration import administering, last_admin
from accounts.audit import audit_change
from accounts.errors import Conflict
from accounts.levels import Capability
from accounts.models import Membership, Role, User
from accounts.users import UserChanges, check_names
from jobs.short_writes import short_runs

USERS_PER_STATEMENT = 10


@dataclass
class PlannedUser:
    """A user as they will be after the steps so far."""

    id: UUID = field(default_factory=uuid4)
    username: str = ""
    email: str = ""
    display_name: str = ""
    kind: str = User.Kind.PERSON
    is_active: bool = True
    # The names of their roles from the plan's origin, and from any other but the built-in one.
    given_roles: set[str] = field(default_factory=set)
    other_roles: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Step:
    user: PlannedUser
    fields: dict[str, Any]
    roles: list[str] | None
    is_new: bool
    was_admin: bool
    # For the audit row.
    changes: dict[str, Any]

    @property
    def outcome(self) -> str:
        return "created" if self.is_new else "updated"


class UserPlan:
    """What `accounts.users.user_apply` does for one user, for an origin other than the manual one."""

    def __init__(self, actor: Actor, origin: str) -> None:
        self._actor, self._origin = actor, origin
        self._roles = {role.name: role for role in Role.objects.filter(tenant=actor.tenant_id)}
        self._stored = User.objects.filter(tenant=actor.tenant_id)
        rows = self._stored.values_list("id", "username", "email", "display_name", "kind", "is_active")
        users = {row[0]: PlannedUser(*row) for row in rows}
        held = Membership.objects.filter(role__in=self._roles.values()).exclude(
            origin=Membership.Origin.BUILTIN
        )
        for user_id, role, its_origin in held.values_list("user", "role__name", "origin"):
            if user := users.get(user_id):
                (user.given_roles if its_origin == origin else user.other_roles).add(role)
        self.users = list(users.values())
        self._owners = {name: user.id for user in self.users for name in _names(user)}
        self.steps: list[Step] = []

    def add(self, known: PlannedUser | None, changes: UserChanges) -> None:
        user = known or PlannedUser()
        fields = changes.model_dump(exclude_none=True, exclude={"roles", "password"})
        check_names(
            fields.get("username", user.username),
            fields.get("email", user.email),
            lambda name: self._owners.get(name.lower(), user.id) != user.id,
        )
        was_admin, held = self._is_admin(user), self._role_ids(user) if known else set()
        differing = {
            name: {"from": getattr(user, name), "to": fields[name]}
            for name in ("is_active", "kind")
            if known and name in fields
        }
        # An admin is saved last, and keeps their old names until then.
        for name in () if was_admin else _names(user):
            self._owners.pop(name, None)
        vars(user).update(fields)
        self._owners.update(dict.fromkeys(_names(user), user.id))
        if changes.roles is not None:
            user.given_roles = set(changes.roles)
        if known is None:
            self.users.append(user)
        now = self._role_ids(user)
        detail = {
            "changes": differing,
            "roles_added": sorted(now - held),
            "roles_removed": sorted(held - now),
        }
        self.steps.append(Step(user, fields, changes.roles, known is None, was_admin, detail))

    def _role_ids(self, user: PlannedUser) -> set[str]:
        builtin = [Role.EVERYONE] * (user.kind == User.Kind.PERSON)
        return {str(self._roles[name].id) for name in (*user.given_roles, *user.other_roles, *builtin)}

    def require_an_admin(self) -> None:
        if not any(map(self._is_admin, self.users)):
            raise last_admin()

    def _is_admin(self, user: PlannedUser) -> bool:
        roles = [self._roles[name] for name in (*user.given_roles, *user.other_roles, Role.EVERYONE)]
        is_person = user.is_active and user.kind == User.Kind.PERSON
        return is_person and any(Capability.ADMIN in role.capabilities for role in roles)

    def carried_out(self) -> Iterator[Step]:
        """Each step, once it is committed. Admins come last and together: the caller may be losing that role."""
        others = [step for step in self.steps if not step.was_admin]
        batches = [others[at : at + USERS_PER_STATEMENT] for at in range(0, len(others), USERS_PER_STATEMENT)]
        for run in short_runs(filter(None, [*batches, [step for step in self.steps if step.was_admin]])):
            try:
                with administering(self._actor):
                    saved = [step for batch in run for step in self._save(batch)]
            except IntegrityError as error:
                raise _changed_meanwhile() from error
            yield from saved

    def _save(self, steps: Sequence[Step]) -> Sequence[Step]:
        for step in steps:
            ends_sessions = not step.user.is_active or step.user.kind != User.Kind.PERSON
            if not step.is_new and (step.fields or ends_sessions):
                epoch = F("session_epoch") + int(ends_sessions)
                self._stored.filter(id=step.user.id).update(**step.fields, session_epoch=epoch)
        User.objects.bulk_create(
            User(
                id=step.user.id, tenant_id=self._actor.tenant_id, password=make_password(None), **step.fields
            )
            for step in steps
            if step.is_new
        )
        self._require_distinct_names(steps)
        self._save_memberships(steps)
        for step in steps:
            detail: dict[str, Any] = {
                "fields": sorted([*step.fields, "roles"]),
                "is_active": step.user.is_active,
            }
            detail |= step.changes
            if step.roles is not None:
                detail |= {"roles": [str(self._roles[n].id) for n in step.roles], "origin": str(self._origin)}
            action = "user.create" if step.is_new else "user.update"
            audit_change(actor=self._actor, action=action, target=step.user.id, **detail)
        return steps

    def _require_distinct_names(self, steps: Sequence[Step]) -> None:
        """The unique indexes do not keep one user's name from being another's address."""
        others = self._stored.exclude(id__in=[step.user.id for step in steps])
        names, emails = (
            [step.fields[key].lower() for step in steps if "@" in step.fields.get(key, "")]
            for key in ("username", "email")
        )
        if others.alias(name=Lower("username")).filter(name__in=emails).exists() or (
            others.alias(address=Lower("email")).filter(Q(address__in=names) & ~Q(email="")).exists()
        ):
            raise _changed_meanwhile()

    def _save_memberships(self, steps: Sequence[Step]) -> None:
        wanted: dict[tuple[UUID, str], set[UUID]] = {}
        for step in steps:
            if step.is_new or "kind" in step.fields:
                is_person = step.user.kind == User.Kind.PERSON
                everyone = {self._roles[Role.EVERYONE].id} if is_person else set()
                wanted[step.user.id, Membership.Origin.BUILTIN] = everyone
            if step.roles is not None:
                wanted[step.user.id, self._origin] = {self._roles[name].id for name in step.roles}
        held, surplus = defaultdict(set), []
        rows = Membership.objects.filter(user__in=[step.user.id for step in steps if not step.is_new])
        for id_, user, origin, role in rows.values_list("id", "user", "origin", "role"):
            held[user, origin].add(role)
            if role not in wanted.get((user, origin), [role]):
                surplus.append(id_)
        Membership.objects.filter(id__in=surplus).delete()
        Membership.objects.bulk_create(
            Membership(user_id=user, role_id=role, origin=origin)
            for (user, origin), roles in wanted.items()
            for role in roles - held[user, origin]
        )


def _names(user: PlannedUser) -> list[str]:
    return [name.lower() for name in (user.username, user.email) if name]


def _changed_meanwhile() -> Conflict:
    return Conflict("Someone else has changed these users or their roles meanwhile.")
