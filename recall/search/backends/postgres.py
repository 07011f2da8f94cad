"""Search on PostgreSQL: a GIN index finds keywords, and pgvector finds the vectors that are alike in sign.

Nothing is kept between searches, so every process gives the same answer and sees an erasure at once.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from django.db import connection
from django.db.models import QuerySet
from django.db.models.expressions import RawSQL

from recall.models import SHARED, Observation, Passage, Recalled, Revision, Turn
from recall.search import embedding
from recall.search.backends import Postings, Reader
from recall.search.backends.catalogue import COLUMNS, Catalogue, View
from recall.search.backends.postgres_large import Large
from recall.search.backends.postgres_queries import (
    BITS,
    HEARD,
    LEXEMES,
    PRIVATE,
    STEP,
    TURN,
    array,
    ask,
    ask_numbers,
    binary_cursor,
    denied_sessions,
    load,
    quoted,
    signs_of,
)
from recall.store.passages import Row, code
from recall.store.scope import Scope

SMALL = 1200  # A scope of up to this many passages is read whole, in one query.

_SPREAD = f"(mod(mod(id, {TURN}) * {STEP}, {TURN}))"
_SCHEMA = [
    "CREATE EXTENSION IF NOT EXISTS vector",
    # The terms, which are stemmed already, and the marks of scope. Its cost keeps the planner on the index.
    f"""CREATE FUNCTION recall_lexemes(terms text, agent bigint, session bigint, pool bigint, traits integer)
        RETURNS tsvector LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 500 AS $$ BEGIN
        RETURN array_to_tsvector(string_to_array(terms, ' ') || ARRAY['_s' || session, '_' || agent || 'p' || pool]
            || CASE WHEN {PRIVATE} THEN ARRAY['_' || agent || 'private'] END);
        END $$""",
    # A row's numbers, packed so that thousands of rows load as one array.
    f"""ALTER TABLE recall_passage ADD signs bit({BITS}), ADD packed bytea
        GENERATED ALWAYS AS ({" || ".join(f"int8send({name})" for name in COLUMNS)}) STORED""",
    f"CREATE INDEX recall_passage_words ON recall_passage USING gin ({LEXEMES}) WITH (gin_pending_list_limit = 64)",
    """CREATE INDEX recall_passage_signs ON recall_passage USING hnsw (signs bit_hamming_ops)
       WITH (m = 8, ef_construction = 32)""",
    f"CREATE INDEX recall_passage_pool ON recall_passage (agent, realm, pool, {_SPREAD}) INCLUDE (id) WHERE {HEARD}",
    f"CREATE INDEX recall_passage_session ON recall_passage (session, {_SPREAD}) INCLUDE (id) WHERE {HEARD}",
    f"""CREATE INDEX recall_passage_private ON recall_passage (agent, realm, {_SPREAD}) INCLUDE (id)
        WHERE {HEARD} AND {PRIVATE}""",
    f"CREATE INDEX recall_passage_order ON recall_passage (session, observation_id, id) WHERE {HEARD}",
    "CREATE INDEX recall_passage_time ON recall_passage (agent, at)",
]


def install(cursor: Any) -> None:
    for statement in _SCHEMA:
        cursor.execute(statement)


def insert(rows: list[Row]) -> None:
    statement = f"COPY recall_passage ({', '.join(Row._fields)}) FROM STDIN"
    with connection.wrap_database_errors, binary_cursor().copy(statement) as copy:
        for row in rows:
            copy.write_row(row)


def save_vectors(ids: list[int], vectors: np.ndarray, model: int) -> None:
    quantised = embedding.quantise(vectors)
    # Rows that an erasure or another embedder holds are left for later, so that this never deadlocks with them.
    ask(
        f"""UPDATE recall_passage p SET model = %s, vector = new.vector, signs = new.signs::bit({BITS})
            FROM (SELECT given.* FROM unnest(%s::bigint[], %s::bytea[], %s::text[]) given (id, vector, signs)
                  JOIN recall_passage old USING (id) FOR NO KEY UPDATE OF old SKIP LOCKED) new
            WHERE p.id = new.id RETURNING p.id""",
        [model, ids, [vector.tobytes() for vector in quantised], [signs_of(vector) for vector in quantised]],
    )


def read(scope: Scope) -> Reader:
    # Each part of the scope is a range of one index.
    agent = f"agent = {scope.agent_id or 0}"
    near = f"{agent} AND realm = {code(scope.realm)}"
    parts = [f"{agent} AND realm = 0 AND pool = {code(SHARED)}"]
    parts += [f"{near} AND pool = {code(pool)}" for pool in scope.pools]
    parts += [f"{near} AND {PRIVATE}"] * scope.all_private
    parts += [f"session = {scope.session_id}"] * (scope.session_id is not None)
    lowest = " UNION ALL ".join(
        f"(SELECT id FROM recall_passage WHERE {part} AND {HEARD} ORDER BY {_SPREAD} LIMIT {SMALL + 1})"
        for part in parts
    )
    ids = np.unique(ask_numbers(f"SELECT string_agg(int8send(id), '') FROM ({lowest}) lowest"))
    if len(ids) > SMALL:
        return Large(scope, parts, ids, SMALL)
    table, vectors, terms = load(ids, embedding.dimensions())
    catalogue = Catalogue(vectors.shape[1])
    catalogue.append(table)
    catalogue.set_vectors(np.arange(len(table)), vectors)
    sessions = catalogue.shelves["session"]
    catalogue.shelves["denied"] = np.isin(sessions, denied_sessions(f"s.id = ANY({array(sessions)})"))
    return View(catalogue, scope, partial(_postings_among, terms))


def _postings_among(passages: list[str], view: View, terms: Sequence[str]) -> list[Postings]:
    """Reading so few passages is quicker than the index, whose lists span the whole store."""
    holders = ([place for place, held in enumerate(passages) if spaced in held] for spaced in map(" {} ".format, terms))
    found = [view.visible(np.array(places, np.int64)) for places in holders]
    return [Postings(places, float(len(places))) for places in found]


def holding(observations: QuerySet[Observation], term: str) -> QuerySet[Observation]:
    matches = f"SELECT observation_id FROM recall_passage WHERE {LEXEMES} @@ %s::tsquery"
    return observations.filter(pk__in=RawSQL(matches, [quoted(term)]))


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
