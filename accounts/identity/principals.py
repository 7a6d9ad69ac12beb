"""Storing a roster, and bringing the users whom its accounts stand for in step with it."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from accounts.identity.linking import accounts_link
from accounts.identity.members import directory_roles_follow, users_follow_accounts
from accounts.identity.roster import Roster
from accounts.models import Connection, Principal, Tenant
from accounts.remote import DirectorySettings
from jobs.overtaking import urgent_transaction

_FACTS = ("is_account", "name", "login", "email", "is_active", "problem", "parents", "reach")


def principals_named(connection: Connection, names: Mapping[str, str]) -> dict[str, Principal]:
    """By key. One that no reading has found yet gets a row without members, which the next reading fills."""
    keys = list(names)
    rows: dict[str, Principal] = {}
    for start in range(0, len(keys), 5000):
        some = connection.principals.filter(key__in=keys[start : start + 5000]).only(
            "key", "is_account", "is_active", "connection"
        )
        rows |= {row.key: row for row in some}
    if missing := {key: name for key, name in names.items() if key not in rows}:
        Principal.objects.bulk_create(
            (
                Principal(connection=connection, key=key, name=_line(name or key))
                for key, name in missing.items()
            ),
            batch_size=500,
            ignore_conflicts=True,
        )
        rows |= principals_named(connection, missing)
    return rows


def _line(text: str) -> str:
    return "".join(filter(str.isprintable, text))[:254]


@urgent_transaction()
def roster_store(
    connection: Connection, settings: DirectorySettings, roster: Roster, read_at: datetime
) -> None:
    """All of it or nothing: half of a change of groups could lift a deny."""
    Tenant.objects.select_for_update(no_key=True).get(id=connection.tenant_id)
    # A reading that began earlier than the stored one, or under other settings, would undo it.
    row = Connection.objects.filter(id=connection.id, settings=connection.settings)
    if not row.exclude(groups_read_at__gt=read_at).update(
        groups_read_at=read_at,
        confirmed_until=read_at + timedelta(hours=settings.max_age_hours),
        error_code="",
        error_detail="",
    ):
        return
    ids = {key: row.id for key, row in principals_named(connection, dict.fromkeys(roster, "")).items()}
    changed = []
    for principal in connection.principals.all():
        facts: dict[str, object] = {"is_active": False, "parents": [], "reach": [], "problem": ""}
        if member := roster.get(principal.key):
            facts = {
                "is_account": member.is_account,
                "name": _line(member.name or principal.name),
                "login": _line(member.login),
                "email": _line(member.email),
                "is_active": member.is_active,
                "problem": member.problem,
                "parents": sorted(ids[key] for key in member.groups),
                "reach": sorted(ids[key] for key in roster.reach(principal.key)) if member.is_account else [],
            }
        if any(getattr(principal, name) != value for name, value in facts.items()):
            vars(principal).update(facts)
            changed.append(principal)
    Principal.objects.bulk_create(
        changed, 500, update_conflicts=True, update_fields=_FACTS, unique_fields=["id"]
    )
    connection.principals.filter(was_looked_up=False).update(was_looked_up=True)
    accounts_link(connection, settings, roster)
    if connection.kind == Connection.Kind.LDAP:
        users_follow_accounts(connection)
        directory_roles_follow(connection.tenant_id)
