"""Finding memories: a back end supplies candidates, and one ranker orders them."""

from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np

from recall.models import Observation
from recall.search import browsing, candidates, changes, choosing, labels, query, ranker, rewind, signals
from recall.search.arrays import varied
from recall.search.backends import Reader, backend
from recall.search.candidates import Candidates
from recall.search.choosing import Choice
from recall.search.query import Asker
from recall.search.results import Cut, Hit, Ranking
from recall.search.rewind import Load
from recall.store.passages import TITLE_CHARS
from recall.store.past import NOW, Past
from recall.store.scope import Scope
from recall.text import words

SAMPLE = 128
THRESHOLD = 0.1  # A hit that scores less is not injected.
TITLE_WEIGHT = 3.0  # For a title that holds every keyword. Set by hand: the training data has no titles.
CHECKED = 8  # So many leaders are checked for later changes.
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
    ranking = Ranking(threshold=THRESHOLD, keywords=list(asked.keywords.values()), wants=asked.wants)
    breadth = max(candidates.DEEP_BREADTH if deep or asked.wants.past > 0.5 else candidates.BREADTH, limit)
    if reader.size and words.WORD.search(text) and (found := candidates.gather(reader, asked, asker, sample, breadth)):
        ranking.semantic = found.vectors is not None
        ranking.read_with = [each.pk for each in asker.exchange] if ranker.blend(asked)[-1] else []
        _fill(ranking, load, found, limit)
    if asked.wants.resume > BROWSE:
        _put_first(ranking, browsing.last_conversation(load, reader, asker, asked.at))
    elif asked.wants.overview > BROWSE:
        _put_first(ranking, browsing.overview(load, reader, asker, limit))
    return rewind.as_it_stood(scope, past, text, ranking)


def _put_first(ranking: Ranking, hits: list[Hit]) -> None:
    """Only a memory that clearly answers the words of the question stays ahead of these."""
    if hits:
        merged = [*ranking.worthy[: ranking.answered > 0.8], *hits, *ranking.hits]
        first = {hit.observation.pk: hit for hit in reversed(merged)}
        ranking.hits, ranking.answered = [hit for hit in merged if first[hit.observation.pk] is hit], 1


def _fill(ranking: Ranking, load: Load, found: Candidates, limit: int) -> None:
    measured = signals.measure(found)
    ranked = ranker.rank(found, measured)
    memories = (
        load(found.facts["observation"][_leaders(found, ranked.logits, 2 * limit)].tolist())
        if (found.facts["label"] == 0).any()
        else {}
    )
    if _label_fresh(found, memories):
        measured = signals.measure(found)
        ranked = ranker.rank(found, measured)

    facts, cuts = found.facts, choosing.cuts(found)
    ranked.logits -= choosing.demotions(cuts)
    leaders = _leaders(found, ranked.logits, limit + limit // 2 + 2)
    checked = np.array([number for number in leaders if not cuts[number]][:CHECKED], int)
    chances = choosing.overtaking(found, checked, ranked.logits)
    overtaking: dict[tuple[int, int], float] = {}
    numbers = {int(facts["observation"][number]): number for number in leaders}
    for row, later in zip(*np.nonzero(chances >= changes.POSSIBLE), strict=True):
        pair = int(facts["observation"][checked[row]]), int(facts["observation"][later])
        overtaking[pair] = max(overtaking.get(pair, 0), float(chances[row, later]))
        if chances[row, later] >= changes.LIKELY:
            numbers.setdefault(pair[1], int(later))
    memories |= load(numbers.keys() - memories.keys())

    numbers = {pk: number for pk, number in numbers.items() if pk in memories}
    titles = {number: TITLE_WEIGHT * _title_share(memories[pk], found) for pk, number in numbers.items()}
    ranked.logits[list(titles)] += list(titles.values())
    scores = ranked.scores().tolist()
    choices = [
        Choice(number, memories[pk], facts[number], scores[number], cuts[number]) for pk, number in numbers.items()
    ]
    choices.sort(key=lambda each: -each.score)
    choosing.cut_copies(choices)
    choosing.cut_echoes(found, choices)
    best = next((each.number for each in choices if each.cut in (None, Cut.ECHO)), None)
    choices = choosing.order(choices, overtaking)

    by_place, usable = dict(zip(found.own.tolist(), scores, strict=True)), 0
    for choice, parts in zip(choices, ranked.explain([each.number for each in choices]), strict=True):
        if usable < limit:
            hit = choosing.hit_of(found, choice, by_place, leader=usable < choosing.LEADERS)
            hit.signals = parts | ({"Title": titles[choice.number]} if titles[choice.number] else {})
            usable += hit.cut is None
            hit.cut = hit.cut or (Cut.LOW_SCORE if hit.score < THRESHOLD else None)
            ranking.hits.append(hit)
    ranking.bearing = dict(zip(facts[["observation", "start"]].tolist(), scores, strict=True))
    ranking.answered = 0 if best is None else ranker.answered(found, measured, ranked, best)
    # The scores so far only compare the candidates. Where even the best is a poor answer, all of them say so.
    scale = 0.4 + 0.6 * ranking.answered
    ranking.threshold *= scale
    for hit in ranking.hits:
        hit.score *= scale


def _leaders(found: Candidates, logits: np.ndarray, count: int) -> list[int]:
    """The best candidate of each of the best memories. Of equals, the later comes first."""
    facts = found.facts
    order = np.lexsort((-facts["observation"], -facts["at"], -logits))
    order = order[np.sort(np.unique(facts["observation"][order], return_index=True)[1])]
    return order[np.sort(varied(facts[order])[:count])].tolist()


def _label_fresh(found: Candidates, memories: dict[int, Observation]) -> bool:
    """Label by wording alone those passages of these memories that still wait for their vector."""
    places = np.flatnonzero((found.known["label"] == 0) & np.isin(found.known["observation"], list(memories)))
    if len(places):
        fresh = found.known[places]
        texts = [
            memories[pk].content[start:stop] for pk, start, stop in fresh[["observation", "start", "stop"]].tolist()
        ]
        found.known["label"][places] = labels.of(None, texts, fresh["traits"])
    return bool(len(places))


def _title_share(memory: Observation, found: Candidates) -> float:
    if memory.is_message or not memory.title:
        return 0
    title = set(words.terms(words.split(memory.title[:TITLE_CHARS])))
    return float(found.keywords.share @ [term in title for term in found.keywords.terms])
