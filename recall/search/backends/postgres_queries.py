"""The queries that a search of any size puts to PostgreSQL. Only numbers are ever written into their text."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import psycopg
from django.db import connection

from policies.prepared import driver
from recall.models import SHARED
from recall.search import embedding
from recall.search.backends.catalogue import COLUMNS
from recall.store.passages import code
from recall.store.schema.postgres import LEXEMES, PACKED, quoted
from recall.store.scope import Scope


def matching(scope: Scope, queries: list[tuple[str, int]], where: str, marked: bool) -> list[np.ndarray]:
    """For each tsquery, the rows that match it from that id on. Marks let the index pass over what is out of scope."""
    marks = [f"_{scope.agent_id}p{code(pool)}" for pool in (SHARED, *scope.pools)] + [f"_s{scope.session_id}"]
    marks += [f"_{scope.agent_id}private"] * scope.all_private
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


def denied_sessions(among: str, flipped: frozenset[int] = frozenset()) -> np.ndarray:
    """The sessions of denied chats."""
    denied = f"c.denied <> (c.id = ANY({array(flipped)}))" if flipped else "c.denied"
    return ask_numbers(
        "SELECT string_agg(int8send(s.id), '') FROM recall_session s JOIN policies_chat c ON c.id = s.chat_id "
        f"WHERE {among} AND {denied}"
    )


def binary_cursor() -> psycopg.Cursor[Any]:
    """Django's own cursors fetch text, which would double the size of every array."""
    return psycopg.Cursor(driver())


def ask(query: str, values: Sequence[object] | None = None) -> list[Any]:
    """Planned afresh each time, because the best plan depends on the scope and the terms."""
    with connection.wrap_database_errors:
        return binary_cursor().execute(query, values, binary=True, prepare=False).fetchall()


def ask_numbers(query: str) -> np.ndarray:
    return np.frombuffer(ask(query)[0][0] or b"", ">i8").astype(np.int64)


def unpacked(packed: bytes | None) -> np.ndarray:
    return np.frombuffer(packed or b"", ">i8").astype(np.int64).reshape(-1, len(COLUMNS))


def unindexed(condition: str) -> str:
    """A condition that is checked, but picks no index and sways no estimate."""
    return f"(CASE WHEN {condition} THEN 1 END) IS NOT NULL"


def array(numbers: Iterable[int]) -> str:
    return f"'{{{','.join(map(str, numbers.tolist() if isinstance(numbers, np.ndarray) else numbers))}}}'::bigint[]"
