"""Statements that run on every turn. The ORM takes ten times longer to build one than the database to answer it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC
from functools import cache, cached_property
from typing import Any, Generic, TypeVar

from django.db import connection, connections
from django.db.models import DateTimeField, Expression, Field, Model, QuerySet, UUIDField

from policies.batches import batches

M = TypeVar("M", bound=Model)

ROWS = 250  # In one INSERT. SQLite takes 32,766 values.


def fetch(sql: str, params: Sequence[Any] = ()) -> list[Any]:
    """Every row of a statement."""
    with connections["default"].cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchall()


def insert(rows: Sequence[Model]) -> None:
    """Save new rows of one model and give them their ids, as `bulk_create` would."""
    database = connections["default"]
    for batch in batches(rows, ROWS):
        fields, into, marks = _insertion(type(batch[0]))
        values = [field.get_db_prep_save(field.pre_save(row, True), database) for row in batch for field in fields]
        ids = fetch(f"{into} VALUES {', '.join([marks] * len(batch))} RETURNING id", values)
        for row, (pk,) in zip(batch, sorted(ids), strict=True):
            row.pk, row._state.adding, row._state.db = pk, False, database.alias


@cache
def _insertion(model: Any) -> tuple[list[Field], str, str]:
    fields = [field for field in _columns(model) if not field.primary_key]
    names = ", ".join(f'"{field.column}"' for field in fields)
    return fields, f"INSERT INTO {model._meta.db_table} ({names})", f"({', '.join(['%s'] * len(fields))})"


def _columns(model: type[Model]) -> list[Any]:
    return [field for field in model._meta.get_fields() if field.concrete and not field.many_to_many]


class _Name(str):
    """A parameter whose value comes later."""


class _Placeholder(Expression):
    def __init__(self, name: str) -> None:
        super().__init__(output_field=Field())
        self.name = name

    def as_sql(self, compiler: Any, connection: Any) -> tuple[str, list[Any]]:
        return "%s", [_Name(self.name)]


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
        """The models, with their annotations as the database gives them."""
        with connections["default"].cursor() as cursor:
            cursor.execute(*self._statement(values))
            rows, columns = cursor.fetchall(), cursor.description
        names, converters = self._fields
        found = []
        for row in map(list, rows):
            for place, convert in converters:
                row[place] = convert(row[place])
            found.append(model := self._queryset.model.from_db("default", names, row[: len(names)]))
            for place in range(len(names), len(row)):
                setattr(model, columns[place][0], row[place])
        return found

    def rows(self, *, limit: int | None = None, **values: object) -> list[tuple[Any, ...]]:
        """The columns as the database gives them."""
        sql, params = self._statement(values)
        return fetch(sql if limit is None else f"{sql} LIMIT {limit:d}", params)

    def _statement(self, values: dict[str, object]) -> tuple[str, list[Any]]:
        sql, params = self._compiled
        return sql, [values[each] if type(each) is _Name else each for each in params]

    @cached_property
    def _fields(self) -> tuple[list[str], list[tuple[int, Callable[[Any], Any]]]]:
        fields = _columns(self._queryset.model)
        converters = [(place, convert) for place, field in enumerate(fields) if (convert := _converter(field))]
        return [field.attname for field in fields], converters

    @cached_property
    def _compiled(self) -> tuple[str, Sequence[Any]]:
        """What the ORM would send, caught on its way to the database."""
        caught = []

        def catch(execute: Any, sql: str, params: Sequence[Any], many: bool, context: Any) -> None:
            caught.append((sql, params))
            raise _Caught

        connection.ensure_connection()  # Connecting may run statements of its own.
        with suppress(_Caught), connection.execute_wrapper(catch):
            list(self._queryset.all())
        return caught[0]


class _Caught(Exception):
    pass


def _converter(field: Any) -> Callable[[Any], Any] | None:
    if isinstance(field, DateTimeField):
        return lambda at: at and at.replace(tzinfo=UTC)
    if hasattr(field, "from_db_value"):
        return lambda value: field.from_db_value(value, None, connection)
    return field.to_python if isinstance(field, UUIDField) else None
