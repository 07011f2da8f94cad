"""For replay: a ranking with memories as they read before later edits. The index knows only today's words."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from recall.models import Observation
from recall.search.results import Cut, Hit, Ranking
from recall.store.past import Past
from recall.store.scope import Scope
from recall.text import sentences, words

Load = Callable[[Iterable[int]], dict[int, Observation]]


def load(scope: Scope, past: Past, ids: Iterable[int]) -> dict[int, Observation]:
    """What the index found, read through the scope again so that no stale index can leak a memory."""
    return {pk: past.rewound(memory) for pk, memory in scope.among(ids).items()}


def as_it_stood(scope: Scope, past: Past, query: str, ranking: Ranking) -> Ranking:
    """Put back each memory that was weighed then and edited since. Drop those that only their new words found."""
    if not (then := past.as_of):
        return ranking
    terms = tuple(words.keywords(words.split(query)))
    hits = {
        hit.observation.pk: hit
        for hit in ranking.hits
        if (hit.observation.edited_at or then) <= then or not {*terms}.isdisjoint(_terms(hit))
    }
    weighed = {each.id: each for each in past.edited_since}
    for memory in map(past.rewound, scope.observations().filter(pk__in=weighed) if weighed else ()):
        _, score, cut, snippet = weighed[memory.pk]
        cut = None if cut in (None, Cut.NO_ROOM) else Cut(cut)
        hits[memory.pk] = Hit(memory, score, snippet or sentences.opening(memory.content, 400), cut=cut)
    # The ranker's own order is not quite by score, so it is kept unless something was put back.
    return replace(ranking, hits=sorted(hits.values(), key=lambda hit: -hit.score if weighed else 0))


def _terms(hit: Hit) -> list[str]:
    return words.terms(words.split(f"{hit.observation.title} {hit.snippet}"))
