"""Users and their roles, from a table."""

import re
from dataclasses import dataclass, field
from typing import IO, Any
from uuid import UUID

from pydantic import ValidationError

from accounts.actor import Actor
from accounts.errors import Invalid, ServiceError
from accounts.inputs import invalid_from
from accounts.levels import Capability
from accounts.models import Membership, Role
from accounts.password_links import IssuedLink, invite_all
from accounts.standings import PeopleChanges, Standing
from accounts.user_plans import PlannedUser, UserPlan
from accounts.users import UserChanges
from knowledge.imports.records import (
    ImportResult,
    Layout,
    Record,
    RowProblem,
    folded,
    read_table,
    refuse_rows,
    saying_how_far,
)
from knowledge.ingest.options import parse_options

COLUMNS = {
    "username": ("user", "login", "account", "用户名", "账号", "登录名"),
    "email": ("email address", "mail", "邮箱", "电子邮箱", "电子邮件"),
    "display_name": ("name", "full name", "姓名", "显示名称"),
    "roles": ("role", "groups", "group", "角色"),
    "is_active": ("active", "enabled", "status", "启用", "状态"),
    "kind": (),
}
_ROLE_SEPARATOR = re.compile(r"[,;|\n，；、]")
_BARE_NAME = re.compile(r"\w[\w.@+'\\-]*")
_ACTIVE = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "active", "enabled", "是", "启用", "在职"), True),
    **dict.fromkeys(
        ("no", "n", "false", "0", "0.0", "inactive", "disabled", "否", "停用", "禁用", "离职"), False
    ),
}


@dataclass
class _Person:
    row: int
    fields: dict[str, Any]
    roles: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return str(self.fields.get("username") or self.fields["email"])


@dataclass(frozen=True)
class UserImportResult(ImportResult):
    changes: PeopleChanges
    left_inactive: list[str]
    """Deactivated users whom the file has as active."""
    invitations: list[IssuedLink]


def users_import(
    *,
    actor: Actor,
    file: IO[bytes],
    filename: str,
    dry_run: bool = False,
    encoding: str = "",
    reactivate: bool = False,
    invite: bool = False,
    language: str = "en",
) -> UserImportResult:
    """With a bad row, none is imported. An empty cell keeps its value. Only imported roles are taken away."""
    actor.require(Capability.ADMIN)
    layout = Layout(COLUMNS, required=[("username", "email")])
    table = read_table(file, filename, parse_options(actor.tenant_id, encoding), layout)
    sets_roles = "roles" in table.records[0].values
    people, problems = _people(actor, table.records)
    plan = UserPlan(actor, Membership.Origin.IMPORT)
    known = {folded(name): user for user in plan.users for name in (user.username, user.email) if name}
    before, listed, left_inactive = _standings(plan), [], []
    for person in people:
        user = known.get(folded(person.name))
        if user and not user.is_active and person.fields.get("is_active") and not reactivate:
            left_inactive.append(user.display_name or user.username)
            continue
        try:
            listed.append(_plan(plan, person, user, sets_roles))
        except ValidationError as error:
            problems.append(RowProblem(person.row, _explain(error)))
        except ServiceError as error:
            problems.append(RowProblem(person.row, error.detail))
    refuse_rows(table.problems + problems)
    plan.require_an_admin()
    outcomes = [step.outcome for step in plan.steps]
    if not dry_run:
        with saying_how_far(saved := list[str]()):
            for step in plan.carried_out():
                saved.append(step.outcome)
    return UserImportResult.of(
        outcomes + ["unchanged"] * (len(people) - len(outcomes)),
        table,
        dry_run,
        changes=PeopleChanges.between(before, _standings(plan)),
        left_inactive=left_inactive,
        invitations=invite_all(actor=actor, user_ids=listed, language=language)
        if invite and not dry_run
        else [],
    )


def _standings(plan: UserPlan) -> dict[UUID, Standing]:
    return {
        user.id: Standing(
            user.display_name or user.username,
            user.is_active,
            {name: name for name in user.given_roles | user.other_roles},
        )
        for user in plan.users
    }


def _explain(error: ValidationError) -> str:
    if error.errors()[0]["loc"] == ("email",):
        return f"{error.errors()[0]['input']!r} is not an email address."
    return f"{invalid_from(error).detail}."


def _people(actor: Actor, records: list[Record]) -> tuple[list[_Person], list[RowProblem]]:
    """Directories export one row for each membership, so rows that differ only in roles are one person."""
    roles = {
        folded(name): name
        for name in Role.objects.filter(tenant=actor.tenant_id).values_list("name", flat=True)
    }
    people: dict[str, _Person] = {}
    problems = []
    for record in records:
        try:
            fields = _fields(record)
            person = people.setdefault(
                folded(fields.get("username") or fields["email"]), _Person(record.row, fields)
            )
            if any(folded(str(person.fields.setdefault(k, v))) != folded(str(v)) for k, v in fields.items()):
                raise Invalid(f"Row {person.row} has the same user with other details.")
            person.roles |= _roles(record.values.get("roles", ""), roles)
        except Invalid as error:
            problems.append(RowProblem(record.row, error.detail))
    return list(people.values()), problems


def _fields(record: Record) -> dict[str, Any]:
    fields: dict[str, Any] = {
        name: " ".join(value.split()) for name, value in record.values.items() if value and name != "roles"
    }
    if "username" not in fields and "email" not in fields:
        raise Invalid("It has no username and no email.")
    alone = len(record.values) > 1 and sum(map(bool, record.values.values())) == 1
    if alone and not _BARE_NAME.fullmatch(name := fields.get("username") or fields["email"]):
        raise Invalid(f"It holds only {name!r}, which looks like a note. Remove it, or fill another column.")
    if "kind" in fields:
        fields["kind"] = folded(fields["kind"])
    if typed := fields.get("is_active"):
        if folded(typed) not in _ACTIVE:
            raise Invalid(f"{typed!r} does not say whether the user is active. Write yes or no.")
        fields["is_active"] = _ACTIVE[folded(typed)]
    return fields


def _roles(cell: str, known: dict[str, str]) -> set[str]:
    # A role's own name may hold a separator.
    typed = (
        [cell] if folded(cell) in known else [name for name in _ROLE_SEPARATOR.split(cell) if name.strip()]
    )
    if unknown := [name.strip() for name in typed if folded(name) not in known]:
        raise Invalid(f"No role is called {', '.join(map(repr, unknown))}.")
    return {known[folded(name)] for name in typed} - {Role.EVERYONE}


def _plan(plan: UserPlan, person: _Person, user: PlannedUser | None, sets_roles: bool) -> UUID:
    fields = {key: value for key, value in person.fields.items() if key != "username"}
    if user:
        fields = {key: value for key, value in fields.items() if value != getattr(user, key)}
        if not fields and (not sets_roles or user.given_roles == person.roles):
            return user.id
    else:
        fields["username"] = person.name
    plan.add(user, UserChanges(**fields, roles=sorted(person.roles) if sets_roles else None))
    return plan.steps[-1].user.id
