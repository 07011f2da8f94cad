"""An agent's passages on PostgreSQL, kept in this process's memory by a log that triggers write.

Transactions commit in any order, so the place in the log is a snapshot, and passages lie as they arrived.
"""

import time
from collections.abc import Sequence
from datetime import timedelta

import numpy as np

from recall.search import embedding
from recall.search.arrays import places_in
from recall.search.backends.catalogue import COLUMNS, Catalogue, View
from recall.search.backends.mirror import Mirror
from recall.search.backends.postgres_queries import array, ask, ask_numbers, load
from recall.store.passages import Trait

READ = 5000  # Passages at a time. With more changes than this waiting, a search does not stop to read them.
UNSORTED = 20_000  # How many words may wait before they are sorted in with the rest.
PLACES = 2**24 - 1
TRUSTED = timedelta(hours=6)  # How long a mirror may lie unused. The log is kept for twice as long.
# Either changes with a restore or a failover, after which neither ids nor snapshots can be trusted.
_ORIGIN = "pg_postmaster_start_time()::text || pg_relation_filenode('recall_passage')"


class PostgresMirror(Mirror):
    def __init__(self, agent: int) -> None:
        """Reads all of the agent's passages."""
        super().__init__(agent)
        self.model = (embedding.model_code(), embedding.dimensions())
        [[self.snapshot, self.origin, self.read_at]] = ask(f"SELECT pg_current_snapshot()::text, {_ORIGIN}, now()")
        ids = ask_numbers(f"SELECT string_agg(int8send(id), '' ORDER BY id) FROM recall_passage WHERE agent = {agent}")
        self.start(Catalogue(self.model[1], len(ids)))
        # Each word is its term's hash and its passage's place in one number. The second array is not yet sorted.
        self.words = (np.empty(0, np.int64), np.empty(0, np.int64))
        self.has_dead_words, self.searched_at = False, time.monotonic()
        self._add_words([self._read(ids[start : start + READ]) for start in range(0, len(ids), READ)])

    def update(self) -> bool:
        """Take in what has been committed since, or say that this mirror has to be read afresh."""
        unseen = "xid >= pg_snapshot_xmin(seen) AND NOT pg_visible_in_snapshot(xid, seen)"
        [[snapshot, origin, now, logged]] = ask(
            f"""SELECT pg_current_snapshot()::text, {_ORIGIN}, now(), (
                    SELECT string_agg(ids, '') FROM recall_passage_log WHERE agent = {self.agent} AND {unseen}
                ) FROM CAST(%s::text AS pg_snapshot) seen""",
            [self.snapshot],
        )
        changed = np.unique(np.frombuffer(logged or b"", ">i8")).astype(np.int64)
        if (origin, embedding.model_code(), embedding.dimensions()) != (self.origin, *self.model):
            return False
        if now - self.read_at > TRUSTED or len(changed) > READ:
            return False
        if len(changed):
            self._add_words([self._read(changed)])
        self.snapshot, self.read_at = snapshot, now
        self.mark_denied()
        return True

    def _read(self, ids: np.ndarray) -> np.ndarray:
        """Bring these passages up to date, and give the words of the new ones."""
        catalogue = self.catalogue
        table, vectors, terms = load(ids, catalogue.dimensions)
        here = np.flatnonzero((catalogue.ids[: catalogue.count] >= ids[0]) & catalogue.alive[: catalogue.count])
        here = here[np.isin(catalogue.ids[here], ids)]
        heard = np.flatnonzero(table[:, COLUMNS.index("traits")] & Trait.MUTED == 0)
        rows = places_in(table[heard, 0], catalogue.ids[here])
        if len(gone := here[rows < 0]):
            catalogue.drop(gone)
            self.has_dead_words = True
        kept, known = here[rows >= 0], heard[rows[rows >= 0]]
        catalogue.set_labels(kept, table[known, COLUMNS.index("label")])
        new, first = np.setdiff1d(heard, known), catalogue.count
        if len(new):
            catalogue.append(table[new])
        catalogue.set_vectors(np.r_[kept, first : catalogue.count], vectors[np.r_[known, new]])
        words = [_key(term) | place for place, row in enumerate(new.tolist(), first) for term in terms[row].split()]
        return np.array(words, np.int64)

    def _add_words(self, new: Sequence[np.ndarray]) -> None:
        settled, recent = self.words[0], np.concatenate([self.words[1], *new])
        if len(recent) > UNSORTED:
            recent.sort()
            settled, recent = np.insert(settled, settled.searchsorted(recent), recent), recent[:0].copy()
        self.words = settled, recent

    def drop_dead_words(self) -> None:
        if self.has_dead_words:
            settled, recent = (each[self.catalogue.alive[each & PLACES]] for each in self.words)
            self.words, self.has_dead_words = (settled, recent), False

    def holders(self, view: View, term: str) -> np.ndarray:
        (settled, recent), first = self.words, _key(term)
        start, stop = settled.searchsorted([first, first + view.count])
        found = np.concatenate([settled[start:stop], recent[(recent >= first) & (recent < first + view.count)]])
        return (found & PLACES).astype(np.int32)

    def terms(self, view: View, places: np.ndarray) -> list[str]:
        ids = view.catalogue.ids[places]
        found = dict(ask(f"SELECT id, terms FROM recall_passage WHERE id = ANY({array(ids)})"))
        return [found.get(pk, "") for pk in ids.tolist()]


def _key(term: str) -> int:
    return hash(term) & ~PLACES
