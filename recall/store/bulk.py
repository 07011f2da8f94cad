"""Many rows at a time, several times faster than the ORM. The SQL is the same on SQLite and PostgreSQL."""

from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import UTC, datetime
from functools import cache
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from django.db import connections, models

from policies.prepared import fetch

M = TypeVar("M", bound=models.Model)

_ROWS = 1000  # In one statement. SQLite takes 32,766 values.
_FEW = 8
_EPOCH = datetime.fromtimestamp(0, UTC)
_NAIVE_EPOCH = _EPOCH.replace(tzinfo=None)
_PLAIN = (
    *(models.TextField, models.CharField, models.ForeignKey),
    *(models.IntegerField, models.FloatField, models.BooleanField),
)


class Light:
    """An unsaved row that is cheap to make and to pickle: just attributes, with foreign keys as ids."""

    pk = property(attrgetter("id"))

    def __init_subclass__(cls, model: type[models.Model]) -> None:
        """Takes the model's plain defaults. A field whose default is computed has to be given."""
        for field in model._meta.concrete_fields:
            if not (field.has_default() and callable(field.default)):
                setattr(cls, field.attname, field.get_default())

    @classmethod
    def of(cls, values: dict[str, Any]) -> Any:
        row = cls()
        row.__dict__ = values
        return row


def make_room() -> None:
    """Let this connection keep the indexes that a long run of inserts works on in memory."""
    if (connection := connections["default"]).vendor == "sqlite":
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA cache_size = -64000")
            cursor.execute("PRAGMA temp_store = MEMORY")


def insert(model: type[M], rows: Sequence[M]) -> None:
    """Save new rows, and give them their ids."""
    for start in range(0, len(rows), _ROWS):
        some = rows[start : start + _ROWS]
        ids = (_insert_few if len(some) <= _FEW else _insert_many)(_plan(model), some)
        for row, (pk,) in zip(some, sorted(ids), strict=True):
            row.id = pk  # type: ignore[attr-defined]
            if not isinstance(row, Light):
                row._state.adding, row._state.db = False, "default"


class _Plan(NamedTuple):
    into: str
    fields: list[Any]
    values_of: Callable[[Any], tuple]
    to_adapt: list[int]


@cache
def _plan(model: type[models.Model]) -> _Plan:
    quote, meta = connections["default"].ops.quote_name, model._meta
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    into = f"INSERT INTO {quote(meta.db_table)} ({', '.join(quote(field.column) for field in fields)})"
    to_adapt = [number for number, field in enumerate(fields) if not isinstance(field, _PLAIN)]
    return _Plan(into, fields, attrgetter(*(field.attname for field in fields)), to_adapt)


def _insert_few(plan: _Plan, rows: Sequence[Any]) -> list[tuple[int]]:
    """The statement is the same from turn to turn, so SQLite compiles it once."""
    values, width = list(chain.from_iterable(map(plan.values_of, rows))), len(plan.fields)
    for number in plan.to_adapt:
        if any(value is not None for value in values[number::width]):
            values[number::width] = _adapted(plan.fields[number], values[number::width])
    return fetch(f"{plan.into} {_marks(width, len(rows))} RETURNING id", values)


def _insert_many(plan: _Plan, rows: Sequence[Any]) -> list[tuple[int]]:
    """Most columns hold one value throughout, which is then sent just once."""
    always_sent = next(field for field in plan.fields if not field.null)  # PostgreSQL takes all NULLs for text.
    same: list[Any] = []
    selected, varying = [], []
    for field, column in zip(plan.fields, zip(*map(plan.values_of, rows), strict=True), strict=True):
        if column.count(column[0]) == len(column) and field is not always_sent:
            selected.append("%s")
            same += _adapted(field, column[:1])
        else:
            varying.append(_adapted(field, column))
            selected.append(f"v.column{len(varying)}")
    table, values = _values(varying)
    return fetch(f"{plan.into} SELECT {', '.join(selected)} FROM {table} RETURNING id", same + values, again=False)


def matching(model: type[models.Model], by: str, wanted: Collection[tuple], select: str) -> Iterator[tuple[Any, Any]]:
    """For each row whose fields `by` equal one of `wanted`: that tuple, and the plain fields `select`."""
    connection, meta = connections["default"], model._meta
    quote, probes = connection.ops.quote_name, list(wanted)
    fields: list[Any] = [meta.get_field(name) for name in by.split()]
    columns = ", ".join(f"t.{quote(name)}" for name in select.split())
    same = " AND ".join(f"t.{quote(field.column)} = v.column{n}" for n, field in enumerate(fields, 2))
    numbered = [(n, *probe) for n, probe in enumerate(probes)]
    for rows, values in _tables([meta.pk, *fields], numbered):
        joined = f"{rows} CROSS JOIN {quote(meta.db_table)} AS t"
        for row in fetch(f"SELECT v.column1, {columns} FROM {joined} WHERE {same}", values, again=False):
            yield probes[row[0]], row[1:]


def raise_to(model: type[models.Model], name: str, least: dict[int, Any]) -> None:
    """Set a field of the rows with these ids, where it is lower."""
    connection, meta = connections["default"], model._meta
    table, column = connection.ops.quote_name(meta.db_table), connection.ops.quote_name(name)
    for rows, values in _tables([meta.pk, meta.get_field(name)], list(least.items())):
        with connection.cursor() as cursor:
            lower = f"{table}.id = v.column1 AND {column} < v.column2"
            cursor.execute(f"UPDATE {table} SET {column} = v.column2 FROM {rows} WHERE {lower}", values)


def _tables(fields: list[Any], rows: list[tuple]) -> Iterator[tuple[str, list[Any]]]:
    for start in range(0, len(rows), _ROWS):
        columns = zip(*rows[start : start + _ROWS], strict=True)
        yield _values([_adapted(field, column) for field, column in zip(fields, columns, strict=True)])


def _values(columns: list[Sequence[Any]]) -> tuple[str, list[Any]]:
    """A table `v` of these columns, which both databases name column1, column2 and so on, and its parameters."""
    return f"({_marks(len(columns), len(columns[0]))}) AS v", list(chain.from_iterable(zip(*columns, strict=True)))


def _marks(columns: int, rows: int) -> str:
    return "VALUES " + ",".join([f"({','.join(['%s'] * columns)})"] * rows)


def _adapted(field: Any, column: Sequence[Any]) -> Sequence[Any]:
    if isinstance(field, _PLAIN):
        return column
    connection = connections["default"]
    if isinstance(field, models.DateTimeField) and connection.vendor == "sqlite":
        return [at and (_NAIVE_EPOCH + (at - _EPOCH)).isoformat(" ") for at in column]  # What Django writes, sooner.
    return [field.get_db_prep_save(value, connection) for value in column]
