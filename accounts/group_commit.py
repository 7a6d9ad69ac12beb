"""Rows from several threads in one transaction, so that they share its wait for the disk."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain

from django.db import connections, router, transaction
from django.db.models import Model

from inference.waiting import give_way


@dataclass
class _Group:
    rows: list[Model] = field(default_factory=list)
    is_committed: bool = False


class GroupCommit:
    """For new rows that have their primary keys. Whoever comes during one commit joins the next."""

    def __init__(self) -> None:
        self._open = _Group()
        self._joining, self._committing = threading.Lock(), threading.Lock()

    def save(self, rows: Sequence[Model]) -> None:
        """Returns once they are on disk, or have joined the caller's own transaction."""
        alias = router.db_for_write(type(rows[0]))
        if connections[alias].in_atomic_block:
            _insert(alias, rows)
            return
        with self._joining:
            group = self._open
            group.rows += rows
        give_way()
        with self._committing:
            if group is self._open:
                with self._joining:
                    self._open = _Group()
                try:
                    _insert(alias, group.rows)
                    group.is_committed = True
                except Exception:
                    if len(group.rows) == len(rows):
                        raise
        # Alone, so that one caller's bad row or broken connection fails no other.
        if not group.is_committed:
            _insert(alias, rows)


@lru_cache(maxsize=256)
def _statement(model: type[Model], rows: int) -> str:
    columns = [f'"{each.column}"' for each in model._meta.concrete_fields]
    marks = ", ".join([f"({', '.join(['%s'] * len(columns))})"] * rows)
    # A commit can succeed and its answer be lost.
    return (
        f'INSERT INTO "{model._meta.db_table}" ({", ".join(columns)}) VALUES {marks} ON CONFLICT DO NOTHING'
    )


def _insert(alias: str, rows: Sequence[Model]) -> None:
    connection = connections[alias]
    by_model: dict[type[Model], list[Model]] = {}
    for row in rows:
        by_model.setdefault(type(row), []).append(row)
    statements = {
        _statement(model, len(some)): [
            f.get_db_prep_save(getattr(row, f.attname), connection)
            for row in some
            for f in model._meta.concrete_fields
        ]
        for model, some in by_model.items()
    }
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql":
            # Sent together, they are one transaction and one round trip.
            cursor.execute("; ".join(statements), list(chain.from_iterable(statements.values())))
            return
        with transaction.atomic(using=alias):
            for statement, values in statements.items():
                cursor.execute(statement, values)
