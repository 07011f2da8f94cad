"""Finding memories: a back end supplies candidates, and one ranker orders them."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from recall.scope import Scope
from recall.search import words
from recall.search.backends import backend
from recall.search.passages import Trait
from recall.search.results import Cut, Hit, Ranking


def search(scope: Scope, query: str, *, at: datetime, zone: ZoneInfo, limit: int = 10, deep: bool = False) -> Ranking:
    keywords = dict(list(words.keywords(words.split(query[-2000:])).items())[-24:])
    reader = backend().read(scope)
    if not (reader.size and keywords):
        return Ranking()
    scores: dict[int, float] = {}
    for ids, _ in reader.postings(list(keywords)):
        for place in ids.tolist():
            scores[place] = scores.get(place, 0) + 1 / len(keywords)
    best = sorted(scores, key=lambda place: (-scores[place], -place))[:limit]
    facts = reader.facts(np.array(best, np.int64))
    memories = scope.observations().in_bulk(facts["observation"].tolist())
    hits = []
    for place, fact in zip(best, facts, strict=True):
        if memory := memories.pop(int(fact["observation"]), None):
            junk = fact["traits"] & (Trait.SMALL_TALK | Trait.DOES_NOT_KNOW | Trait.ONLY_ASKS)
            cut = Cut.SMALL_TALK if junk else Cut.LOW_SCORE if scores[place] < 0.3 else None
            snippet = memory.content[fact["start"] : fact["stop"]]
            hits.append(Hit(memory, min(scores[place], 1), snippet, {"Keywords": scores[place]}, cut))
    return Ranking(hits, 0.3, list(keywords.values()))
