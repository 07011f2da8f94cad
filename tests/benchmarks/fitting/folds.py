"""Fitting the networks, and measuring them on agents that they have not seen."""

from collections import defaultdict
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from recall.search import ranker, signals
from recall.search.asking import Asking
from tests.benchmarks import evaluation
from tests.benchmarks.fitting.cases import FOLDS
from tests.benchmarks.fitting.training import train

MODES = {"keywords": "No model", "meaning": "Ordinary", "deep": "Deep"}  # The later ones may fall back on the first.
PROBE = FOLDS  # In place of a fold, for cases that nothing is fitted on.
SETTINGS = {
    "rank": {"hidden": 24, "seeds": 3, "steps": 1200, "batch": 64, "decay": 0.001, "listwise": True},
    "gate": {"hidden": 24, "seeds": 3, "steps": 3000, "batch": 192, "decay": 0.0002, "listwise": False},
    "keep": {"hidden": 12, "seeds": 2, "steps": 1500, "batch": 64, "decay": 0.0005, "listwise": False},
}
# How much a case counts. A kind that is not listed goes by the longest start of it that is.
RANK_WEIGHTS = {
    **{"": 1, "preferences": 2, "preferences,": 1},
    **{"told": 0.5, "told once": 0.25, "told in passing": 0.25, "exchanges": 0.6},
}
# For the gate, this sets the price of speaking against that of silence.
GATE_WEIGHTS = {
    **{"": 1, "quiet": 6, "quiet,": 3, "absent topics": 1.6, "absent topics,": 1, "preferences": 2, "preferences,": 1},
    **{"first person": 3, "long replies": 3, "second person": 3, "one session": 2},
    **{"told": 3, "told once": 4, "told once,": 1.2, "told once, near miss": 1.4, "told once, quiet": 2},
    **{"told once, implied, absent": 1.9, "told once, two asked": 2},
    **{"told in passing,": 1, "told in a long chat,": 1, "told among exchanges,": 1},
    **{"exchanges": 2.5, "exchanges,": 1, "exchanges, absent": 0.7, "exchanges, near miss": 0.2},
}
# The price of a needless pointer, against 1 for missing the evidence. In a conversation, most that are not marked
# as evidence are still on the subject; among separate facts they are plain wrong.
NEEDLESS = {"": 0.015, "exchanges": 0.04, "told": 0.2, "told once": 0.5, "told beside its like": 0.05}


@dataclass
class Example:
    fold: int
    kind: str
    evidence: list[int]
    found: signals.Candidates | None
    target: np.ndarray | None  # The candidates that should come first.

    def marks(self, numbers):
        return np.isin(self.found.facts["observation"][numbers], self.evidence)

    def weight(self, weights):
        return weights[max(filter(self.kind.startswith, weights), key=len)]


def example(fold, case, reader, mode):
    breadth = signals.DEEP_BREADTH if mode == "deep" else signals.BREADTH
    asking = Asking(1, case.question, case.at, ZoneInfo("UTC"), meaning=mode != "keywords")
    found = signals.gather(reader, asking, breadth)
    if found and found.vectors is not None:
        found.features |= signals.second_look(found) if mode == "deep" else {}
        found.vectors = found.vectors[:0].copy()  # They would take gigabytes.
    evidence = [number for number, said in enumerate(case.store) if said.id in case.evidence]
    return Example(fold, case.kind, evidence, found, found and _target(found, case.store, evidence))


def _target(found, store, evidence):
    """One passage of each message: the one that matches best, or the first if the others were borrowed."""
    target = np.zeros(len(found.facts), np.float32)
    match = found.features["Keywords: coverage"] + found.features.get("Meaning: plain", 0)
    for number in evidence:
        if len(own := np.flatnonzero(found.facts["observation"] == number)):
            target[own[0 if store[number].more else match[own].argmax()]] = 1
    return target / max(target.sum(), 1)


def cross_validated(examples, mode):
    """For each fold, networks fitted on the others; and last, those fitted on all."""
    usable = [each for each in examples if each.found and (each.found.vectors is None) == (mode == "keywords")]
    usable = [each for each in usable if each.fold != PROBE]
    rankers = _fitted(mode, _orders(usable))
    judges = _fitted(mode, _judgements(usable, rankers, deep=mode == "deep"))
    return [ranking | judging for ranking, judging in zip(rankers, judges, strict=True)]


def _orders(examples):
    for each in examples:
        if each.target.any() and len(each.target) > 1:
            yield "rank", each.fold, each.found.features, each.found.context, each.target, each.weight(RANK_WEIGHTS)


def _judgements(examples, rankers, *, deep):
    """What `gate` and `keep` learn from: rankings of unseen agents, as they will meet them in use."""
    for each in examples:
        ranked = ranker.rank(each.found, rankers[each.fold], deep=deep)
        places, turn, leaders = ranker.evidence(each.found, ranked)
        marks = each.marks(ranked.order[places])
        # With the evidence further down, neither speaking nor silence would have been right.
        if marks[: 2 if each.kind.startswith("told") else 5].any() or not each.evidence:
            yield "gate", each.fold, turn, {}, [marks.any()], each.weight(GATE_WEIGHTS)
        if each.evidence and len(places) > 1:
            rest, weights = {k: v[1:] for k, v in leaders.items()}, np.where(marks[1:], 1, each.weight(NEEDLESS))
            yield "keep", each.fold, rest, each.found.context, marks[1:], weights


def _fitted(mode, lessons):
    groups, names = defaultdict(list), {}
    for name, fold, features, context, target, weight in lessons:
        names[name] = list(features), list(context)
        parts = np.transpose(list(features.values())), [*context.values(), 1], target, np.full(len(target), weight)
        groups[name].append((fold, [np.ascontiguousarray(part, np.float32) for part in parts]))
    return [
        {
            f"{mode} {name}": train(*names[name], [group for fold, group in each if fold != without], **SETTINGS[name])
            for name, each in groups.items()
        }
        for without in range(FOLDS + 1)
    ]


def _outcome(each, networks, *, deep):
    """R@5, R@10, whether it rightly spoke or kept quiet, and how many other memories it gave."""
    found = injected = []
    if each.found:
        ranked = ranker.rank(each.found, networks, deep=deep)
        worthy = ranker.scores(each.found, ranked, networks) >= ranker.THRESHOLD
        ids = each.found.facts["observation"][ranked.order]
        found, injected = ids.tolist(), ids[worthy & ranker.useful(each.found)[ranked.order]][:5].tolist()
    right = not set(injected).isdisjoint(each.evidence) if each.evidence else not injected
    others = len(set(injected) - set(each.evidence))
    return [*(evaluation.recall_at(count, found, each.evidence or [-1]) for count in (5, 10)), right, others]


def measured(examples, networks, mode):
    """Two columns of a table, for each kind of case."""
    outcomes, cells = defaultdict(list), {}
    for each in examples:
        outcomes[each.kind].append(_outcome(each, networks[each.fold], deep=mode == "deep"))
    for kind, some in outcomes.items():
        at5, at10, right, others = np.mean(some, axis=0)
        cells[kind] = [f"{at5:.3f} / {at10:.3f}" if at10 else "", f"{right:.3f} ({others:.2f})"]
    return [f"{MODES[mode]}: R@5 / R@10", "Injected, or quiet (other memories)"], cells
