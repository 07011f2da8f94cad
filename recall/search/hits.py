"""From candidates to the hits of a ranking."""

import numpy as np

from recall.models import Observation
from recall.search import changes, choosing, labels, ranker, rivals, signals
from recall.search.arrays import distinct, places_in, varied
from recall.search.candidates import Candidates
from recall.search.choosing import Choice
from recall.search.labels import STANDING, Label
from recall.search.results import Cut, Hit, Ranking
from recall.search.rewind import Load
from recall.store.passages import TITLE_CHARS
from recall.text import words

THRESHOLD = 0.09  # A hit that scores less is not injected.
RUNNERS_UP = 0.5  # But one far better hit must not silence those that reach this share of the second best.
TITLE_WEIGHT = 5.0  # For a title that holds every keyword. Set by hand: the training data has no titles.
CHECKED = 6  # So many leaders are checked for later changes.
CHANGES = 16  # So many further candidates are read as possible changes.
SPARE = 4  # Further memories that are read, since some will turn out to be copies.


def fill(ranking: Ranking, load: Load, found: Candidates, limit: int) -> None:
    memories = _label_fresh(found, load, limit)
    measured = signals.measure(found)
    ranking.bearing = _bearing(found, measured)
    finalists = _finalists(found, measured, limit + SPARE)
    found = found.only(finalists)
    measured = signals.refine(found, {name: values[finalists] for name, values in measured.items()})
    ranked, cuts = ranker.rank(found, measured), choosing.cuts(found)
    ranked.logits -= choosing.demotions(found, cuts)
    numbers = _leaders(found, ranked.logits, limit + SPARE)
    overtaking = _overtaking(found, numbers, cuts, ranked.logits, measured)
    memories |= load(numbers.keys() - memories.keys())
    numbers = {pk: number for pk, number in numbers.items() if pk in memories}
    titles = {number: TITLE_WEIGHT * _title_share(memories[pk], found) for pk, number in numbers.items()}
    ranked.logits[list(titles)] += list(titles.values())

    scores = ranked.scores_by(found.facts["observation"])
    choices = [Choice(n, memories[pk], found.facts[n], float(scores[n]), cuts[n]) for pk, n in numbers.items()]
    choices.sort(key=lambda each: -each.score)
    choosing.cut_copies(choices)
    choosing.cut_echoes(found, choices)
    if best := next((each for each in choices if each.cut in (None, Cut.ECHO)), None):
        ranking.answered = ranker.answered(found, measured, best.number)
    usable = sorted((each.score for each in choices if each.cut is None), reverse=True)
    threshold = min([THRESHOLD, *(RUNNERS_UP * score for score in usable[1:2])])
    threshold *= found.query.wants.list < 0.5  # A list takes all that there is room for.
    choices = choosing.order(choices, overtaking, threshold)
    choices = choices[: np.cumsum([each.cut is None for each in choices]).searchsorted(limit) + 1]

    # The scores so far only compare the candidates. Where even the best is a poor answer, all of them say so.
    scale = 0.4 + 0.6 * ranking.answered
    ranking.threshold = threshold * scale
    explained, snippets = (
        ranked.explain([each.number for each in choices]),
        choosing.snippets(found, choices, ranked.scores()),
    )
    for each, snippet, parts in zip(choices, snippets, explained, strict=True):
        parts |= {"Title": titles[each.number]} if titles[each.number] else {}
        cut = each.cut or (Cut.LOW_SCORE if each.score < threshold else None)
        ranking.hits.append(
            Hit(each.memory, each.score * scale, snippet, parts, cut, each.copy_of, each.overtaken_by, each.doubts)
        )


def _bearing(found: Candidates, measured: signals.Signals) -> dict[tuple[int, int], float]:
    some = np.flatnonzero(labels.has(found.facts, STANDING))
    match = measured["Keywords: share"] + measured.get("Meaning: bears on it", 0)
    return dict(zip(found.facts[some][["observation", "start"]].tolist(), match[some].tolist(), strict=True))


def _finalists(found: Candidates, measured: signals.Signals, memories: int) -> np.ndarray:
    """The candidates that are worth reading: those of the best memories, and the best that may change one of them."""
    facts = found.facts
    logits = ranker.rank(found, measured).logits - choosing.demotions(found)
    leaders = list(_leaders(found, logits, memories + SPARE))
    order = np.argsort(-logits)
    kinds = STANDING | Label.IDENTITY | Label.WITHDRAWAL | Label.CORRECTION
    changing = (labels.chance(facts, Label.CHANGING) > 0.2) | labels.has(facts, kinds)
    best = order[places_in(np.sort(leaders), facts["observation"][order]) >= 0]
    return distinct(np.concatenate([best, order[changing[order]][:CHANGES]]))


def _leaders(found: Candidates, logits: np.ndarray, count: int) -> dict[int, int]:
    """The best memories' ids, each with the number of its best candidate. Of equals, the later comes first."""
    facts = found.facts
    order = np.lexsort((-facts["observation"], -facts["at"], -logits))
    order = order[np.sort(np.unique(facts["observation"][order], return_index=True)[1])]
    order = order[np.sort(varied(facts[order])[:count])]
    return dict(zip(facts["observation"][order].tolist(), order.tolist(), strict=True))


def _overtaking(
    found: Candidates, numbers: dict[int, int], cuts: list[Cut | None], logits: np.ndarray, measured: signals.Signals
) -> dict[tuple[int, int], float]:
    """By the ids of an earlier and a later memory, the chance of a change. A likely one joins `numbers`."""
    checked = np.array([number for number in numbers.values() if not cuts[number]][:CHECKED], int)
    chances, ids = rivals.overtaking(found, checked, logits, measured), found.facts["observation"].tolist()
    pairs: dict[tuple[int, int], float] = {}
    for row, later in np.argwhere(chances >= changes.POSSIBLE).tolist():
        pair = ids[checked[row]], ids[later]
        pairs[pair] = max(pairs.get(pair, 0), float(chances[row, later]))
        likelier = int((chances[row] > chances[row, later]).sum())
        if pairs[pair] >= changes.LIKELY or choosing.gets_a_place(pairs[pair], row, likelier):
            numbers.setdefault(ids[later], later)
    return pairs


def _label_fresh(found: Candidates, load: Load, limit: int) -> dict[int, Observation]:
    """Label, by wording alone, the leaders that still wait for their vectors. Gives the memories that it read."""
    waiting = set(found.facts["observation"][found.facts["label"] == 0].tolist())
    if len(waiting) > 2 * limit:
        waiting &= _leaders(found, ranker.rank(found, signals.measure(found)).logits, 2 * limit).keys()
    if memories := load(waiting):
        places = np.flatnonzero((found.known["label"] == 0) & np.isin(found.known["observation"], list(memories)))
        fresh = found.known[places]
        texts = [
            memories[pk].content[start:stop] for pk, start, stop in fresh[["observation", "start", "stop"]].tolist()
        ]
        found.label(places, labels.of(None, texts, fresh["traits"]))
    return memories


def _title_share(memory: Observation, found: Candidates) -> float:
    if memory.is_message or not memory.title:
        return 0
    title = set(words.terms(words.split(memory.title[:TITLE_CHARS])))
    return float(found.keywords.share @ [term in title for term in found.keywords.terms])
