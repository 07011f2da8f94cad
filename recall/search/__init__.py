"""Finding memories: a back end supplies candidates, and one ranker orders them."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from recall.models import Observation
from recall.search import network, ranker, rewind, sifting, signals
from recall.search.asking import Asking
from recall.search.backends import backend
from recall.search.results import Cut, Hit, Ranking
from recall.store.passages import TITLE_CHARS, WHOLE, Trait
from recall.store.scope import Scope
from recall.text import words

TITLE_WEIGHT = 3.0  # For a title that holds every keyword. Set by hand: the evaluation data has no titles.
FLOOR = 0.005  # Below this score, a hit that has neither a keyword nor the date is not worth listing.


def search(scope: Scope, query: str, *, at: datetime, zone: ZoneInfo, limit: int = 10, deep: bool = False) -> Ranking:
    ranking = Ranking(threshold=ranker.THRESHOLD)
    if scope.agent_id is None or not words.WORD.search(query):
        return ranking
    asking = Asking(scope.agent_id, query, at, zone)
    reader, breadth = backend().read(scope), max(signals.DEEP_BREADTH if deep else signals.BREADTH, limit)
    if reader.size and (found := signals.gather(reader, asking, breadth)):
        ranking.keywords, ranking.semantic = list(found.query.keywords.values()), found.vectors is not None
        if deep and ranking.semantic:
            found.features |= signals.second_look(found)
        hits = _hits(scope, found, max(limit, 10), deep=deep)
        ranking.hits = hits[:limit] + [hit for hit in hits[limit:] if hit.cut is None]
    return rewind.as_it_stood(scope, query, ranking)


def _hits(scope: Scope, found: signals.Candidates, count: int, *, deep: bool) -> list[Hit]:
    networks, ids = network.fitted(), found.facts["observation"]
    ranked = ranker.rank(found, networks, deep=deep)
    # Copies of one message must not fill every place.
    leaders = {*ranked.order[:count].tolist(), *ranked.order[~ranked.repeated][:count].tolist()}
    # The leaders are read through the scope again, so that no stale index can leak one.
    memories = {pk: scope.rewound(memory) for pk, memory in scope.among(ids[list(leaders)].tolist()).items()}
    titles = {pk: TITLE_WEIGHT * share for pk, memory in memories.items() if (share := _title_share(memory, found))}
    if titles:
        ranked.lift(np.array([titles.get(pk, 0) for pk in ids[ranked.order].tolist()]))
    scores = ranker.scores(found, ranked, networks)

    matching = found.matches.any(axis=1) | found.features["Date: within"]
    answering = found.features["Neighbours: words asked"] > 0
    listed = np.flatnonzero((scores >= FLOOR) | (matching | answering)[ranked.order])
    numbers = {number: float(scores[place]) for place in listed if ids[number := int(ranked.order[place])] in memories}
    hits = []
    for (number, score), parts in zip(numbers.items(), ranked.signals(list(numbers)), strict=True):
        memory, (traits, start, stop) = memories[ids[number]], found.facts[["traits", "start", "stop"]][number].item()
        snippet = memory.content[start:stop] if traits & Trait.PART else memory.content[:WHOLE]
        parts |= {"Title": titles[memory.pk]} if memory.pk in titles else {}
        cut = Cut.SAME_QUESTION if found.echoes[number] else _cut(traits)
        hits.append(Hit(memory, score, snippet.strip() or memory.title, parts, cut, terms=tuple(found.query.keywords)))
    return sifting.sift(hits, list(numbers), found, ranker.THRESHOLD)


def _cut(traits: int) -> Cut | None:
    return Cut.SMALL_TALK if traits & Trait.SMALL_TALK else Cut.NO_ANSWER if traits & Trait.DOES_NOT_KNOW else None


def _title_share(memory: Observation, found: signals.Candidates) -> float:
    if memory.is_message or not memory.title or not found.query.keywords:
        return 0
    title = set(words.terms(words.split(memory.title[:TITLE_CHARS])))
    return float(found.rarity @ [term in title for term in found.query.keywords] / found.rarity.sum())
