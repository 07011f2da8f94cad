"""Gathering candidates for a question, and measuring each by every signal. Nothing is weighed here."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from recall.search import embedding, landmarks, lexicon, words
from recall.search.backends import Reader
from recall.search.passages import Trait
from recall.search.query import Query, parse

DAY = 86_400
SAMPLE = 192
REACH = 2
BREADTH = 32  # Candidates taken from each source.
_COMMON = frozenset(words.keywords(sorted(lexicon.COMMON)))
_WORDING = ["HAS_QUESTION", "ONLY_ASKS", "FIRST_PERSON", "SECOND_PERSON", "TIME", "NUMBER", "PAST", "LIKING", "PART", "CONTINUES"]

Features = dict[str, np.ndarray]  # Each is named "Signal: detail", and has a value for every candidate.


@dataclass
class Candidates:
    query: Query
    facts: np.ndarray
    features: Features
    context: dict[str, float]  # What is true of the question and the store, whichever the candidate.
    around: np.ndarray  # Each one's neighbours as numbers of candidates; -1 for none, or none that is a candidate.
    vectors: np.ndarray | None  # Centred unit vectors, if meaning has a say.
    centre: np.ndarray | None
    matches: np.ndarray  # Which keywords each one holds.
    rarity: np.ndarray
    echoes: np.ndarray  # Which are this very question, asked before.


def gather(
    reader: Reader, message: str, at: datetime, zone: ZoneInfo, *, breadth: int = BREADTH, meaning: bool = True
) -> Candidates | None:
    sample = reader.sample(SAMPLE)
    usual = reader.facts(sample)
    query = parse(message, at, zone, set(usual["speaker"].tolist()))
    keywords = _Keywords(reader, query, float(usual["length"].mean()) if len(usual) else 10)
    sense = _Meaning.of(reader, query, sample) if meaning and embedding.understands(query.meaning) else None

    best = [keywords.best(breadth), sense.nearest(breadth) if sense else sample[:0]]
    if query.span:
        dated = reader.between(query.span.start, query.span.stop + 2 * DAY, 1000)
        best.append(dated[np.argsort(-reader.facts(dated)["length"], kind="stable")[: breadth // 2]])
        best.append(keywords.best(breadth // 2, among=dated))
    # An answer often shares no word with the question, but follows a message that does.
    beside = reader.neighbours(np.concatenate([best[0][: breadth // 2], best[1][: breadth // 4]]), REACH)
    ids = np.unique(np.concatenate([*best, beside[:, 1:].ravel()]))
    if not len(ids := ids[ids >= 0]):
        return None

    window = reader.neighbours(ids, REACH)
    known, places = np.unique(np.append(window, -1), return_inverse=True)
    places = places[:-1].reshape(window.shape)  # Into `known`, whose first entry stands for no neighbour.
    everyone = reader.facts(known[1:])
    facts = everyone[places[:, REACH] - 1]
    traits = np.append(0, everyone["traits"])[places]

    held = keywords.held(known)
    matches = held[places[:, REACH]]
    echoes = (facts["traits"] & Trait.ONLY_ASKS > 0) | bool(query.traits & Trait.ONLY_ASKS) & (
        facts["traits"] & Trait.HAS_QUESTION > 0
    )
    echoes &= (facts["length"] <= len(query.terms)) & matches.all(axis=1) & (facts["length"] > 0)
    features = keywords.features(held[places], facts, traits) | _plain_features(query, facts, traits, window)
    features["Date: spelled out"] = keywords.date_share(ids)
    features["Wording: the same question"] = echoes
    context = query.wording | keywords.context | {"size": np.log1p(min(reader.size, 1000)) / 7}
    context["best coverage"] = features["Keywords: coverage"][~echoes].max(initial=0)
    vectors = None
    if sense:
        coverage = held @ keywords.share
        vectors, more = sense.features(known, places, coverage, traits, facts)
        features |= more
        context |= sense.context | {"best meaning": features["Meaning: centred"][~echoes].max(initial=0)}
        features["Meaning: against the best"] = np.exp(
            5 * np.minimum(more["Meaning: centred"] - context["best meaning"], 0)
        )
    around = np.searchsorted(ids, window)
    around[ids.take(around, mode="clip") != window] = -1
    centre = sense.centre if sense else None
    return Candidates(query, facts, features, context, around, vectors, centre, matches, keywords.rarity, echoes)


class _Keywords:
    """The fan-out: each keyword is looked up by itself, and the lists are merged here."""

    def __init__(self, reader: Reader, query: Query, usual_length: float) -> None:
        count = len(query.keywords)
        found = reader.postings([*query.keywords, *query.date_terms])
        self.lists, self.dates = [ids for ids, _ in found[:count]], [ids for ids, _ in found[count:]]
        totals = np.array([total for _, total in found[:count]])
        # As if the store also held a few hundred ordinary messages, so that rarity means something in a small one.
        floor = np.array([12 if term in _COMMON else 0.7 for term in query.keywords])
        self.rarity = np.log((reader.size + 300) / (totals + floor + reader.size / 2000))
        self.rarity = np.maximum(self.rarity, 0.1)
        self.share = self.rarity / max(self.rarity.sum(), 1e-9)
        self.seen_share = self.rarity / max(self.rarity @ (totals > 0), 1e-9)
        self.usual_length = (usual_length * reader.size + 150) / (reader.size + 10)
        self.context = {"keywords": np.log1p(count) / 2, "unseen": float(self.share @ (totals == 0))}

        term = np.repeat(np.arange(count), [len(ids) for ids in self.lists])
        self.ids, owner = np.unique(np.concatenate([np.empty(0, np.int64), *self.lists]), return_inverse=True)
        self.holds = np.zeros((len(self.ids) + 1, count), np.float32)  # The last row is for those that hold none.
        self.holds[owner, term] = 1
        facts = reader.facts(self.ids)
        self.bm25 = self._bm25(self.holds[:-1], facts)
        self.sessions, session = np.unique(facts["session"], return_inverse=True)
        self.counts = np.bincount(session[owner] * count + term, minlength=(len(self.sessions) + 1) * count)
        self.counts = self.counts.reshape(len(self.sessions) + 1, count)
        self.session_scores = self.counts / (self.counts + 1.2) @ self.rarity
        self.promise = self.bm25 + 0.5 * self.session_scores[session]
        self.promise *= np.where(np.isin(facts["speaker"], query.names), 1.3, 1)
        self.promise *= np.where(facts["traits"] & (Trait.ONLY_ASKS | Trait.DOES_NOT_KNOW), 0.8, 1)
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
        return self.holds[_places(self.ids, ids)]

    def date_share(self, ids: np.ndarray) -> np.ndarray:
        return sum((np.isin(ids, each) for each in self.dates), np.zeros(len(ids))) / max(len(self.dates), 1)

    def features(self, held: np.ndarray, facts: np.ndarray, traits: np.ndarray) -> Features:
        own, seen = held[:, REACH], held @ self.seen_share
        bm25, session = self._bm25(own, facts), _places(self.sessions, facts["session"])
        asked = traits[:, REACH - 1] & Trait.HAS_QUESTION > 0
        return {
            "Keywords: BM25": np.log1p(bm25) / 3,
            "Keywords: against the best": bm25 / self.bm25.max(initial=1e-9),
            "Keywords: coverage": own @ self.share,
            "Keywords: rarest": (own * self.rarity).max(axis=1, initial=0) / 6,
            "Keywords: new here": (own * (1 - held[:, :REACH].max(axis=1))) @ self.seen_share,
            "Keywords: alone in its session": (own / np.maximum(self.counts[session], 1)) @ self.seen_share,
            "Keyword breadth: count": np.log1p(own.sum(axis=1)),
            "Keyword breadth: of those in the store": seen[:, REACH],
            **_beside("words", seen, asked),
            "Neighbours: words of three": held[:, 1:-1].max(axis=1) @ self.seen_share,
            "Neighbours: words of five": held.max(axis=1) @ self.seen_share,
            "Neighbours: coverage": held[:, :-1].max(axis=1) @ self.share,
            "Neighbours: the rest was asked": (held[:, REACH - 1] * (1 - own)) @ self.seen_share * asked,
            "Session: coverage": (self.counts[session] > 0) @ self.seen_share,
            "Session: against the best": self.session_scores[session] / self.session_scores.max(initial=1e-9),
        }


class _Meaning:
    """Cosines. Taking away the store's mean vector first leaves what sets a message apart from the others."""

    def __init__(self, reader: Reader, query: Query, usual: np.ndarray) -> None:
        self.reader, self.marks = reader, landmarks.current()
        self.centre = (usual.sum(axis=0) + 12 * self.marks.centre) / (len(usual) + 12)
        self.raw = embedding.embed([query.meaning])[0]
        self.vector = unit(self.raw - self.centre)
        cosines = unit(usual - self.centre) @ self.vector
        self.spread = float(np.sqrt((cosines @ cosines + 12 * 0.08**2) / (len(usual) + 12)))
        self.context = {"spread": self.spread * 10, "like the store": float(self.raw @ self.centre) * 4}
        for name, examples in zip(landmarks.REQUESTS, self.marks.requests, strict=True):
            self.context[f"like {name}"] = float((examples @ self.raw).max())

    @classmethod
    def of(cls, reader: Reader, query: Query, sample: np.ndarray) -> "_Meaning | None":
        """None while most of the scope waits to be embedded."""
        vectors = reader.vectors(sample)
        embedded = vectors[vectors.any(axis=1)]
        return cls(reader, query, unit(embedded)) if len(embedded) * 2 > len(sample) else None

    def nearest(self, count: int) -> np.ndarray:
        # Taking out the part along the centre makes the back end's plain cosine rank as the centred one does.
        along = unit(self.centre)
        ids = self.reader.nearest(self.vector - along * (self.vector @ along), 2 * count)
        facts = self.reader.facts(ids)
        return ids[varied((facts["stop"] - facts["start"]) * 1000 + facts["length"] + facts["traits"] * 1e6)[:count]]

    def features(
        self, known: np.ndarray, places: np.ndarray, coverage: np.ndarray, traits: np.ndarray, facts: np.ndarray
    ) -> tuple[np.ndarray, Features]:
        raw = unit(self.reader.vectors(known[1:]))
        waiting = ~raw.any(axis=1)
        centred = raw - self.centre
        distance = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        centred *= (~waiting / distance)[:, None]
        # A message that is not embedded yet is given the cosine that its keywords make likely.
        cosines = np.append(0, np.where(waiting, 0.7 * np.sqrt(coverage[1:]), centred @ self.vector))[places]
        own, mine = places[:, REACH] - 1, cosines[:, REACH]
        session = np.unique(facts["session"], return_inverse=True)[1]
        session_best = np.zeros(len(own))
        np.maximum.at(session_best, session, mine)
        kinds = centred[own] @ self.marks.memories.T
        return centred[own], {
            "Meaning: centred": mine,
            "Meaning: plain": np.where(waiting[own], mine + 0.1, raw[own] @ self.raw),
            "Meaning: standing out": np.minimum(mine / self.spread, 10) / 5,
            **_beside("meaning", cosines, traits[:, REACH - 1] & Trait.HAS_QUESTION > 0),
            "Session: meaning": session_best[session],
            "Wording: unusual": np.where(waiting[own], 0, distance[own] - 0.85) * 5,
            **{f"Wording: like a {name}": 2 * kind for name, kind in zip(landmarks.MEMORIES, kinds.T, strict=True)},
        }


