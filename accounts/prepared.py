"""Querysets that are compiled once. On the search path, writing the SQL takes longer than running it.

Use it only where `benchmarks/prepared_queries.py` shows the need. The text is cached, and the query runs each time.
"""

import json
from collections.abc import Callable, Collection
from functools import cache, lru_cache, partial
from typing import Any
from uuid import UUID

from django.core.exceptions import EmptyResultSet
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.sqlite3.base import SQLiteCursorWrapper
from django.db.models import Expression, JSONField, QuerySet, UUIDField


class Parameter(Expression):
    """Stands in a filter for an integer, string or UUID that is given each time the query runs."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


class Numbers(Parameter):
    """The same for a list of integers, after `__in`."""

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "(SELECT value FROM json_each(%s))", (self,)

    def as_postgresql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "(SELECT unnest(%s::bigint[]))", (self,)


# The same ids come again and again.
_uuid = lru_cache(maxsize=4096)(UUID)


def _reader(converters: list[Callable[..., Any]], expression: Any, database: Any) -> Callable[[Any], Any]:
    """Django's conversion of a column's value. Most JSON is empty, and needs no parser."""

    def read(value: Any) -> Any:
        for convert in converters:
            value = convert(value, expression, database)
        return value

    def read_json(value: Any) -> Any:
        return [] if value == "[]" else {} if value == "{}" else read(value)

    field = expression.output_field
    if isinstance(getattr(field, "target_field", field), UUIDField) and database.vendor == "sqlite":
        return _uuid
    return read_json if isinstance(field, JSONField) else read


class _SqliteCursor(SQLiteCursorWrapper):
    # Django turns the placeholders into SQLite's on every run.
    convert_query = staticmethod(lru_cache(maxsize=1024)(partial(SQLiteCursorWrapper.convert_query, None)))  # type: ignore[arg-type]


def _on_sqlite(database: Any, sql: str, given: list[Any], values: Collection[Any] | None) -> list[Any]:
    if values is not None:
        sql, given = f"{sql} IN ({', '.join(['%s'] * len(values))})", [*given, *values]
    given = [v.hex if type(v) is UUID else json.dumps(v) if type(v) is list else v for v in given]
    with database.cursor() as cursor:
        cursor.cursor = database.connection.cursor(_SqliteCursor)
        return list(cursor.execute(sql, given).fetchall())


@cache
def _binding_cursor() -> Any:
    from django.db.backends.postgresql.base import ServerBindingCursor

    class Cursor(ServerBindingCursor):
        def _convert_query(self, *arguments: Any) -> Any:
            # Django's log of queries reads this, and psycopg leaves it out for a prepared statement.
            self._query = super()._convert_query(*arguments)  # type: ignore[misc]
            return self._query

    return Cursor


def _on_postgresql(database: Any, sql: str, given: list[Any], values: Collection[Any] | None) -> list[Any]:
    """With the values apart from the text, the server keeps its plan. Making one takes longer than running it."""
    if values is not None:
        sql, given = f"{sql} = ANY(%s)", [*given, list(values)]
    with database.cursor() as cursor:
        cursor.cursor = _binding_cursor()(database.connection)
        return list(cursor.execute(sql, given).fetchall())


class PreparedQuery:
    """A queryset of one model's instances, or a `values_list`.

    With `field`, it has no order or slice, and is run for given values of that field of its model.
    """

    def __init__(self, rows: QuerySet[Any, Any], field: str | None = None) -> None:
        compiler = rows.query.get_compiler(rows.db)
        self._sql: str | None
        try:
            self._sql, self._params = compiler.as_sql()
        except EmptyResultSet:
            self._sql = None
            return
        if field:
            column = f'"{rows.model._meta.db_table}"."{rows.model._meta.get_field(field).column}"'
            self._sql += f" {'AND' if rows.query.where else 'WHERE'} {column}"
        selected = [expression for expression, *_ in compiler.select]
        self._readers = [
            (at, _reader(converters, expression, compiler.connection))
            for at, (converters, expression) in compiler.get_converters(selected).items()
        ]
        self._model = rows.model if rows.query.default_cols else None
        self._attributes = [column.target.attname for column in selected] if self._model else []

    def rows(
        self, values: Collection[Any] | None = None, /, **parameters: int | str | UUID | list[int]
    ) -> list[Any]:
        if self._sql is None or (values is not None and not values):
            return []
        database = connections[DEFAULT_DB_ALIAS]
        given = [parameters[value.name] if isinstance(value, Parameter) else value for value in self._params]
        run = _on_sqlite if database.vendor == "sqlite" else _on_postgresql
        found = run(database, self._sql, given, values)
        if self._readers:
            found = list(map(list, found))
            for at, read in self._readers:
                for row in found:
                    if row[at] is not None:
                        row[at] = read(row[at])
        if self._model:
            return [self._model.from_db(DEFAULT_DB_ALIAS, self._attributes, row) for row in found]
        return found


def prepared(field: str | None = None) -> Callable[[Callable[..., Any]], Callable[..., PreparedQuery]]:
    """For a function that builds a queryset from hashable arguments. Only the SQL's text is cached."""
    return lambda build: lru_cache(maxsize=1024)(lambda *arguments: PreparedQuery(build(*arguments), field))
