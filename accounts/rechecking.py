"""Rights are taken when work starts, and checked again inside each transaction that writes for it.

The check hangs on the database connection, so no service has to remember it.
"""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections

from accounts.actor import Actor, actor_refreshed
from accounts.errors import Forbidden
from accounts.models import IdempotencyRecord, KeyUse, QueryText, ReadEvent, UsageDay

_WRITE = re.compile(r'\s*(?:INSERT(?: OR \w+)? INTO|UPDATE|DELETE FROM) "?(\w+)', re.IGNORECASE)
# These record what a request did, and are written whatever became of its rights.
_BOOKKEEPING = {
    "django_session",
    *(model._meta.db_table for model in (ReadEvent, QueryText, UsageDay, KeyUse, IdempotencyRecord)),
}


def rights_recheck(actor: Actor) -> None:
    """Raises unless the actor still has all that they started with."""
    now = actor_refreshed(actor)
    if not (
        now.role_ids >= actor.role_ids
        and now.capabilities >= actor.capabilities
        and now.clearance >= actor.clearance
        and now.scope >= actor.scope
        and now.read_only <= actor.read_only
        and now.may_make_keys >= actor.may_make_keys
    ):
        raise Forbidden("Your rights changed while this was being done. Try again.", code="rights_changed")


class WriteGuard:
    """Checks before a transaction's first write: by then it holds its locks, and has changed no rights itself."""

    def __init__(self, current_actor: Callable[[], Actor | None]) -> None:
        self._current_actor = current_actor

    def applied(self) -> AbstractContextManager[None]:
        return connections[DEFAULT_DB_ALIAS].execute_wrapper(self)

    def __call__(self, execute: Callable[..., Any], sql: str, params: Any, many: bool, context: Any) -> Any:
        write, connection = _WRITE.match(sql), context["connection"]
        if (
            write
            and write[1] not in _BOOKKEEPING
            and (actor := self._current_actor())
            and not any(callback == self._checked for _, callback, _ in connection.run_on_commit)
        ):
            rights_recheck(actor)
            connection.on_commit(self._checked)
        return execute(sql, params, many, context)

    def _checked(self) -> None:
        """Marks the transaction. Django forgets it at the commit or the rollback, whichever comes."""
