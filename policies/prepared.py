"""Queries that run on every turn. The ORM takes ten times longer to build one than the database to answer it."""

from collections.abc import Iterator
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
        return next(self.all(**values), None)

    def all(self, **values: object) -> Iterator[M]:
        compiler, converters, names, annotations = self._columns
        for row in compiler.apply_converters(self.rows(**values), converters):  # type: ignore[arg-type]
            found = self._queryset.model.from_db("default", names, row[: len(names)])
            found.__dict__.update(zip(annotations, row[len(names) :], strict=True))
            yield found

    def rows(self, *, limit: int | None = None, **values: object) -> list[tuple[Any, ...]]:
        """The columns as the database gives them."""
        sql, params = self._bound(values)
        with connection.cursor() as cursor:
            cursor.execute(sql if limit is None else f"{sql} LIMIT {limit:d}", params)
            return cursor.fetchall()

    @cached_property
    def _columns(self) -> tuple[Any, Any, list[str], list[str]]:
        """What it takes to make a model of a row."""
        compiler: Any = self._queryset.query.chain().get_compiler("default")
        compiler.setup_query()
        converters = compiler.get_converters([column[0] for column in compiler.select])
        names = [field.attname for field in self._queryset.model._meta.concrete_fields]
        return compiler, converters, names, list(compiler.annotation_col_map)

    @cached_property
    def _compiled(self) -> tuple[str, Any]:
        return self._queryset.query.sql_with_params()

    def _bound(self, values: dict[str, object]) -> tuple[str, list[Any]]:
        sql, params = self._compiled
        return sql, [values[each.name] if isinstance(each, _Placeholder) else each for each in params]
