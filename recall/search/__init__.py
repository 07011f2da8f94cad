"""Finding memories: a back end supplies candidates, and one ranker orders them."""

from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

from recall.search import browsing, candidates, hits, query, rewind
from recall.search.backends import Reader, backend
from recall.search.query import Asker
from recall.search.results import Hit, Ranking
from recall.store.past import NOW, Past
from recall.store.scope import Scope
from recall.text import words

SAMPLE = 128
BROWSE = 0.4  # From this chance on, a message is taken to ask for the last conversation or an overview.
NOBODY = Asker()


def search(
    scope: Scope,
    text: str,
    *,
    at: datetime,
    zone: ZoneInfo,
    limit: int = 10,
    deep: bool = False,
    asker: Asker = NOBODY,
    reader: Reader | None = None,
    past: Past = NOW,
) -> Ranking:
    """At most `limit` memories that could be injected, and those that were cut on the way. `reader` is the scope's."""
    reader = reader or backend().read(scope)
    load = partial(rewind.load, scope, past)
    sample = reader.sample(SAMPLE)
    asked = query.parse(text, at, zone, set(reader.facts(sample)["speaker"].tolist()) - {0}, asker.exchange)
    ranking = Ranking(threshold=hits.THRESHOLD, keywords=list(asked.keywords.values()), wants=asked.wants)
    breadth = max(candidates.DEEP_BREADTH if deep or asked.wants.past > 0.5 else candidates.BREADTH, limit)
    if reader.size and words.WORD.search(text) and (found := candidates.gather(reader, asked, asker, sample, breadth)):
        ranking.semantic = bool(found.meaning)
        ranking.read_with = [each.pk for each in asker.exchange] if asked.has_earlier else []
        hits.fill(ranking, load, found, limit)
    if asked.wants.resume > BROWSE:
        _put_first(ranking, browsing.last_conversation(load, reader, asker, asked.at), asked.wants.resume)
    elif asked.wants.overview > BROWSE:
        _put_first(ranking, browsing.overview(load, reader, asker, limit), asked.wants.overview)
    return rewind.as_it_stood(scope, past, text, ranking)


def _put_first(ranking: Ranking, browsed: list[Hit], sure: float) -> None:
    """Unless it is `sure` that these are wanted, a memory that clearly answers the question stays ahead."""
    if browsed:
        merged = [*ranking.worthy[: ranking.answered > 0.8 > sure], *browsed, *ranking.hits]
        first = {hit.observation.pk: hit for hit in reversed(merged)}
        ranking.hits, ranking.answered = [hit for hit in merged if first[hit.observation.pk] is hit], 1
