"""Search on PostgreSQL: a GIN index finds keywords, and pgvector finds the vectors that are alike in sign.

Nothing is kept between searches, so every process gives the same answer and sees an erasure at once.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import psycopg
from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from recall.models import SHARED, Observation, Passage, Recalled, Revision, Turn
from recall.scope import Scope
from recall.search import embedding
from recall.search.backends import FACTS, Postings, Reader
from recall.search.backends.catalogue import COLUMNS, Catalogue, View
from recall.search.passages import Row, Trait, code

SMALL = 1200  # A scope of up to this many passages is read whole, in one query.
SCANNED = 8000  # Up to this many, or while the scope is a small part of the table, all its signs are compared.
NEWEST = 2000  # How many of a common term's passages go to the ranker.
BITS = 512  # Signs are cut or padded to this, so that one index serves any model.

# Steps of the golden ratio. A scope's passages with the lowest values are an even sample, and tell its size.
_STEP, _TURN = 1_327_217_885, 2**31
_SPREAD = f"(mod(mod(id, {_TURN}) * {_STEP}, {_TURN}))"
_LEXEMES = "recall_lexemes(terms, agent, session, pool, traits)"
_HEARD = f"traits & {Trait.MUTED} = 0"
_PRIVATE = f"traits & {Trait.PRIVATE} > 0"
_SCHEMA = [
    "CREATE EXTENSION IF NOT EXISTS vector",
    # The terms, which are stemmed already, and the marks of scope. Its cost keeps the planner on the index.
    f"""CREATE FUNCTION recall_lexemes(terms text, agent bigint, session bigint, pool bigint, traits integer)
        RETURNS tsvector LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 500 AS $$ BEGIN
        RETURN array_to_tsvector(string_to_array(terms, ' ') || ARRAY['_s' || session, '_' || agent || 'p' || pool]
            || CASE WHEN {_PRIVATE} THEN ARRAY['_' || agent || 'private'] END);
        END $$""",
    # A row's numbers, packed so that thousands of rows load as one array.
    f"""ALTER TABLE recall_passage ADD signs bit({BITS}), ADD packed bytea
        GENERATED ALWAYS AS ({" || ".join(f"int8send({name})" for name in COLUMNS)}) STORED""",
    f"CREATE INDEX recall_passage_words ON recall_passage USING gin ({_LEXEMES}) WITH (gin_pending_list_limit = 64)",
    """CREATE INDEX recall_passage_signs ON recall_passage USING hnsw (signs bit_hamming_ops)
       WITH (m = 8, ef_construction = 32)""",
    f"CREATE INDEX recall_passage_pool ON recall_passage (agent, realm, pool, {_SPREAD}) INCLUDE (id) WHERE {_HEARD}",
    f"CREATE INDEX recall_passage_session ON recall_passage (session, {_SPREAD}) INCLUDE (id) WHERE {_HEARD}",
    f"""CREATE INDEX recall_passage_private ON recall_passage (agent, realm, {_SPREAD}) INCLUDE (id)
        WHERE {_HEARD} AND {_PRIVATE}""",
    f"CREATE INDEX recall_passage_order ON recall_passage (session, observation_id, id) WHERE {_HEARD}",
    "CREATE INDEX recall_passage_time ON recall_passage (agent, at)",
]


def install(cursor: Any) -> None:
    for statement in _SCHEMA:
        cursor.execute(statement)


def insert(rows: list[Row]) -> None:
    statement = f"COPY recall_passage ({', '.join(Row._fields)}) FROM STDIN"
    with connection.wrap_database_errors, _cursor().copy(statement) as copy:
        for row in rows:
            copy.write_row(row)


def save_vectors(ids: list[int], vectors: np.ndarray, model: int) -> None:
    quantised = embedding.quantise(vectors)
    # Rows that an erasure or another embedder holds are left for later, so that this never deadlocks with them.
    _ask(
        f"""UPDATE recall_passage p SET model = %s, vector = new.vector, signs = new.signs::bit({BITS})
            FROM (SELECT given.* FROM unnest(%s::bigint[], %s::bytea[], %s::text[]) given (id, vector, signs)
                  JOIN recall_passage old USING (id) FOR NO KEY UPDATE OF old SKIP LOCKED) new
            WHERE p.id = new.id RETURNING p.id""",
        [model, ids, [vector.tobytes() for vector in quantised], [_signs(vector) for vector in quantised]],
    )


def read(scope: Scope) -> Reader:
    # Each part of the scope is a range of one index.
    agent = f"agent = {scope.agent_id or 0}"
    near = f"{agent} AND realm = {code(scope.realm)}"
    parts = [f"{agent} AND realm = 0 AND pool = {code(SHARED)}"]
    parts += [f"{near} AND pool = {code(pool)}" for pool in scope.pools]
    parts += [f"{near} AND {_PRIVATE}"] * scope.all_private
    parts += [f"session = {scope.session_id}"] * (scope.session_id is not None)
    lowest = " UNION ALL ".join(
        f"(SELECT id FROM recall_passage WHERE {part} AND {_HEARD} ORDER BY {_SPREAD} LIMIT {SMALL + 1})"
        for part in parts
    )
    ids = np.unique(_numbers(f"SELECT string_agg(int8send(id), '') FROM ({lowest}) lowest"))
    if len(ids) > SMALL:
        return _Large(scope, parts, ids)
    table, vectors = _load(ids, embedding.dimensions())
    catalogue = Catalogue(vectors.shape[1])
    catalogue.append(table)
    catalogue.set_vectors(np.arange(len(table)), vectors)
    sessions = catalogue.shelves["session"]
    catalogue.shelves["denied"] = np.isin(sessions, _denied(scope, f"s.id = ANY({_array(sessions)})"))
    return View(catalogue, scope, _small_postings)


def _small_postings(view: View, terms: Sequence[str]) -> list[Postings]:
    found = [view.visible(view.catalogue.find(np.sort(rows[:, 0]))) for rows in _matches(view.scope, terms, "true")]
    return [Postings(places, float(len(places))) for places in found]


class _Large:
    """A Reader that leaves the scope in the database. Its ids are the passages' own."""

    def __init__(self, scope: Scope, parts: list[str], lowest: np.ndarray) -> None:
        self.scope, self.dimensions = scope, embedding.dimensions()
        denied = _denied(scope, f"c.agent_id = {scope.agent_id}")
        self.where = f"{_HEARD} AND ({' OR '.join(parts)})"
        self.where += f" AND (pool = {code(SHARED)} OR session <> ALL({_array(denied)}))" * bool(len(denied))
        self.where += f" AND observation_id <> ALL({_array(scope.without)})" * bool(scope.without)
        self.where += f" AND observation_id < {scope.before_id}" * (scope.before_id is not None)
        self._table = np.empty((0, len(COLUMNS)), np.int64)  # The rows seen so far, in order of id.
        self._vectors: dict[int, np.ndarray] = {}

        spread = lowest % _TURN * _STEP % _TURN
        picks = np.argsort(spread)[:SMALL]
        self._lowest, total = lowest[picks], SMALL * _TURN / (spread[picks[-1]] + 1)
        first = self.sample(256)
        # Where the sample is mostly out of scope, as in a replay of an early turn, it says too little.
        self.size = round(total * len(first) / 256) if len(first) > 64 else self._count()
        [[everything]] = _ask("SELECT reltuples FROM pg_class WHERE oid = 'recall_passage'::regclass")
        self.minor = self.size * 10 < everything

    def _count(self) -> int:
        return _ask(f"SELECT count(*) FROM recall_passage WHERE {self.where}")[0][0]

    def _keep(self, table: np.ndarray) -> np.ndarray:
        both = np.concatenate([self._table, table])
        self._table = both[np.unique(both[:, 0], return_index=True)[1]]
        return table[:, 0]

    def _fetch(self, ids: np.ndarray) -> np.ndarray:
        """Those of these passages that are in scope, whose rows and vectors are at hand afterwards."""
        if missing := [pk for pk in ids.tolist() if pk not in self._vectors]:
            table, vectors = _load(missing, self.dimensions, self.where)
            self._vectors.update(zip(self._keep(table).tolist(), vectors, strict=True))
        return np.array([pk for pk in ids.tolist() if pk in self._vectors], np.int64)

    def sample(self, count: int) -> np.ndarray:
        return self._fetch(self._lowest[:count])

    def postings(self, terms: Sequence[str]) -> list[Postings]:
        found = [rows[np.argsort(rows[:, 0])] for rows in _matches(self.scope, terms, self.where, self.minor)]
        # An old passage still gets credit for a common term if it also holds the question's rarest one.
        rarest = min(filter(len, found), key=len, default=self._table[:0])[-NEWEST:, 0]
        kept = [rows[np.isin(rows[:, 0], rarest) | (np.arange(len(rows)) >= len(rows) - NEWEST)] for rows in found]
        self._keep(np.concatenate([self._table[:0], *kept]))
        return [Postings(rows[:, 0], float(len(every))) for rows, every in zip(kept, found, strict=True)]

    def nearest(self, vector: np.ndarray, count: int) -> np.ndarray:
        distance = f"signs <~> B'{_signs(vector)}'"
        if self.minor or self.size <= SCANNED:
            distance += ", id"  # This order is not the graph's, so the scope's own indexes are used.
        settings = "set_config('hnsw.iterative_scan', 'relaxed_order', false), set_config('hnsw.ef_search', %s, false)"
        _ask(f"SELECT {settings}", [str(min(8 * count, 1000))])
        alike = f"SELECT id FROM recall_passage WHERE ({self.where}) ORDER BY {distance} LIMIT {8 * count}"
        ids = self._fetch(np.sort(_numbers(f"SELECT string_agg(int8send(id), '') FROM ({alike}) alike")))
        vectors = self.vectors(ids)
        lengths = np.linalg.norm(vectors, axis=1)
        embedded = np.flatnonzero(lengths)
        return ids[embedded[np.argsort(-(vectors @ vector)[embedded] / lengths[embedded], kind="stable")[:count]]]

    def between(self, start: int, stop: int, count: int) -> np.ndarray:
        dated = f"SELECT packed FROM recall_passage WHERE {self.where} AND agent = {self.scope.agent_id} "
        dated += f"AND at >= {start} AND at < {stop} ORDER BY at DESC, id DESC LIMIT {count}"
        return np.sort(self._keep(_table(_ask(f"SELECT string_agg(packed, '') FROM ({dated}) dated")[0][0])))

    def neighbours(self, ids: np.ndarray, reach: int) -> np.ndarray:
        side = (
            "(SELECT string_agg(int8send(id), '') FROM (SELECT id FROM recall_passage WHERE session = p.session AND "
            f"{_HEARD} AND (observation_id, id) {{0}} (p.observation_id, p.id) "
            f"ORDER BY observation_id {{1}}, id {{1}} LIMIT {reach}) side)"
        )
        sides = _ask(
            f"SELECT id, {side.format('<', 'DESC')}, {side.format('>', 'ASC')} FROM recall_passage p "
            f"WHERE id = ANY({_array(ids)}) AND session > 0"
        )
        rows = {pk: [pk] for pk in ids.tolist()}
        padded = partial(_padded, width=reach)
        rows |= {pk: [*padded(before)[::-1], pk, *padded(after)] for pk, before, after in sides}
        alone = [-1] * reach
        around = np.array([row if len(row := rows[pk]) > 1 else [*alone, pk, *alone] for pk in ids.tolist()], np.int64)
        around = around.reshape(len(ids), 2 * reach + 1)
        seen = np.isin(around, self._fetch(np.unique(around[around > 0])))
        seen[:, reach] = True
        return np.where(seen, around, -1)

    def facts(self, ids: np.ndarray) -> np.ndarray:
        column = dict(zip(COLUMNS, self._table[np.searchsorted(self._table[:, 0], ids)].T, strict=True))
        facts = np.zeros(len(ids), FACTS)
        for name in FACTS.names or ():
            facts[name] = column["observation_id" if name == "observation" else name]
        return facts

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        self._fetch(ids)
        nothing = np.zeros(self.dimensions, np.int8)  # It was erased a moment ago.
        rows = [self._vectors.get(pk, nothing) for pk in ids.tolist()]
        return np.array(rows, np.float32).reshape(len(ids), len(nothing))


