"""Gathering candidates for a question, and measuring each by every signal. Nothing is weighed here."""

from dataclasses import dataclass

import numpy as np

from recall.search.arrays import REACH, Features, distinct, places_in
from recall.search.asking import Asking
from recall.search.backends import Reader
from recall.search.keywords import Keywords
from recall.search.meaning import Meaning, Usual
from recall.search.query import Query
from recall.store.passages import Trait

DAY = 86_400
SAMPLE = 192
BREADTH, DEEP_BREADTH = 32, 64  # Candidates taken from each source.
_WORDING = (
    *("HAS_QUESTION", "ONLY_ASKS", "FIRST_PERSON", "SECOND_PERSON", "TIME", "NUMBER", "PAST", "LIKING", "NAMES"),
    *("REASON", "FEELING", "PART", "CONTINUES"),
)
_WORDING_NAMES = [f"Wording: {name.lower()}" for name in _WORDING]
_WORDING_BITS = np.array([[getattr(Trait, name)] for name in _WORDING])


@dataclass
class Candidates:
    query: Query
    facts: np.ndarray
    features: Features
    context: dict[str, float]  # What is true of the question and the store, whichever the candidate.
    around: np.ndarray  # Each one's neighbours as numbers of candidates; -1 for none, or none that is a candidate.
    vectors: np.ndarray | None  # Centred unit vectors, if meaning has a say.
    matches: np.ndarray  # Which keywords each one holds.
    rarity: np.ndarray
    echoes: np.ndarray  # Which are this very question, asked before.


def gather(reader: Reader, asking: Asking, breadth: int) -> Candidates | None:
    sample = reader.sample(SAMPLE)
    usual = reader.facts(sample)
    asking.settle(set(usual["speaker"].tolist()))
    query = asking.query
    keywords, sense = Keywords(reader, query, float(usual["length"].mean()) if len(usual) else 10), None
    by_words = keywords.best(breadth)  # Before waiting for the question's vector.
    # While most of the scope still waits to be embedded, keywords alone rank better.
    if asking.vector and (typical := Usual(reader.vectors(sample))).count * 2 > len(sample):
        sense = Meaning(reader, asking.vector.result(), typical)

    best = [by_words, sense.nearest(breadth) if sense else sample[:0]]
    if query.span:
        dated = reader.between(query.span.start, query.span.stop + 2 * DAY, 1000)
        best.append(dated[np.argsort(-reader.facts(dated)["length"], kind="stable")[: breadth // 2]])
        best.append(keywords.best(breadth // 2, among=dated))
    # An answer often shares no word with the question, but follows a message that does.
    beside = reader.neighbours(np.concatenate([best[0][: breadth // 2], best[1][: breadth // 4]]), REACH)
    ids = distinct(np.concatenate([*best, beside[:, 1:].ravel()]))
    if not len(ids := ids[ids >= 0]):
        return None

    window = reader.neighbours(ids, REACH)
    known = distinct(np.concatenate([[-1], window.ravel()]))
    places = known.searchsorted(window)  # The first entry stands for no neighbour.
    everyone = reader.facts(known[1:])
    facts = everyone[places[:, REACH] - 1]
    traits = everyone["traits"][places - 1] * (places > 0)

    held = keywords.held(known)
    matches = held[places[:, REACH]]
    # Of an earlier asking, only the reply to it may be of use.
    heard = (places_in(keywords.echoes, known) < 0)[places]
    echoes = ~heard[:, REACH]
    heard &= traits & Trait.DOES_NOT_KNOW == 0
    heard[:, REACH - 1] |= facts["traits"] & (Trait.REPLY | Trait.DOES_NOT_KNOW) == Trait.REPLY
    features = keywords.features(held[places] * heard[..., None], facts, traits)
    features |= _plain_features(query, facts, traits, window)
    features["Date: spelled out"] = keywords.date_share(ids)
    features["Wording: the same question"] = echoes
    context = query.wording | keywords.context | {"size": np.log1p(min(reader.size, 1000)) / 7}
    context["best coverage"] = features["Keywords: coverage"].max(initial=0)
    vectors = None
    if sense:
        coverage = held @ keywords.share
        vectors, more = sense.features(known, places, coverage, traits, facts, heard)
        features |= more
        context |= sense.context | {"best meaning": features["Meaning: centred"].max(initial=0)}
        features["Meaning: against the best"] = np.exp(
            5 * np.minimum(more["Meaning: centred"] - context["best meaning"], 0)
        )
    around = np.where(heard, places_in(ids, window), -1)
    if vectors is not None:
        vectors *= heard[:, REACH, None]
    return Candidates(query, facts, features, context, around, vectors, matches, keywords.rarity, echoes)


def _plain_features(query: Query, facts: np.ndarray, traits: np.ndarray, window: np.ndarray) -> Features:
    def has(trait: int) -> np.ndarray:
        return traits[:, REACH] & trait > 0

    named = query.names_speaker_of(facts)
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
        **dict(zip(_WORDING_NAMES, traits[:, REACH] & _WORDING_BITS > 0, strict=True)),
        "Neighbours: opens the session": window[:, REACH - 1] < 0,
        "Neighbours: early in the session": window[:, 0] < 0,
        "Neighbours: ends the session": window[:, REACH + 1] < 0,
        "Neighbours: answers a question": traits[:, REACH - 1] & Trait.HAS_QUESTION > 0,
        "Neighbours: draws a question": traits[:, REACH + 1] & Trait.HAS_QUESTION > 0,
    }


def second_look(found: Candidates) -> Features:
    """What deep recall spends more on: how the candidates bear each other out."""
    assert found.vectors is not None
    lead = found.features["Meaning: centred"] * 10 + found.features["Keyword breadth: of those in the store"] * 4
    lead = np.exp(lead - lead.max())
    alike = found.vectors @ found.vectors.T
    np.fill_diagonal(alike, 0)
    earlier = found.facts["observation"][None] < found.facts["observation"][:, None]
    return {
        "Meaning: second look, like the leaders": alike @ lead / lead.sum() * 2,
        "Meaning: second look, said before": (alike * earlier).max(axis=1),
        "Meaning: second look, said again": (alike * ~earlier).max(axis=1),
        "Neighbours: second look, on the same subject": np.where(
            found.around[:, REACH - 1] < 0, 0, alike[np.arange(len(alike)), found.around[:, REACH - 1]]
        ),
    }
