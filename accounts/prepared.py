"""Querysets that are compiled once. On the search path, writing the SQL takes longer than running it.

Use it only where `benchmarks/prepared_queries.py` shows the need. The text is cached, and the query runs each time.
"""

from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import Expression, JSONField, QuerySet, UUIDField


class Parameter(Expression):
    """Stands in a filter for an integer, string or UUID that is given each time the query runs."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, tuple[Any, ...]]:
        return "%s", (self,)


_UUID = UUIDField()


def _reader(converters: list[Callable[..., Any]], expression: Any, database: Any) -> Callable[[Any], Any]:
    """Django's conversion of a column's value. Most JSON is empty, and needs no parser."""

    def read(value: Any) -> Any:
        for convert in converters:
            value = convert(value, expression, database)
        return value

    def read_json(value: Any) -> Any:
        return [] if value == "[]" else {} if value == "{}" else read(value)

    return read_json if isinstance(expression.output_field, JSONField) else read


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
            self._sql += f" {'AND' if rows.query.where else 'WHERE'} {column} IN "
        selected = [expression for expression, *_ in compiler.select]
        self._readers = [
            (at, _reader(converters, expression, compiler.connection))
            for at, (converters, expression) in compiler.get_converters(selected).items()
        ]
        self._model = rows.model if rows.query.default_cols else None
        self._attributes = [column.target.attname for column in selected] if self._model else []

    def rows(self, values: Collection[Any] | None = None, /, **parameters: int | str | UUID) -> list[Any]:
        if self._sql is None or (values is not None and not values):
            return []
        sql = self._sql if values is None else f"{self._sql}({', '.join(['%s'] * len(values))})"
        given = [parameters[value.name] if type(value) is Parameter else value for value in self._params]
        with connection.cursor() as cursor:
            cursor.execute(
                sql,
                [
                    _UUID.get_db_prep_value(value, cursor.db) if type(value) is UUID else value
                    for value in (*given, *(values or ()))
                ],
            )
            found = cursor.fetchall()
        if self._readers:
            found = list(map(list, found))
            for at, read in self._readers:
                for row in found:
                    if row[at] is not None:
                        row[at] = read(row[at])
        if self._model:
            return [self._model.from_db(connection.alias, self._attributes, row) for row in found]
        return found


def prepared(field: str | None = None) -> Callable[[Callable[..., Any]], Callable[..., PreparedQuery]]:
    """For a function that builds a queryset from hashable arguments. Only the SQL's text is cached."""
    return lambda build: lru_cache(maxsize=1024)(lambda *arguments: PreparedQuery(build(*arguments), field))
