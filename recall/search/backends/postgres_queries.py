"""The queries that a search of any size puts to PostgreSQL. Only numbers are ever written into their text."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import psycopg
from django.db import connection

from recall.search import embedding
from recall.search.backends import as_number
from recall.search.backends.catalogue import COLUMNS
from recall.store.schema.postgres import HEARD, LEXEMES, PACKED, PRIVATE, quoted
from recall.store.scope import Partition, Scope


def range_of(scope: Scope, partition: Partition) -> str:
    """A partition, as a range of one index."""
    if session := partition.values.get("session_id"):
        return f"session = {session:d}"
    equal = (
        PRIVATE if name == "private" else f"{name} = {as_number(value)}" for name, value in partition.values.items()
    )
    return " AND ".join([f"agent = {scope.agent_id or 0}", *equal])


def _mark(scope: Scope, partition: Partition) -> str:
    """What `recall_lexemes` adds to the terms of a partition's passages."""
    if session := partition.values.get("session_id"):
        return f"_s{session}"
    return f"_{scope.agent_id}" + (f"p{as_number(pool)}" if (pool := partition.values.get("pool")) else "private")


def condition(scope: Scope) -> str:
    """Whether a passage is in scope."""
    denied = denied_sessions(f"c.agent_id = {scope.agent_id}", scope.denied)
    source = f" AND session <> ALL({array([0, *denied.tolist()])})"
    parts = [range_of(scope, partition) + source * partition.from_chats for partition in scope.partitions]
    where = f"{HEARD} AND ({' OR '.join(parts)})"
    where += f" AND observation_id <> ALL({array(scope.without)})" * bool(scope.without)
    return where + f" AND observation_id < {scope.before_id}" * (scope.before_id is not None)


def matching(scope: Scope, queries: list[tuple[str, int]], where: str, marked: bool) -> list[np.ndarray]:
    """For each tsquery, the rows that match it from that id on. Marks let the index pass over what is out of scope."""
    marks = [_mark(scope, partition) for partition in scope.partitions]
    within = f" & ({' | '.join(map(quoted, marks))})" * marked
    match = f"SELECT string_agg({PACKED}, '') FROM recall_passage WHERE {LEXEMES} @@ query AND {unindexed(where)}"
    found = ask(
        f"""SELECT CASE WHEN floor = 0 THEN ({match}) ELSE ({match} AND id BETWEEN floor AND {2**62}) END
            FROM unnest(%s::text[]::tsquery[], %s::bigint[]) asked (query, floor)""",
        [[query + within for query, _ in queries], [floor for _, floor in queries]],
    )
    return [unpacked(packed) for [packed] in found]


class Loaded(NamedTuple):
    """Passages in order of id."""

    table: np.ndarray  # Rows of COLUMNS.
    vectors: np.ndarray
    terms: list[str]  # Each one's, with a space before and after every term.


def load(ids: Iterable[int], size: int, where: str = "true") -> Loaded:
    [[packed, vectors, terms]] = ask(
        f"SELECT string_agg({PACKED}, ''), "
        "string_agg(CASE WHEN model = %s AND length(vector) = %s THEN vector ELSE %s END, ''), "
        "string_agg(' ' || terms || ' ', '|') "
        f"FROM recall_passage WHERE id = ANY({array(ids)}) AND {unindexed(where)}",
        [embedding.model_code(), size, bytes(size)],
    )
    table, each = unpacked(packed), (terms or "").split("|")
    order = np.argsort(table[:, 0])
    vectors = np.frombuffer(vectors or b"", np.int8).reshape(len(table), size)
    return Loaded(table[order], vectors[order], [each[number] for number in order.tolist()])


def denied_sessions(among: str, chats: frozenset[int] | None = None) -> np.ndarray:
    """The sessions of these chats, or else of those that are denied now."""
    denied = "c.denied" if chats is None else f"c.id = ANY({array(chats)})"
    return ask_numbers(
        "SELECT string_agg(int8send(s.id), '') FROM recall_session s JOIN policies_chat c ON c.id = s.chat_id "
        f"WHERE {among} AND {denied}"
    )


def ask(query: str, values: Sequence[object] | None = None) -> list[Any]:
    """Through the driver, because Django's cursors fetch text, which would double the size of every array."""
    connection.ensure_connection()
    with connection.wrap_database_errors:
        return psycopg.Cursor(connection.connection).execute(query, values, binary=True, prepare=False).fetchall()


def ask_numbers(query: str) -> np.ndarray:
    return np.frombuffer(ask(query)[0][0] or b"", ">i8").astype(np.int64)


def unpacked(packed: bytes | None) -> np.ndarray:
    return np.frombuffer(packed or b"", ">i8").astype(np.int64).reshape(-1, len(COLUMNS))


def unindexed(condition: str) -> str:
    """A condition that is checked, but picks no index and sways no estimate."""
    return f"(CASE WHEN {condition} THEN 1 END) IS NOT NULL"


def array(numbers: Iterable[int]) -> str:
    return f"'{{{','.join(map(str, numbers.tolist() if isinstance(numbers, np.ndarray) else numbers))}}}'::bigint[]"
