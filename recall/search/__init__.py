"""Finding memories: a back end supplies candidates, and one ranker orders them."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from recall.models import Observation
from recall.scope import Scope
from recall.search import network, ranker, sifting, signals, words
from recall.search.backends import backend
from recall.search.passages import WHOLE, Trait
from recall.search.results import Cut, Hit, Ranking

TITLE_WEIGHT = 1.5  # For a title that holds every keyword. Set by hand: the evaluation data has no titles.
FLOOR = 0.02  # Below this score, a hit that holds no keyword is not worth listing.


def search(scope: Scope, query: str, *, at: datetime, zone: ZoneInfo, limit: int = 10, deep: bool = False) -> Ranking:
    if scope.agent_id is None or not words.WORD.search(query):
        return Ranking(threshold=ranker.THRESHOLD)
    reader = backend().read(scope)
    found = signals.gather(reader, query, at, zone, breadth=max(signals.BREADTH, limit)) if reader.size else None
    if found is None:
        return Ranking(threshold=ranker.THRESHOLD)
    if deep and found.vectors is not None:
        found.features |= signals.second_look(found)

    networks = network.fitted()
    ranked = ranker.rank(found, networks, deep=deep)
    scores = ranker.scores(found, ranked, networks)
    hits, numbers = _load(scope, found, ranked, scores, limit)
    hits = sifting.sift(hits, numbers, found, ranker.THRESHOLD)[:limit]
    return Ranking(hits, ranker.THRESHOLD, list(found.query.keywords.values()), found.vectors is not None)


def _load(
    scope: Scope, found: signals.Candidates, ranked: ranker.Ranked, scores: np.ndarray, limit: int
) -> tuple[list[Hit], list[int]]:
    """The best candidates as hits. They are read through the scope again, so no stale index can leak one."""
    matching = found.matches.any(axis=1) | found.features["Date: within"]
    places = np.flatnonzero((scores >= FLOOR) | matching[ranked.order])[: max(limit, 10)]
    numbers = ranked.order[places].tolist()
    memories = scope.among(found.facts["observation"][numbers].tolist())
    pairs = []
    for number, score, parts in zip(numbers, scores[places].tolist(), ranked.signals(numbers), strict=True):
        fact = found.facts[number]
        if memory := memories.get(int(fact["observation"])):
            content = scope.rewound(memory).content
            snippet = content[fact["start"] : fact["stop"]] if fact["traits"] & Trait.PART else content[:WHOLE]
            hit = Hit(memory, score, snippet.strip() or memory.title, parts, _cut(found, number))
            hit.terms = tuple(found.query.keywords)
            if share := _title_share(memory, found):
                hit.signals["Title"] = TITLE_WEIGHT * share
                hit.score = ranker.raised(score, TITLE_WEIGHT * share)
            pairs.append((hit, number))
    pairs.sort(key=lambda pair: -pair[0].score)
    return [hit for hit, _ in pairs], [number for _, number in pairs]


def _cut(found: signals.Candidates, number: int) -> Cut | None:
    if found.echoes[number]:
        return Cut.SAME_QUESTION
    traits = found.facts["traits"][number]
    return Cut.SMALL_TALK if traits & Trait.SMALL_TALK else Cut.NO_ANSWER if traits & Trait.DOES_NOT_KNOW else None


def _title_share(memory: Observation, found: signals.Candidates) -> float:
    if memory.is_message or not memory.title or not found.query.keywords:
        return 0
    title = set(words.terms(words.split(memory.title[:300])))
    return float(found.rarity @ [term in title for term in found.query.keywords] / found.rarity.sum())
