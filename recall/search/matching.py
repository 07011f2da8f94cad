"""How well passages match a question: by its words, and by its meaning."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz import distance, process

from recall.search import fitted, labels
from recall.search.arrays import distinct, places_in
from recall.search.backends import Reader
from recall.search.classifier import bridged, unit
from recall.search.labels import Label
from recall.search.query import Query
from recall.text import lexicon, words

_COMMON = frozenset(words.keywords(sorted(lexicon.COMMON)))


class Keywords:
    """The fan-out: each keyword is looked up by itself, and the lists are merged here."""

    def __init__(self, reader: Reader, terms: Sequence[str]) -> None:
        found = reader.postings(terms) if terms else []
        self.terms = terms
        self._term = np.repeat(np.arange(len(terms)), [len(ids) for ids, _ in found])
        every = np.concatenate([np.empty(0, np.int64), *(ids for ids, _ in found)])
        self.ids = distinct(every)
        self._holder = self.ids.searchsorted(every)
        self._holds = np.zeros((len(self.ids) + 1, len(terms)), np.float32)  # The last row is for those that hold none.
        self._holds[self._holder, self._term] = 1
        self.facts = reader.facts(self.ids)
        # As if the store also held a few hundred ordinary sentences, so that rarity means something in a small one.
        totals = np.array([total for _, total in found])
        usual = np.array([15 if term in _COMMON else 0.7 for term in terms]) + reader.size / 4000
        self.rarity = np.maximum(np.log((reader.size + 300) / (totals + usual)), 0.1).astype(np.float32)
        self.share = self.rarity / max(self.rarity.sum(), 1e-9)
        self.unseen = float(self.share @ (totals == 0))
        self.particular = np.array([term not in _COMMON for term in terms], bool)
        self.codes = np.array(
            [term in words.SIGNED or (len(term) > 2 and any(map(str.isdigit, term))) for term in terms], bool
        )
        # 1 if a single passage holds every keyword, leaving aside earlier askings of this question.
        exact = self._holds[:-1].all(axis=1) & ~labels.has(self.facts, Label.ASKS_PAST | Label.DOES_NOT_KNOW)
        self.uniqueness = 1 / max(int(exact.sum()), 1)
        self.scores = self._holds[:-1] @ self.rarity

    def held(self, ids: np.ndarray) -> np.ndarray:
        return self._holds[places_in(self.ids, ids)]

    def in_sessions(self, sessions: np.ndarray) -> np.ndarray:
        """The share of the keywords that each of these sessions holds."""
        known = distinct(sessions)
        holds = np.zeros((len(known) + 1, len(self.terms)), np.float32)
        holds[places_in(known, self.facts["session"])[self._holder], self._term] = 1
        return (holds @ self.share)[known.searchsorted(sessions)]

    def nearly(self, passages: Sequence[list[str]]) -> np.ndarray:
        """For each passage's terms, how nearly they hold each keyword: mistyped, or with another ending."""
        found = np.zeros((len(passages), len(self.terms)), np.float32)
        loose = {term: n for n, term in enumerate(self.terms) if len(term) > 3 and term.isalpha()}  # Never a code.
        if not (known := list(set().union(*passages))) or not loose:
            return found
        alike = process.cdist(list(loose), known, scorer=distance.OSA.normalized_similarity, score_cutoff=0.55)
        stems = process.cdist(list(loose), known, scorer=distance.Prefix.similarity)
        alike = np.maximum((alike - 0.55) / 0.3, np.clip((stems - 3.0) / 3, 0, 0.8)).clip(0, 0.9)
        near = {known[place]: place for place in np.flatnonzero(alike.any(axis=0)).tolist()}
        pairs = [(row, near[term]) for row, terms in enumerate(passages) for term in filter(near.__contains__, terms)]
        rows, places = np.array(pairs, int).reshape(-1, 2).T
        np.maximum.at(found, (rows[:, None], list(loose.values())), alike.T[places])
        return found


class Meaning:
    """Cosines. Taking away the mean vector first leaves what sets a sentence apart from the others."""

    def __init__(self, query: Query, total: np.ndarray, count: int) -> None:
        """`total` is the sum of `count` unit vectors from all over the scope."""
        weights = fitted.meaning()
        self.centre = (total + 30 * weights.get("centre", 0)) / np.float32(count + 30)
        read = np.array([each for each in (query.reading, query.earlier_reading) if each is not None])
        plain = read[:, : len(self.centre)] - self.centre
        turned = bridged(read, weights) if weights else plain
        self.vectors = unit(np.array([plain[0], turned[0], turned[-1]]))

    def cosines(self, stored: np.ndarray) -> np.ndarray:
        """`centred(stored) @ vectors.T`, without making the centred vectors."""
        lengths = np.sqrt(np.vecdot(stored, stored))[:, None]
        axes = np.column_stack([*self.vectors, self.centre])
        along, usual = stored @ axes / (lengths + 1e-6), self.centre @ axes
        return (along - usual)[:, :3] / np.sqrt(np.maximum(1 - 2 * along[:, 3:] + usual[3], 1e-6)) * (lengths > 0)

    def centred(self, stored: np.ndarray) -> np.ndarray:
        """Unit vectors; all zeros for a passage that has not been embedded."""
        lengths = np.sqrt(np.vecdot(stored, stored))[:, None]
        return unit(stored - self.centre * lengths)

    def nearest(self, reader: Reader, vector: np.ndarray, count: int) -> np.ndarray:
        # Taking out the part along the centre makes the back end's plain cosine rank as the centred one does.
        return reader.nearest(vector - self.centre * (vector @ self.centre / (self.centre @ self.centre)), count)
