"""On PostgreSQL, indexes on expressions serve search. A query must spell each expression as its migration does."""

from collections.abc import Collection, Sequence

import numpy as np
from django.db import connection
from django.db.models import F, Q
from django.db.models.expressions import RawSQL

from recall.models import Passage
from recall.store.passages import Trait
from recall.store.schema import KINDS, Embedded

UNEMBEDDED = None
BITS = 512  # Signs are cut or padded to this, so that one index serves any model.
# Steps of the golden ratio. A scope's passages with the lowest values are an even sample, and tell its size.
STEP, TURN = 1_327_217_885, 2**31
SPREAD = f"(mod(mod(id, {TURN}) * {STEP}, {TURN}))"
LEXEMES = "recall_lexemes(terms, agent, session, pool, traits)"  # The terms, and marks of the partitions.
HEARD = f"traits & {Trait.MUTED} = 0"
PRIVATE = f"traits & {Trait.PRIVATE} > 0"
MARKS = f"((label & {KINDS}) | (traits & {Trait.PINNED}))"
PACKED = "packed || int8send(person) || int8send(label)"  # A row's numbers, so that thousands load as one array.


def set_muted(observation_ids: Sequence[int], muted: bool) -> None:
    traits = F("traits").bitand(~Trait.MUTED).bitor(Trait.MUTED * muted)
    Passage.objects.filter(observation__in=observation_ids).update(traits=traits)


def save(embedded: Embedded) -> None:
    ids, model, vectors, signs, labels = embedded
    # Rows that an erasure or another embedder holds are left for later, so that this never deadlocks with them.
    with connection.cursor() as cursor:
        cursor.execute(
            f"""UPDATE recall_passage p
                SET model = %s, vector = new.vector, signs = new.signs::bit({BITS}), label = new.label
                FROM (SELECT given.*
                      FROM unnest(%s::bigint[], %s::bytea[], %s::text[], %s::int[]) given (id, vector, signs, label)
                      JOIN recall_passage old USING (id) FOR NO KEY UPDATE OF old SKIP LOCKED) new
                WHERE p.id = new.id""",
            [model, ids, list(map(bytes, vectors)), list(map(bit_string, signs)), labels.tolist()],
        )


def holding(terms: Collection[str]) -> dict[str, Q]:
    matches = f"SELECT observation_id FROM recall_passage WHERE {LEXEMES} @@ %s::tsquery"
    return {term: Q(pk__in=RawSQL(matches, [quoted(term)])) for term in terms}


def quoted(term: str) -> str:
    """A term as a tsquery."""
    return "'" + term.replace("\\", "\\\\").replace("'", "''") + "'"


def bit_string(signs: np.ndarray) -> str:
    return (signs[:BITS] + np.uint8(ord("0"))).tobytes().decode().ljust(BITS, "0")
