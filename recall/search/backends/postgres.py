"""Search on PostgreSQL: a GIN index finds keywords, and pgvector finds the vectors that are alike in sign.

That takes many queries. So an agent with a large scope is also mirrored in memory, as far as there is room.
"""

import logging
import math
import threading
import time
from collections.abc import Sequence

import numpy as np
from django.db import Error, connection

from policies.batches import batches
from recall.models import Passage
from recall.search import embedding
from recall.search.backends import Postings, Reader
from recall.search.backends.catalogue import Catalogue, View
from recall.search.backends.postgres_large import Large
from recall.search.backends.postgres_mirror import TRUSTED, PostgresMirror
from recall.search.backends.postgres_queries import array, ask_numbers, denied_sessions, load, range_of
from recall.store.schema import LATER, Embedded, schema
from recall.store.schema.postgres import HEARD, SPREAD
from recall.store.scope import Scope

SMALL = 1200  # A scope of up to this many passages is read whole, in one query.
ROOM = 1_000_000  # How many passages a process mirrors, over all agents.
RETRY, TRIM = 60, 600  # Seconds between attempts to mirror an agent, and between trimmings of the log.

log = logging.getLogger(__name__)
_mirrors: dict[int, PostgresMirror] = {}
_tried: dict[int, float] = {}
_reading = threading.Lock()
_trimmed = -math.inf


def read(scope: Scope) -> Reader:
    # A transaction may see what it will roll back, which must not stay in a mirror.
    if not connection.in_atomic_block and (mirror := _mirrors.get(scope.agent_id or 0)):
        with mirror.lock:
            if _update(mirror):
                mirror.searched_at = time.monotonic()
                return View(mirror.catalogue, scope, mirror)
    lowest = " UNION ALL ".join(
        f"(SELECT id FROM recall_passage WHERE {range_of(scope, part)} AND {HEARD} ORDER BY {SPREAD} LIMIT {SMALL + 1})"
        for part in scope.partitions
    )
    ids = np.unique(ask_numbers(f"SELECT string_agg(int8send(id), '') FROM ({lowest}) lowest"))
    if len(ids) > SMALL:
        if not connection.in_atomic_block:
            _mirror_soon(scope.agent_id or 0)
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


def _update(mirror: PostgresMirror) -> bool:
    """With its lock held. A mirror that cannot be brought up to date is given up."""
    if _mirrors.get(mirror.agent) is not mirror:
        return False
    current = False
    try:
        current = mirror.catalogue.count <= 2 * ROOM and mirror.update()
    finally:
        if not current:
            _mirrors.pop(mirror.agent, None)
    return current


def _mirror_soon(agent: int) -> None:
    if embedding.status() != "loading" and time.monotonic() - _tried.get(agent, -math.inf) > RETRY:
        _tried[agent] = time.monotonic()
        threading.Thread(target=_mirror, args=[agent], name="mirror", daemon=True).start()


def _mirror(agent: int) -> None:
    try:
        with _reading:
            refresh()  # Those that lie unused make room.
            room = max(ROOM - sum(each.catalogue.count for each in list(_mirrors.values())), 0)
            if agent not in _mirrors and not Passage.objects.filter(agent=agent)[room:].exists():
                _mirrors[agent] = PostgresMirror(agent)
    except Error as error:
        log.warning("An agent's passages could not be read into memory, so its searches are slower (%s)", error)
    finally:
        connection.close()


def keep_up() -> None:
    global _trimmed
    if time.monotonic() - _trimmed > TRIM:
        _trimmed = time.monotonic()
        with connection.cursor() as cursor:
            cursor.execute(
                "DELETE FROM recall_passage_log WHERE at < now() - make_interval(secs => %s)",
                [2 * TRUSTED.total_seconds()],
            )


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
    for mirror in [] if connection.in_atomic_block else list(_mirrors.values()):
        with mirror.lock:
            if time.monotonic() - mirror.searched_at > TRUSTED.total_seconds():
                _mirrors.pop(mirror.agent, None)
            elif _update(mirror):
                mirror.drop_dead_words()


def warm() -> None:
    pass


def reset() -> None:
    with _reading:
        _mirrors.clear()
        _tried.clear()
