"""Search on PostgreSQL: a GIN index finds keywords, and pgvector finds the vectors that are alike in sign.

Nothing is kept between searches, so every process gives the same answer and sees an erasure at once.
"""

from collections.abc import Sequence

import numpy as np

from policies.batches import batches
from recall.models import Passage
from recall.search import embedding
from recall.search.backends import Postings, Reader
from recall.search.backends.catalogue import Catalogue, View
from recall.search.backends.postgres_large import Large
from recall.search.backends.postgres_queries import array, ask_numbers, denied_sessions, load, range_of
from recall.store.schema import LATER, Embedded, schema
from recall.store.schema.postgres import HEARD, SPREAD
from recall.store.scope import Scope

SMALL = 1200  # A scope of up to this many passages is read whole, in one query.


def read(scope: Scope) -> Reader:
    lowest = " UNION ALL ".join(
        f"(SELECT id FROM recall_passage WHERE {range_of(scope, part)} AND {HEARD} ORDER BY {SPREAD} LIMIT {SMALL + 1})"
        for part in scope.partitions
    )
    ids = np.unique(ask_numbers(f"SELECT string_agg(int8send(id), '') FROM ({lowest}) lowest"))
    if len(ids) > SMALL:
        return Large(scope, ids, SMALL)
    table, vectors, terms = load(ids, embedding.dimensions())
    catalogue = Catalogue(vectors.shape[1])
    catalogue.append(table)
    catalogue.set_vectors(np.arange(len(table)), vectors)
    sessions = catalogue.shelves["session_id"]
    catalogue.shelves["denied"] = np.isin(sessions, denied_sessions(f"s.id = ANY({array(sessions)})"))
    return View(catalogue, scope, _Words(terms))


class _Words:
    """Reading so few passages is quicker than the index, whose lists span the whole store."""

    def __init__(self, spaced: list[str]) -> None:
        self.spaced = spaced

    def postings(self, view: View, terms: Sequence[str]) -> list[Postings]:
        wanted = map(" {} ".format, terms)
        holders = ([place for place, held in enumerate(self.spaced) if term in held] for term in wanted)
        found = [view.visible(np.array(places, np.int64)) for places in holders]
        return [Postings(places, float(len(places))) for places in found]

    def terms(self, view: View, places: np.ndarray) -> list[str]:
        return [self.spaced[place].strip() for place in places.tolist()]


def keep_up() -> None:
    pass


def adopt() -> None:
    """SQLite stores no signs, and they depend on the model. Without it, the passages wait to be embedded again."""
    if (embedded := Passage.objects.filter(model=embedding.model_code())).exists():
        embedding.load()
    usable = embedding.model_code() if embedding.status() == "ready" else 0
    Passage.objects.filter(model__gt=0).exclude(model=usable).update(model=LATER)
    for batch in batches(embedded.values_list("pk", "vector", "label").iterator(2000), 2000):
        ids, blobs, labels = zip(*batch, strict=True)
        vectors = np.frombuffer(b"".join(blobs), np.int8).reshape(len(ids), -1)
        schema().save(Embedded(list(ids), usable, vectors, embedding.signs(vectors), np.array(labels)))


def refresh() -> None:
    pass


def warm() -> None:
    pass


def reset() -> None:
    pass
