"""Queries that run on every turn. The ORM takes ten times longer to build one than the database to answer it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, TypeVar

from django.db import connections
from django.db.models import Expression, Field, Model, QuerySet
from django.db.models.base import ModelState

M = TypeVar("M", bound=Model)


def fetch(sql: str, params: Sequence[Any], *, again: bool = True) -> list[Any]:
    """Every row of a statement, straight from the driver. One that will come `again` is kept compiled."""
    database: Any = connections["default"]
    if database.queries_logged or not (again or database.vendor == "sqlite"):
        with database.cursor() as cursor:
            cursor.execute(sql, params)
            return cursor.fetchall()
    with database.wrap_database_errors:
        if database.vendor == "sqlite":
            return driver().execute(sql % (("?",) * len(params)), params).fetchall()
        return database.Database.Cursor(driver()).execute(sql, params, prepare=True).fetchall()


def driver() -> Any:
    """This thread's connection without Django's cursor, which costs more than a small statement does."""
    if (database := connections["default"]).connection is None:
        database.ensure_connection()
    return database.connection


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
        return found[0] if (found := self.all(**values)) else None

    def all(self, **values: object) -> list[M]:
        """The models, filled as unpickling fills them: `__init__` would set each field through its descriptor."""
        if not (rows := self.rows(**values)):  # type: ignore[arg-type]
            return []
        compiler, converters, names = self._columns
        found = []
        for row in compiler.apply_converters(rows, converters):
            each, state = object.__new__(self._queryset.model), ModelState()
            state.adding, state.db = False, "default"
            each.__dict__.update(zip(names, row, strict=True), _state=state)
            found.append(each)
        return found

    def rows(self, *, limit: int | None = None, **values: object) -> list[tuple[Any, ...]]:
        """The columns as the database gives them."""
        sql, params = self._compiled
        params = [values[each.name] if type(each) is _Placeholder else each for each in params]
        return fetch(sql if limit is None else f"{sql} LIMIT {limit:d}", params)

    @cached_property
    def _columns(self) -> tuple[Any, Any, list[str]]:
        """What it takes to make a model of a row."""
        compiler: Any = self._queryset.query.chain().get_compiler("default")
        compiler.setup_query()
        converters = compiler.get_converters([column[0] for column in compiler.select])
        names = [field.attname for field in self._queryset.model._meta.concrete_fields]
        return compiler, converters, [*names, *compiler.annotation_col_map]

    @cached_property
    def _compiled(self) -> tuple[str, Any]:
        return self._queryset.query.sql_with_params()