def holding(observations: QuerySet[Observation], term: str) -> QuerySet[Observation]:
    matches = f"SELECT observation_id FROM recall_passage WHERE {_LEXEMES} @@ %s::tsquery"
    return observations.filter(pk__in=RawSQL(matches, [_quoted(term)]))


def warm() -> None:
    pass


def purge() -> None:
    """Free the dead rows now, and draw the planner's samples anew. Their bytes stay until they are overwritten."""
    if not connection.in_atomic_block:
        tables = ", ".join(model._meta.db_table for model in (Passage, Observation, Revision, Turn, Recalled))
        with connection.cursor() as cursor:
            cursor.execute(f"VACUUM (ANALYZE, INDEX_CLEANUP ON, TRUNCATE false) {tables}")


def reset() -> None:
    pass


def _matches(scope: Scope, terms: Sequence[str], where: str, marked: bool = True) -> list[np.ndarray]:
    """For each term, the rows that hold it. The marks let the index pass over what is out of scope."""
    marks = [f"_{scope.agent_id}p{code(pool)}" for pool in (SHARED, *scope.pools)] + [f"_s{scope.session_id}"]
    marks += [f"_{scope.agent_id}private"] * scope.all_private
    within = f" & ({' | '.join(map(_quoted, marks))})" * marked
    found = _ask(
        f"""SELECT (SELECT string_agg(packed, '') FROM recall_passage WHERE {_LEXEMES} @@ query AND ({where}) IS TRUE)
            FROM unnest(%s::text[]::tsquery[]) query""",
        [[_quoted(term) + within for term in terms]],
    )
    return [_table(packed) for [packed] in found]


