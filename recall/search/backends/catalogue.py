"""One agent's passages as arrays in memory, and a scope's view of them. It holds numbers only, never words."""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from recall.models import Session
from recall.search import embedding
from recall.search.arrays import distinct, places_in
from recall.search.backends import FACTS, Postings, as_number
from recall.store.passages import Trait
from recall.store.schema import KINDS
from recall.store.scope import Scope

COLUMNS = (
    *("id", "observation_id", "session", "realm", "pool", "at", "speaker", "traits", "start", "stop", "length"),
    *("person", "label"),
)
EXACT = 1500  # Up to this many vectors are all compared. Beyond it, their signs pick the ones to compare.
BLOCK = 32_768  # Scanned at a time, to stay in the processor's cache.
PAGE = 1024  # Passages whose earliest and latest time are noted together.
_SHELF = np.dtype([(name, np.int64) for name in ("session_id", "realm", "pool", "private", "size", "denied")])
_MARKED = np.dtype([("place", np.int32), ("person", np.uint32), ("marks", np.int32)])
_NONE = np.empty(0, np.int64)


class Vectors:
    """Rows of bytes in blocks. They are most of a catalogue, so growing must never hold two copies of them."""

    def __init__(self, dimensions: int) -> None:
        self.blocks = [np.zeros((0, dimensions), np.int8)]

    def reserve(self, room: int) -> None:
        first = self.blocks[0]
        if len(first) < min(room, BLOCK):
            grown = np.zeros((min(room, BLOCK), first.shape[1]), np.int8)
            grown[: len(first)] = first
            self.blocks[0] = grown
        while len(self.blocks) * BLOCK < room:
            self.blocks.append(np.zeros((BLOCK, first.shape[1]), np.int8))

    def take(self, places: np.ndarray) -> np.ndarray:
        if len(self.blocks) == 1:
            return self.blocks[0].take(places, axis=0)
        rows = np.zeros((*places.shape, self.blocks[0].shape[1]), np.int8)
        for block, here in self._by_block(places):
            rows[here] = block[places[here] % BLOCK]
        return rows

    def put(self, places: np.ndarray, rows: np.ndarray) -> None:
        for block, here in self._by_block(places):
            block[places[here] % BLOCK] = rows[here]

    def _by_block(self, places: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        numbers = places // BLOCK
        return [(self.blocks[number], numbers == number) for number in distinct(numbers).tolist()]


class Catalogue:
    """Passages lie as they came and never move, so a search needs no lock. Those alike in scope share a shelf."""

    def __init__(self, dimensions: int, room: int = 0) -> None:
        self.count, self.dimensions = 0, dimensions
        self.ids, self.times, self.facts = np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, FACTS)
        self.alive, self.before, self.after = np.zeros(0, bool), np.zeros(0, np.int32), np.zeros(0, np.int32)
        self.vectors, self.lengths = Vectors(dimensions), np.zeros(0, np.float32)
        self.signs = np.zeros((-(-dimensions // 64), 0), np.uint64)
        self.page_times = np.zeros((2, 0), np.int64)
        self.shelves = np.zeros(0, _SHELF)
        self.members: list[np.ndarray] = []  # Each shelf's living passages, in the order of the conversation.
        self.holders: dict[int, tuple[int, np.ndarray]] = {}  # By a term's hash: an id, and its places up to that.
        self._marked = np.zeros(0, _MARKED)  # The passages that are pinned or labelled, as they became so.
        self._marked_by: dict[tuple[int | None, int], tuple[int, np.ndarray]] = {}  # By person and mask: see `marked`.
        self._shelf_numbers: dict[tuple[int, ...], int] = {}
        self._grow(room)

    def find(self, ids: np.ndarray) -> np.ndarray:
        """The places of those ids that are here, if the passages came in order of id."""
        known = self.ids[: self.count]
        places = known.searchsorted(ids)
        return places[known.take(places, mode="clip") == ids] if len(known) else _NONE

    def append(self, table: np.ndarray) -> None:
        """Add rows of COLUMNS."""
        column = dict(zip(COLUMNS, table.T, strict=True))
        new = slice(self.count, self.count + len(table))
        if new.stop > len(self.ids):
            self._grow(new.stop)
        private = column["traits"] & Trait.PRIVATE > 0
        keys = zip(
            *(part.tolist() for part in (column["session"], column["realm"], column["pool"], private)), strict=True
        )
        shelves = np.array([self._shelf(key) for key in keys], np.int32)
        column |= {"observation": column["observation_id"], "session": shelves}
        for name in FACTS.names or ():
            self.facts[name][new] = column[name]
        self.ids[new], self.times[new] = column["id"], column["at"]
        self.alive[new] = column["traits"] & Trait.MUTED == 0
        self.before[new] = self.after[new] = -1
        for shelf, places in self._by_shelf(new.start + np.flatnonzero(self.alive[new])):
            self._shelve(shelf, np.concatenate([self.members[shelf], places]), len(self.members[shelf]))
        times = self.times[new.start // PAGE * PAGE : new.stop]
        spans = [extreme.reduceat(times, np.arange(0, len(times), PAGE)) for extreme in (np.minimum, np.maximum)]
        self.page_times = np.hstack([self.page_times[:, : new.start // PAGE], spans])
        self.count = new.stop
        self._mark(np.arange(new.start, new.stop))

    def set_vectors(self, places: np.ndarray, vectors: np.ndarray) -> None:
        self.vectors.put(places, vectors)
        self.lengths[places] = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float32))
        self.signs[:, places] = _signs(vectors).T

    def set_labels(self, places: np.ndarray, labels: np.ndarray) -> None:
        changed = places[self.facts["label"][places] != labels]
        self.facts["label"][places] = labels
        self._mark(changed)

    def _mark(self, places: np.ndarray) -> None:
        marks = self.marks(places)
        if len(some := marks.nonzero()[0]):
            new = np.rec.fromarrays([places[some], self.facts["person"][places[some]], marks[some]], _MARKED)
            self._marked = np.concatenate([self._marked, new])

    def marks(self, places: np.ndarray) -> np.ndarray:
        return self.facts["label"][places] & KINDS | self.facts["traits"][places] & Trait.PINNED

    def marked(self, person: int | None, mask: int) -> np.ndarray:
        """The places, in order of time, of all that a person ever had marked so. Only what is new is looked through."""
        marked, (done, places) = self._marked, self._marked_by.get((person, mask), (0, _NONE))
        new = marked[done:]
        if len(new := new["place"][(new["marks"] & mask > 0) & (person is None or new["person"] == person)]):
            new = self.by_time(new)
            # Mostly they are the latest, so only the end of the list is sorted again.
            settled = bisect_left(places, self.times[new[0]], key=self.times.item)
            places = np.concatenate([places[:settled], self.by_time(np.concatenate([places[settled:], new]))])
        self._marked_by[person, mask] = len(marked), places
        return places

    def by_time(self, places: np.ndarray) -> np.ndarray:
        places = distinct(places)
        return places[self.times[places].argsort(kind="stable")]

    def drop(self, places: np.ndarray) -> None:
        self.alive[places] = False
        embedded = places[self.lengths[places] > 0]
        self.set_vectors(embedded, np.zeros((len(embedded), self.dimensions), np.int8))
        for number in distinct(places // BLOCK).tolist():  # Expiry and cutting again empty whole blocks.
            if (number + 1) * BLOCK <= self.count and not self.alive[number * BLOCK : (number + 1) * BLOCK].any():
                self.vectors.blocks[number] = np.zeros((BLOCK, self.dimensions), np.int8)
        for shelf, _ in self._by_shelf(places):
            self._shelve(shelf, self.members[shelf][self.alive[self.members[shelf]]], 0)

    def _by_shelf(self, places: np.ndarray) -> list[tuple[int, np.ndarray]]:
        shelves = self.facts["session"][places]
        if len(places) == 1:
            return [(int(shelves[0]), places.astype(np.int32))]
        order = np.argsort(shelves, kind="stable")
        numbers, starts = np.unique(shelves[order], return_index=True)
        return list(zip(numbers.tolist(), np.split(places[order].astype(np.int32), starts[1:]), strict=False))

    def _shelve(self, shelf: int, members: np.ndarray, settled: int) -> None:
        """Link a shelf's passages to their neighbours. The first `settled` of them are linked already."""
        tail = members[max(settled - 1, 0) :]
        if (np.diff(self.facts["observation"][tail]) < 0).any():  # An edited message goes back to its place.
            tail = members = members[np.argsort(self.facts["observation"][members], kind="stable")]
        if len(members) and self.shelves["session_id"][shelf]:
            self.after[tail[:-1]], self.before[tail[1:]] = tail[1:], tail[:-1]
            self.before[members[0]] = self.after[members[-1]] = -1
        self.members[shelf], self.shelves["size"][shelf] = members, len(members)

    def _shelf(self, key: tuple[int, ...]) -> int:
        if (number := self._shelf_numbers.get(key)) is None:
            number = self._shelf_numbers[key] = len(self.members)
            if number == len(self.shelves):
                self.shelves = np.concatenate([self.shelves, np.zeros(number + 16, _SHELF)])
            self.shelves[number] = (*key, 0, 0)
            self.members.append(np.empty(0, np.int32))
        return number

    def _grow(self, needed: int) -> None:
        room = needed + needed // 2 + 64  # Pages of zeros take no memory until they are written.
        for name in ("ids", "times", "facts", "alive", "before", "after", "lengths"):
            old = getattr(self, name)
            new = np.zeros(room, old.dtype)
            new[: self.count] = old[: self.count]
            setattr(self, name, new)
        signs = np.zeros((len(self.signs), room), np.uint64)
        signs[:, : self.count] = self.signs[:, : self.count]
        self.signs = signs
        self.vectors.reserve(room)


class Words(Protocol):
    """Where a view gets the words that its catalogue does not hold."""

    def postings(self, view: "View", terms: Sequence[str]) -> list[Postings]: ...

    def terms(self, view: "View", places: np.ndarray) -> list[str]: ...


class View:
    """A Reader over a catalogue. Make it while nothing writes to the catalogue; after that, anything may."""

    def __init__(self, catalogue: Catalogue, scope: Scope, words: Words) -> None:
        self.catalogue, self.scope, self.count, self._words = catalogue, scope, catalogue.count, words
        shelves = catalogue.shelves[: len(catalogue.members)]
        denied = shelves["denied"] > 0
        if scope.denied is not None:
            sessions = Session.objects.filter(chat__in=scope.denied).values_list("pk", flat=True)
            denied = np.isin(shelves["session_id"], list(sessions))
        sources, self._open = ~denied & (shelves["session_id"] > 0), np.zeros(len(shelves), bool)
        for partition in scope.partitions:
            within = sources if partition.from_chats else True
            for name, value in partition.values.items():
                within = within & (shelves[name] == as_number(value))
            self._open |= within
        self._without = np.array(sorted(scope.without), np.int64)
        self.size = int(shelves["size"] @ self._open)
        # A scope that is a small part of the agent is listed. A large one is scanned, and filtered afterwards.
        self.listed = self.size <= EXACT or self.size * 4 < self.count or scope.before_id is not None
        self._mask: np.ndarray | None = None
        if self.listed:
            self.size = len(self.places)
            self._mask = np.zeros(self.count + 1, bool)  # The last stands for every place beyond, and for -1.
            self._mask[self.places] = True

    @cached_property
    def places(self) -> np.ndarray:
        """Every passage in scope, in order."""
        members = map(self.catalogue.members.__getitem__, self._open.nonzero()[0].tolist())
        places = np.sort(np.concatenate([_NONE, *members], dtype=np.int32))
        return places[self._not_left_out(places)]

    def visible(self, places: np.ndarray) -> np.ndarray:
        return places[self._sees(places)]

    def _sees(self, places: np.ndarray) -> np.ndarray:
        if self._mask is not None:
            return self._mask[np.minimum(places, self.count)]
        seen = (places >= 0) & (places < self.count) & self.catalogue.alive[places]
        seen &= self._open.take(self.catalogue.facts["session"][places], mode="clip")
        return seen & self._not_left_out(places)

    def _not_left_out(self, places: np.ndarray) -> np.ndarray:
        observations = self.catalogue.facts["observation"][places]
        kept = observations < (2**62 if self.scope.before_id is None else self.scope.before_id)
        if len(self._without):  # They are the newest, so few passages have to be looked up among them.
            late = observations >= self._without[0]
            kept[late] &= places_in(self._without, observations[late]) < 0
        return kept

    def sample(self, count: int) -> np.ndarray:
        total = self.size if self.listed else self.count
        # Steps of the golden ratio spread evenly, and fall into step with no rhythm in the conversation.
        picks = np.arange(total) if total <= count else (np.arange(count) * 0.6180339887 % 1 * total).astype(np.int64)
        return self.places[picks] if self.listed else self.visible(picks)

    def postings(self, terms: Sequence[str]) -> list[Postings]:
        return self._words.postings(self, terms)

    def terms(self, ids: np.ndarray) -> list[str]:
        return self._words.terms(self, ids)

    def labelled(self, mask: int, people: Sequence[int] | None, count: int) -> np.ndarray:
        catalogue, mask = self.catalogue, mask | Trait.PINNED
        if self.listed and self.size <= 8 * EXACT:
            places = self.places[catalogue.marks(self.places) & mask > 0]
            found = places if people is None else places[np.isin(catalogue.facts["person"][places], people)]
        else:
            each = [None] if people is None else people
            found = np.concatenate([_NONE, *(self._last_marked(person, mask, count) for person in each)])
        return catalogue.by_time(found)[::-1][:count]

    def _last_marked(self, person: int | None, mask: int, count: int) -> np.ndarray:
        places, reach = self.catalogue.marked(person, mask), 2 * count
        while True:  # Further and further back, until enough of them are in scope.
            seen = self.visible(places[max(len(places) - reach, 0) :])
            seen = distinct(seen[self.catalogue.marks(seen) & mask > 0])
            if len(seen) >= count or reach >= len(places):
                return seen
            reach *= 8

    def nearest(self, vector: np.ndarray, count: int) -> np.ndarray:
        places = self.places if self.listed and self.size <= EXACT else self._alike_in_sign(vector, 7 * count)
        vectors, lengths = self.vectors(places), self.catalogue.lengths[places]
        embedded = np.flatnonzero(lengths)
        return places[embedded[np.argsort(-(vectors @ vector)[embedded] / lengths[embedded], kind="stable")[:count]]]

    def _alike_in_sign(self, vector: np.ndarray, count: int) -> np.ndarray:
        signs = self.catalogue.signs[:, self.places] if self.listed else self.catalogue.signs[:, : self.count]
        wanted, total = _signs(vector[None])[0], signs.shape[1]
        wanted_count = count * total // self.size
        # The first 192 signs rule out most, and only the rest are compared on all of them.
        rough, spare = np.zeros(total, np.uint8), np.empty(BLOCK, np.uint64)
        for start in range(0, total, BLOCK):
            block = rough[start : start + BLOCK]
            for row, word in zip(signs[:3], wanted[:3], strict=True):
                block += np.bitwise_count(np.bitwise_xor(row[start : start + BLOCK], word, out=spare[: len(block)]))
        # A sample gives the distance within which enough lie, at a fraction of the cost of sorting them all.
        step = max(total // 5000, 1)
        some = np.sort(rough[::step], kind="stable")
        picks = np.flatnonzero(rough <= some[min(max(6 * wanted_count, total // 60) // step, len(some) - 1)])
        distances = rough[picks].astype(np.uint16)
        for row, word in zip(signs[3:], wanted[3:], strict=True):
            distances += np.bitwise_count(row.take(picks) ^ word)
        picks = picks[np.argsort(distances, kind="stable")[: 2 * wanted_count]]
        return (self.places[picks] if self.listed else self.visible(picks))[:count]

    def between(self, start: int, stop: int, count: int) -> np.ndarray:
        catalogue = self.catalogue
        if self.listed:
            return self._latest(self.places, start, stop, count)
        # Most pages of the catalogue span a short time, so the one with the latest passages is read first, and so on.
        earliest, latest = catalogue.page_times[:, : -(-self.count // PAGE)]
        pages = np.flatnonzero((latest >= start) & (earliest < stop))
        pages, found, step = pages[np.argsort(-latest[pages], kind="stable")], _NONE, 1
        while len(pages) and (len(found) < count or latest[pages[0]] >= catalogue.times[found[0]]):
            places = (pages[:step, None] * PAGE + np.arange(PAGE)).ravel()
            since = catalogue.times[found[0]] if len(found) == count else start
            places = self.visible(self._dated(places[places < self.count], since, stop))
            found, pages, step = (
                self._latest(np.concatenate([found, places]), start, stop, count),
                pages[step:],
                step * 2,
            )
        return found

    def _dated(self, places: np.ndarray, start: int, stop: int) -> np.ndarray:
        times = self.catalogue.times[places]
        return places[(times >= start) & (times < stop)]

    def _latest(self, places: np.ndarray, start: int, stop: int, count: int) -> np.ndarray:
        if len(places := self._dated(places, start, stop)) > count:
            places = self._dated(places, np.partition(self.catalogue.times[places], -count)[-count], stop)
        return self.catalogue.by_time(places)[-count:]

    def neighbours(self, ids: np.ndarray, reach: int) -> np.ndarray:
        around = np.empty((2 * reach + 1, len(ids)), np.int64)
        around[reach] = ids
        for links, step in ((self.catalogue.before, -1), (self.catalogue.after, 1)):
            for row in range(reach + step, reach + step * (reach + 1), step):
                around[row] = np.where(around[row - step] < 0, -1, links[around[row - step]])
        return np.where(self._sees(around), around, -1).T

    def facts(self, ids: np.ndarray) -> np.ndarray:
        return self.catalogue.facts.take(ids)

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        return self.catalogue.vectors.take(ids).astype(np.float32)


def _signs(vectors: np.ndarray) -> np.ndarray:
    bits = np.zeros((len(vectors), -(-vectors.shape[1] // 64) * 64), bool)
    bits[:, : vectors.shape[1]] = embedding.signs(vectors)
    return np.packbits(bits, axis=1).view(np.uint64)
