"""Querysets that are compiled once. On the search path, Django takes longer to write the SQL than SQL to run."""

from collections.abc import Collection
from typing import Any

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import QuerySet


class PreparedQuery:
    """A `values_list` queryset without order or slice, to be run for given values of one of its model's fields."""

    def __init__(self, rows: QuerySet[Any, Any], field: str) -> None:
        self._field = rows.model._meta.get_field(field)
        self._compiler = rows.query.get_compiler(rows.db)
        self._sql: str | None
        try:
            sql, self._params = self._compiler.as_sql()
        except EmptyResultSet:
            self._sql = None
            return
        column = f'"{rows.model._meta.db_table}"."{self._field.column}"'
        self._sql = f"{sql} {'AND' if rows.query.where else 'WHERE'} {column} IN "
        self._converters = self._compiler.get_converters(
            [expression for expression, *_ in self._compiler.select]
        )

    def rows(self, values: Collection[Any]) -> list[Any]:
        if self._sql is None or not values:
            return []
        if not all(type(value) is int for value in values):
            values = [self._field.get_db_prep_value(value, connection) for value in values]
        with connection.cursor() as cursor:
            cursor.execute(f"{self._sql}({', '.join(['%s'] * len(values))})", (*self._params, *values))
            found = cursor.fetchall()
        return list(self._compiler.apply_converters(found, self._converters)) if self._converters else found
