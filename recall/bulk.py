"""Many rows at a time, several times faster than the ORM. The SQL is the same on SQLite and PostgreSQL."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache, partial
from itertools import chain, islice
from operator import itemgetter
from typing import Any, TypeVar

from django.db import connections, models
from django.db.models.base import ModelState

M = TypeVar("M", bound=models.Model)

_ROWS = 500  # In one statement. SQLite takes 32,766 values.
_PLAIN = (models.TextField, models.CharField, models.IntegerField, models.ForeignKey, models.BooleanField)


def new(model: type[M], values: dict[str, Any]) -> M:
    """Like `model(**values)`, with foreign keys given as ids."""
    fixed, computed = _defaults(model)
    row = model.__new__(model)
    row.__dict__ = fields = {**fixed, **values, "_state": ModelState()}
    for name, default in computed:
        if name not in fields:
            fields[name] = default()
    return row


def insert(rows: Sequence[models.Model]) -> None:
    """Save new rows of one model, and give them their ids."""
    if not rows:
        return
    connection, meta = connections["default"], rows[0]._meta
    quote = connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    into = f"INSERT INTO {quote(meta.db_table)} ({', '.join(quote(field.column) for field in fields)})"
    values_of = itemgetter(*(field.attname for field in fields))
    ids: list[int] = []
    with connection.cursor() as cursor:
        for placeholders, values in _statements(fields, [values_of(row.__dict__) for row in rows]):
            cursor.execute(f"{into} VALUES {placeholders} RETURNING id", values)
            ids += sorted(pk for (pk,) in cursor.fetchall())
    for row, pk in zip(rows, ids, strict=True):
        row.id = pk  # type: ignore[attr-defined]
        row._state.adding, row._state.db = False, "default"


def matching(model: type[models.Model], by: str, wanted: Collection[tuple], select: str) -> Iterator[tuple[Any, Any]]:
    """For each row whose fields `by` equal one of `wanted`: that tuple, and the plain fields `select`."""
    connection, meta = connections["default"], model._meta
    quote, probes = connection.ops.quote_name, list(wanted)
    fields: list[Any] = [meta.get_field(name) for name in by.split()]
    columns = ", ".join(f"t.{quote(name)}" for name in select.split())
    same = " AND ".join(f"t.{quote(field.column)} = v.column{n}" for n, field in enumerate(fields, 2))
    numbered = [(n, *probe) for n, probe in enumerate(probes)]
    for placeholders, values in _statements([meta.pk, *fields], numbered):
        with connection.cursor() as cursor:
            joined = f"(VALUES {placeholders}) AS v CROSS JOIN {quote(meta.db_table)} AS t"
            cursor.execute(f"SELECT v.column1, {columns} FROM {joined} WHERE {same}", values)
            found = cursor.fetchall()
        for row in found:
            yield probes[row[0]], row[1:]


def raise_to(model: type[models.Model], name: str, least: dict[int, Any]) -> None:
    """Set a field of the rows with these ids, where it is lower."""
    connection, meta = connections["default"], model._meta
    table, column = connection.ops.quote_name(meta.db_table), connection.ops.quote_name(name)
    for placeholders, values in _statements([meta.pk, meta.get_field(name)], list(least.items())):
        with connection.cursor() as cursor:
            lower = f"{table}.id = v.column1 AND {column} < v.column2"
            cursor.execute(
                f"UPDATE {table} SET {column} = v.column2 FROM (VALUES {placeholders}) AS v WHERE {lower}", values
            )


def _statements(fields: list[Any], rows: list[tuple]) -> Iterator[tuple[str, list[Any]]]:
    connection, width = connections["default"], len(fields)
    one, rest = f"({','.join(['%s'] * width)})", iter(rows)
    while values := list(chain.from_iterable(islice(rest, _ROWS))):
        for n, field in enumerate(fields):
            if not isinstance(field, _PLAIN):
                values[n::width] = _adapted(values[n::width], partial(field.get_db_prep_save, connection=connection))
        yield ",".join([one] * (len(values) // width)), values


def _adapted(column: list[Any], adapt: Callable[[Any], Any]) -> Iterator[Any]:
    last = adapted = None
    for value in column:
        if value is not last:
            last, adapted = value, None if value is None else adapt(value)
        yield adapted


@cache
def _defaults(model: type[models.Model]) -> tuple[dict[str, Any], list[tuple[str, Callable[[], Any]]]]:
    fields = model._meta.concrete_fields
    computed = {field.attname: field.default for field in fields if field.has_default() and callable(field.default)}
    return {f.attname: f.get_default() for f in fields if f.attname not in computed}, list(computed.items())
