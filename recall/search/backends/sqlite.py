"""Search on SQLite: FTS5 finds keywords, and a catalogue in memory finds everything else.

Each process keeps its catalogues up to date by the log of changes that `recall.store.schema.sqlite` keeps.
"""

from collections import Counter

import numpy as np
from django.db import connection

from policies.prepared import fetch
from recall.search import embedding
from recall.search.backends.catalogue import COLUMNS, Catalogue, Vectors, View
from recall.search.backends.mirror import NEWEST, Mirror
from recall.store.scope import Scope

LOG_ROWS = 2000  # How much of the log is kept. A catalogue that falls further behind is read afresh.
READ = 10_000  # Passages at a time.
LARGE = 20_000  # An agent with this many passages is read when the server starts.
HELD = 1_500_000  # Of an agent's passages when they are read, the newest so many have their vectors in memory.


class _NewestVectors(Vectors):
    """Those of the oldest passages stay in the database. A search needs few of them, since signs pick the nearest."""

    def __init__(self, catalogue: Catalogue, unheld: int) -> None:
        self.blocks, self._ids = catalogue.vectors.blocks, catalogue.ids[:unheld]

    def put(self, places: np.ndarray, rows: np.ndarray) -> None:
        held = places >= len(self._ids)
        super().put(places[held], rows[held])

    def take(self, places: np.ndarray) -> np.ndarray:
        rows, old = super().take(places), np.flatnonzero(places < len(self._ids))
        each = (
            "SELECT key, vector FROM json_each(%s) CROSS JOIN recall_passage p ON p.id = value "
            "WHERE model = %s AND length(vector) = %s"
        )
        if found := fetch(each, [str(self._ids[places[old]].tolist()), embedding.model_code(), rows.shape[1]]):
            numbers, blobs = zip(*found, strict=True)
            rows[old[list(numbers)]] = np.frombuffer(b"".join(blobs), np.int8).reshape(len(found), -1)
        return rows


class _Mirror(Mirror):
    model = (0, 0)
    seen: tuple[int, ...] = ()  # The last row of the log that has been applied.

    def update(self) -> None:
        model = (embedding.model_code(), embedding.dimensions())
        log = "SELECT id, first, last, nonce FROM recall_passage_log WHERE agent = %s"
        changes = fetch(f"{log} AND id >= %s ORDER BY id", [self.agent, self.seen[0]]) if self.seen else []
        current = model == self.model and changes and changes[0] == self.seen
        self.seen = ()  # If anything below fails, the next search starts afresh.
        if current:
            for first, last in _merged([change[1:3] for change in changes[1:]]):
                self._read(first, last)
            self.seen = changes[-1]
        else:
            newest = fetch(f"{log} ORDER BY id DESC LIMIT 1", [self.agent])
            [[count]] = fetch("SELECT count(*) FROM recall_passage WHERE agent = %s", [self.agent])
            self.start(Catalogue(model[1], count))
            if count > HELD:
                self.catalogue.vectors = _NewestVectors(self.catalogue, count - HELD)
            self.model = model
            self._read(0, 2**62)
            self.seen = newest[0] if newest else ()
        self.mark_denied()

    def _read(self, first: int, last: int) -> None:
        catalogue = self.catalogue
        start, stop = np.searchsorted(catalogue.ids[: catalogue.count], [first, last + 1])
        gone = np.ones(stop - start, bool)
        page = (
            f"SELECT {', '.join(COLUMNS)}, iif(model = %s AND length(vector) = %s, vector, NULL) FROM recall_passage "
            f"WHERE agent = %s AND id BETWEEN %s AND %s ORDER BY id LIMIT {READ}"
        )
        while first <= last and (rows := fetch(page, [*self.model, self.agent, first, last])):
            first = rows[-1][0] + 1
            *numbers, blobs = zip(*rows, strict=True)
            table = np.array(numbers, np.int64).T
            known = catalogue.find(table[:, 0])  # They come first, since ids only rise.
            gone[known - start] = False
            catalogue.set_labels(known, table[: len(known), COLUMNS.index("label")])
            if (new := table[:, 0] > (catalogue.ids[catalogue.count - 1] if catalogue.count else 0)).any():
                catalogue.append(table[new])
            if embedded := [number for number, blob in enumerate(blobs) if blob]:
                vectors = np.frombuffer(b"".join(filter(None, blobs)), np.int8).reshape(len(embedded), -1)
                catalogue.set_vectors(catalogue.find(table[embedded, 0]), vectors)
        if gone.any():
            catalogue.drop(start + np.flatnonzero(gone))

    def holders(self, view: View, term: str) -> np.ndarray:
        """A long list is kept, and only its new end read."""
        catalogue, newest = view.catalogue, int(view.catalogue.ids[view.count - 1])
        after, known = catalogue.holders.get(hash(term), (0, np.empty(0, np.int32)))
        if after >= newest:
            return known[: known.searchsorted(np.int32(view.count))]
        matches = "SELECT group_concat(rowid) FROM recall_passage_fts(%s) WHERE rowid > %s AND rowid <= %s"
        [[ids]] = fetch(matches, [f'"{self.agent}_{term}"', after, newest])
        if ids:
            known = np.concatenate([known, catalogue.find(np.fromstring(ids, np.int64, sep=",")).astype(np.int32)])
        if len(known) > NEWEST // 8:
            catalogue.holders[hash(term)] = newest, known
        return known

    def terms(self, view: View, places: np.ndarray) -> list[str]:
        each = "SELECT coalesce(terms, '') FROM json_each(%s) LEFT JOIN recall_passage p ON p.id = value ORDER BY key"
        return [terms for [terms] in fetch(each, [str(view.catalogue.ids[places].tolist())])]


_mirrors: dict[int, _Mirror] = {}
_trimmed = 0  # The end of the log when it was last trimmed.


def read(scope: Scope) -> View:
    agent = scope.agent_id or 0
    mirror = _mirrors.get(agent) or _mirrors.setdefault(agent, _Mirror(agent))
    with mirror.lock:
        mirror.update()
        return View(mirror.catalogue, scope, mirror)


def warm() -> None:
    large = "SELECT agent FROM recall_passage GROUP BY agent HAVING count(*) >= %s"
    for [agent] in fetch(large, [LARGE]):
        view = read(Scope(agent, all_private=True))
        if view.size >= LARGE:  # The commonest terms have the longest lists to read.
            for term, _ in Counter(" ".join(view.terms(view.sample(5000))).split()).most_common(2000):
                _mirrors[agent].holders(view, term)


def keep_up() -> None:
    """Read the log whenever it has grown, and then trim it."""
    global _trimmed
    [[last]] = fetch("SELECT coalesce(max(id), 0) FROM recall_passage_log", [])
    if abs(last - _trimmed) > LOG_ROWS // 2:
        refresh()
        # Each agent's last old row stays, so that a quiet agent's catalogue still finds its place.
        kept = "SELECT max(id) FROM recall_passage_log WHERE id < %s GROUP BY agent"
        with connection.cursor() as cursor:
            cursor.execute(
                f"DELETE FROM recall_passage_log WHERE id < %s AND id NOT IN ({kept})", [last - LOG_ROWS] * 2
            )
        _trimmed = last


def adopt() -> None:
    pass


def refresh() -> None:
    for agent in list(_mirrors):
        read(Scope(agent))


def reset() -> None:
    global _trimmed
    _mirrors.clear()
    _trimmed = 0


def _merged(ranges: list[tuple[int, int]]) -> list[list[int]]:
    merged: list[list[int]] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 8:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, last])
    return merged