def _beside(what: str, values: np.ndarray, asked: np.ndarray) -> Features:
    features = {f"Neighbours: {what} {step:+}": values[:, REACH + step] for step in (-2, -1, 1, 2)}
    return features | {f"Neighbours: {what} asked": values[:, REACH - 1] * asked}


def _plain_features(query: Query, facts: np.ndarray, traits: np.ndarray, window: np.ndarray) -> Features:
    has: Callable[[int], np.ndarray] = lambda trait: facts["traits"] & trait > 0  # noqa: E731
    named = (facts["speaker"][:, None] == np.array(query.names, np.int64)).any(axis=1)
    start, stop = query.span[:2] if query.span else (0, 0)
    dated = bool(query.span)
    early, late = np.maximum(start - facts["at"], 0) / DAY, np.maximum(facts["at"] - stop + 1, 0) / DAY
    age = np.maximum(query.at - facts["at"], 0) / DAY
    day_before = facts["at"] - DAY
    return {
        "Speaker: named": named,
        "Speaker: another is named": ~named & (facts["speaker"] > 0) & bool(query.wording["names a speaker"]),
        "Speaker: the agent": has(Trait.REPLY) & (not query.wording["names a speaker"]),
        "Speaker: a note": has(Trait.NOTE),
        "Date: within": dated & (early + late == 0),
        "Date: just after": dated * (late > 0) * np.exp(-late / 7),
        "Date: near": dated * np.exp(-(early + late) / 30),
        "Date: told the day after": dated & has(Trait.YESTERDAY) & (day_before >= start) & (day_before < stop),
        "Date: told afterwards": dated * has(Trait.TIME) * (late > 0) * np.exp(-late / 14),
        "Date: tells when": has(Trait.TIME) * query.wording["when"],
        "Recency: this month": np.exp(-age / 30),
        "Wording: length": np.log1p(np.minimum(facts["length"], 40)) / 2 - 1,
        "Wording: says nothing": has(Trait.SMALL_TALK | Trait.DOES_NOT_KNOW),
        **{f"Wording: {name.lower()}": has(getattr(Trait, name)) for name in _WORDING},
        "Neighbours: opens the session": window[:, REACH - 1] < 0,
        "Neighbours: early in the session": window[:, 0] < 0,
        "Neighbours: ends the session": window[:, REACH + 1] < 0,
        "Neighbours: answers a question": traits[:, REACH - 1] & Trait.HAS_QUESTION > 0,
        "Neighbours: draws a question": traits[:, REACH + 1] & Trait.HAS_QUESTION > 0,
    }


