"""Queries that run on every turn. The ORM takes ten times longer to build one than the database to answer it."""

from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import connection
from django.db.models import Expression, Field, Model, QuerySet

M = TypeVar("M", bound=Model)


class _Placeholder(Expression):
    def __init__(self, name: str) -> None:
        super().__init__(output_field=Field())
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [self]


def given(name: str) -> Any:
    """Stands in a filter for a string or number that is passed by this name at each run."""
    return _Placeholder(name)


class Prepared(Generic[M]):
    """A query set that is turned into SQL once."""

    def __init__(self, queryset: QuerySet[M, Any]) -> None:
        self._queryset = queryset

    def first(self, **values: object) -> M | None:
        return next(iter(self._queryset.model._default_manager.raw(*self._bound(values))), None)

    def rows(self, *, limit: int | None = None, **values: object) -> list[tuple[Any, ...]]:
        """The columns as the database gives them."""
        sql, params = self._bound(values)
        with connection.cursor() as cursor:
            cursor.execute(sql if limit is None else f"{sql} LIMIT {limit:d}", params)
            return cursor.fetchall()

    @cached_property
    def _compiled(self) -> tuple[str, Any]:
        return self._queryset.query.sql_with_params()

    def _bound(self, values: dict[str, object]) -> tuple[str, list[Any]]:
        sql, params = self._compiled
        return sql, [values[each.name] if isinstance(each, _Placeholder) else each for each in params]
