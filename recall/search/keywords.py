"""The signals that come from a question's words."""

import numpy as np

from recall.search.arrays import REACH, Features, beside, distinct, places_in, varied
from recall.search.backends import Reader
from recall.search.query import Query
from recall.store.passages import Trait
from recall.text import lexicon, words

_COMMON = frozenset(words.keywords(sorted(lexicon.COMMON)))


class Keywords:
    """The fan-out: each keyword is looked up by itself, and the lists are merged here."""

    def __init__(self, reader: Reader, query: Query, usual_length: float) -> None:
        count = len(query.keywords)
        found = reader.postings([*query.keywords, *query.date_terms])
        self.lists, self.dates = [ids for ids, _ in found[:count]], [ids for ids, _ in found[count:]]
        term = np.repeat(np.arange(count), [len(ids) for ids in self.lists])
        every = np.concatenate([np.empty(0, np.int64), *self.lists])
        self.ids = distinct(every)
        owner = self.ids.searchsorted(every)
        self.holds = np.zeros((len(self.ids) + 1, count), np.float32)  # The last row is for those that hold none.
        self.holds[owner, term] = 1
        facts = reader.facts(self.ids)

        # An earlier asking of this very question holds every keyword, and is no sign that the store knows anything.
        asks = Trait.HAS_QUESTION if query.traits & Trait.HAS_QUESTION else Trait.ONLY_ASKS
        echo = (np.bincount(owner, minlength=len(facts)) == count) & (facts["length"] <= len(query.terms))
        echo &= (facts["length"] == len(query.terms)) | (facts["length"] <= count)
        echo &= (facts["traits"] & asks > 0) & (facts["traits"] & (Trait.REPLY | Trait.NOTE) == 0)
        self.echoes = self.ids[echo]
        telling = ~echo & (facts["traits"] & Trait.DOES_NOT_KNOW == 0)
        totals = np.array([total for _, total in found[:count]]) - self.holds[:-1][~telling].sum(axis=0)
        totals = np.maximum(totals, 0)

        # As if the store also held a few hundred ordinary messages, so that rarity means something in a small one.
        floor = np.array([12 if term in _COMMON else 0.7 for term in query.keywords])
        self.rarity = np.log((reader.size + 300) / (totals + floor + reader.size / 2000))
        self.rarity = np.maximum(self.rarity, 0.1).astype(np.float32)
        self.particular = np.array([term in query.particular for term in query.keywords], np.float32)
        self.share = self.rarity / max(self.rarity.sum(), 1e-9)
        self.seen_share = self.rarity * (totals > 0) / max(self.rarity @ (totals > 0), 1e-9)
        self.usual_length = (usual_length * reader.size + 150) / (reader.size + 10)
        self.context = {"keywords": np.log1p(count) / 2, "unseen": float(self.share @ (totals == 0))}

        self.bm25 = self._bm25(self.holds[:-1], facts) * np.where(telling, 1, 0.05)
        self.sessions = distinct(facts["session"])
        session = self.sessions.searchsorted(facts["session"])
        cells = (len(self.sessions) + 1, count)
        self.counts = np.bincount(session[owner] * count + term, telling[owner], cells[0] * count).reshape(cells)
        self.session_scores = self.counts / (self.counts + 1.2) @ self.rarity
        self.promise = self.bm25 + 0.5 * self.session_scores[session]
        if query.wording["names a speaker"]:
            self.promise *= np.where(query.names_speaker_of(facts), 1.3, 1)
        self.shape = self.bm25 + (facts["stop"] - facts["start"]) * 1e3

    def _bm25(self, holds: np.ndarray, facts: np.ndarray) -> np.ndarray:
        return holds @ self.rarity / (0.8 + 0.2 * facts["length"] / self.usual_length)

    def best(self, count: int, among: np.ndarray | None = None) -> np.ndarray:
        picks = np.arange(len(self.ids)) if among is None else np.flatnonzero(np.isin(self.ids, among))
        promise = self.promise[picks] + picks * 1e-9  # Of equals, the newer.
        if len(picks) > 20 * count:
            kept = np.argpartition(-promise, 20 * count)[: 20 * count]
            picks, promise = picks[kept], promise[kept]
        picks = picks[np.argsort(-promise)]
        return self.ids[picks[varied(self.shape[picks])[:count]]]

    def held(self, ids: np.ndarray) -> np.ndarray:
        return self.holds[places_in(self.ids, ids)]

    def date_share(self, ids: np.ndarray) -> np.ndarray:
        return sum((places_in(each, ids) >= 0 for each in self.dates), np.zeros(len(ids))) / max(len(self.dates), 1)

    def features(self, held: np.ndarray, facts: np.ndarray, traits: np.ndarray) -> Features:
        own, seen = held[:, REACH], held @ self.seen_share
        bm25, session = self._bm25(own, facts), places_in(self.sessions, facts["session"])
        asked = traits[:, REACH - 1] & Trait.HAS_QUESTION > 0
        return {
            "Keywords: BM25": np.log1p(bm25) / 3,
            "Keywords: against the best": np.minimum(bm25 / self.bm25.max(initial=1e-9), 1),
            "Keywords: coverage": own @ self.share,
            "Keywords: rarest": (own * self.rarity).max(axis=1, initial=0) / 6,
            "Keywords: the rarest is missing": ((1 - own) * self.rarity).max(axis=1, initial=0) / 6,
            "Keywords: a particular is missing": (1 - own) @ self.particular > 0,
            "Keywords: new here": (own * (1 - held[:, :REACH].max(axis=1))) @ self.seen_share,
            "Keywords: alone in its session": (own / np.maximum(self.counts[session], 1)) @ self.seen_share,
            "Keyword breadth: count": np.log1p(own.sum(axis=1)),
            "Keyword breadth: missing": np.log1p(own.shape[1] - own.sum(axis=1)) / 2,
            "Keyword breadth: of those in the store": seen[:, REACH],
            **beside("words", seen, asked),
            "Neighbours: words of three": held[:, 1:-1].max(axis=1) @ self.seen_share,
            "Neighbours: words of five": held.max(axis=1) @ self.seen_share,
            "Neighbours: coverage": held[:, :-1].max(axis=1) @ self.share,
            "Neighbours: the rest was asked": (held[:, REACH - 1] * (1 - own)) @ self.seen_share * asked,
            "Session: coverage": (self.counts[session] > 0) @ self.seen_share,
            "Session: against the best": self.session_scores[session] / self.session_scores.max(initial=1e-9),
        }