def second_look(found: Candidates) -> Features:
    """What deep recall spends more on: the meaning of each keyword by itself, and how the candidates bear each other out."""
    assert found.vectors is not None and found.centre is not None
    rarest = np.argsort(-found.rarity)[:8]
    said = list(found.query.keywords.values())
    each = unit(embedding.embed([said[number] for number in rarest] + [" ".join(said)]) - found.centre)
    near = np.maximum(found.vectors @ each[:-1].T, 0)
    share = found.rarity[rarest] / max(found.rarity[rarest].sum(), 1e-9)
    held = found.matches[:, rarest]
    soft = np.maximum(held, np.minimum(2 * near, 1))
    padded = np.vstack([soft, np.zeros((1, len(rarest)))])[found.around]
    lead = found.features["Meaning: centred"] * 10 + found.features["Keyword breadth: of those in the store"] * 4
    lead = np.exp(lead - lead.max())
    alike = found.vectors @ found.vectors.T
    np.fill_diagonal(alike, 0)
    earlier = found.facts["observation"][None] < found.facts["observation"][:, None]
    return {
        "Meaning: second look, of the keywords": found.vectors @ each[-1],
        "Meaning: second look, keyword by keyword": near @ share * 2,
        "Meaning: second look, of missing keywords": (near * (1 - held)) @ share * 2,
        "Meaning: second look, nearest keyword": near.max(axis=1, initial=0),
        "Meaning: second look, farthest keyword": soft.min(axis=1, initial=1),
        "Meaning: second look, like the leaders": alike @ lead / lead.sum() * 2,
        "Meaning: second look, said before": (alike * earlier).max(axis=1),
        "Meaning: second look, said again": (alike * ~earlier).max(axis=1),
        "Neighbours: second look, keywords' meaning": padded[:, : REACH + 1].max(axis=1) @ share,
        "Neighbours: second look, on the same subject": np.where(
            found.around[:, REACH - 1] < 0, 0, alike[np.arange(len(alike)), found.around[:, REACH - 1]]
        ),
    }


def varied(shapes: np.ndarray, allowed: int = 3) -> np.ndarray:
    """An order that keeps the given one, but puts the later repeats of a shape last, so that copies crowd out nothing."""
    order = np.argsort(shapes, kind="stable")
    repeat = np.zeros(len(shapes), bool)
    repeat[order[allowed:]] = shapes[order[allowed:]] == shapes[order[:-allowed]]
    return np.argsort(repeat, kind="stable")


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("...i,...i->...", vectors, vectors) + np.float32(1e-12))[..., None]


def _places(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Where each wanted value is among the sorted known ones, or -1."""
    places = np.searchsorted(known, wanted)
    return np.where(np.append(known, -2)[places] == wanted, places, -1)