def _load(ids: Iterable[int], size: int, where: str = "true") -> tuple[np.ndarray, np.ndarray]:
    """Rows of COLUMNS in order of id, and their vectors. IS TRUE keeps the planner to the first condition's index."""
    [[packed, vectors]] = _ask(
        "SELECT string_agg(packed, ''), "
        "string_agg(CASE WHEN model = %s AND length(vector) = %s THEN vector ELSE %s END, '') "
        f"FROM recall_passage WHERE id = ANY({_array(ids)}) AND ({where}) IS TRUE",
        [embedding.model_code(), size, bytes(size)],
    )
    table = _table(packed)
    order = np.argsort(table[:, 0])
    return table[order], np.frombuffer(vectors or b"", np.int8).reshape(len(table), size)[order]


def _denied(scope: Scope, among: str) -> np.ndarray:
    """The sessions of denied chats."""
    denied = f"c.denied <> (c.id = ANY({_array(scope.flipped)}))" if scope.flipped else "c.denied"
    return _numbers(
        "SELECT string_agg(int8send(s.id), '') FROM recall_session s JOIN policies_chat c ON c.id = s.chat_id "
        f"WHERE {among} AND {denied}"
    )


def _cursor() -> psycopg.Cursor[Any]:
    """Django's own cursors fetch text, which would double the size of every array."""
    connection.ensure_connection()
    return psycopg.Cursor(connection.connection)


def _ask(query: str, values: Sequence[object] | None = None) -> list[Any]:
    with connection.wrap_database_errors:
        return _cursor().execute(query, values, binary=True).fetchall()


def _numbers(query: str) -> np.ndarray:
    return np.frombuffer(_ask(query)[0][0] or b"", ">i8").astype(np.int64)


def _table(packed: bytes | None) -> np.ndarray:
    return np.frombuffer(packed or b"", ">i8").astype(np.int64).reshape(-1, len(COLUMNS))


def _padded(packed: bytes | None, width: int) -> list[int]:
    return [*np.frombuffer(packed or b"", ">i8").tolist(), *[-1] * width][:width]


def _array(numbers: Iterable[int]) -> str:
    return f"'{{{','.join(map(str, numbers.tolist() if isinstance(numbers, np.ndarray) else numbers))}}}'::bigint[]"


def _quoted(term: str) -> str:
    return "'" + term.replace("\\", "\\\\").replace("'", "''") + "'"


def _signs(vector: np.ndarray) -> str:
    return ((vector[:BITS] > 0) + np.uint8(ord("0"))).tobytes().decode().ljust(BITS, "0")
