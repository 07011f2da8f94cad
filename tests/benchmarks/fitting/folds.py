"""Fitting the networks, and measuring them on agents that they have not seen."""

from collections import defaultdict
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from recall.search import ranker, signals
from tests.benchmarks import evaluation
from tests.benchmarks.fitting import cases, stores
from tests.benchmarks.fitting.training import train

RANK = {"hidden": 32, "epochs": 8, "decay": 0.001, "listwise": True}
GATE = {"hidden": 24, "epochs": 20, "decay": 0.0005, "listwise": False}
KEEP = {"hidden": 12, "epochs": 8, "decay": 0.001, "listwise": False}
# How much a case of each kind counts, if not 1. For the gate, this sets the price of speaking against that of silence.
RANK_WEIGHTS = {"preferences": 2, "first person": 0.7, "long replies": 0.7, "told once, in a long chat": 0.7}
GATE_WEIGHTS = {
    **{"quiet": 6, "quiet, asked before": 3, "quiet, other requests": 2, "quiet, long replies": 2, "preferences": 2},
    **{"told once": 4, "told once, in passing": 3, "told once, in a long chat": 3, "told once, near miss": 0.8},
    **{"first person": 1.5, "long replies": 1.5, "second person": 1.5, "one session": 1.5},
}
# The price of a needless pointer, against 1 for missing the evidence. In a conversation, most that are not marked
# as evidence are still on the subject; among separate facts they are plain wrong.
NEEDLESS, NEEDLESS_FACT = 0.015, 0.25


@dataclass
class Example:
    fold: int
    kind: str
    meaning: bool  # Whether the embedding model was there.
    evidence: list[int]
    found: signals.Candidates | None

    def marks(self, numbers):
        return np.isin(self.found.facts["observation"][numbers], self.evidence)

    @property
    def modes(self):
        return [] if not self.found else ["keywords"] if self.found.vectors is None else ["meaning", "deep"]


def examples(folder):
    for fold in range(cases.FOLDS):
        readers = {}
        for case in list(cases.cases(folder, fold)):
            reader = readers[id(case.store)] = readers.get(id(case.store)) or stores.reader(case.store)
            evidence = [number for number, said in enumerate(case.store) if said.id in case.evidence]
            for meaning in (True, False):
                found = signals.gather(reader, case.question, case.at, ZoneInfo("UTC"), meaning=meaning)
                if found and found.vectors is not None:
                    found.features |= signals.second_look(found)
                    found.vectors = found.vectors[:0].copy()  # They would take gigabytes.
                yield Example(fold, case.kind, meaning, evidence, found)


def _group(features, context, target, weight):
    table = np.array(list(features.values()), np.float32).T
    return table, np.array([*context.values(), 1], np.float32), target, np.broadcast_to(weight, len(table))


def fit_rankers(examples):
    groups, names = defaultdict(list), {}
    for each in examples:
        for mode in each.modes:
            # Of a long reply only the first passage is the evidence. The rest was borrowed.
            target = np.zeros(len(each.found.facts), np.float32)
            first = np.unique(each.found.facts["observation"], return_index=True)[1]
            target[first] = each.marks(first)
            if target.any():
                features = {k: v for k, v in each.found.features.items() if mode == "deep" or "second look" not in k}
                names[mode] = list(features), list(each.found.context)
                weight = RANK_WEIGHTS.get(each.kind, 1)
                groups[mode].append(_group(features, each.found.context, target / target.sum(), weight))
    return {f"{mode} rank": train(*names[mode], groups[mode], **RANK) for mode in groups}


def judgements(examples, rankers):
    """What `gate` and `keep` learn from: rankings of unseen agents, as they will meet them in use."""
    for each in examples:
        for mode in each.modes:
            ranked = ranker.rank(each.found, rankers[each.fold], deep=mode == "deep")
            places, turn, leaders = ranker.evidence(each.found, ranked)
            marks, context = each.marks(ranked.order[places]), each.found.context
            if marks[:5].any() or not each.evidence:  # Else neither speaking nor silence would have been right.
                weight = GATE_WEIGHTS.get(each.kind, 1)
                yield each.fold, f"{mode} gate", (list(turn), []), _group(turn, {}, [marks.any()], weight)
            if each.evidence and len(places) > 1:
                rest = {name: values[1:] for name, values in leaders.items()}
                weights = np.where(marks[1:], 1, NEEDLESS_FACT if each.kind.startswith("told") else NEEDLESS)
                yield each.fold, f"{mode} keep", (list(rest), list(context)), _group(rest, context, marks[1:], weights)


def fit_judges(judged, without=None):
    groups, names = defaultdict(list), {}
    for fold, network, inputs, group in judged:
        if fold != without:
            names[network] = inputs
            groups[network].append(group)
    return {name: train(*names[name], groups[name], **(GATE if "gate" in name else KEEP)) for name in groups}


def cross_validated(examples):
    """Networks for each fold, fitted on the others; and networks fitted on everything."""
    rankers = [fit_rankers([each for each in examples if each.fold != fold]) for fold in range(cases.FOLDS)]
    judged = list(judgements(examples, rankers))
    held_out = [networks | fit_judges(judged, without=fold) for fold, networks in enumerate(rankers)]
    return held_out, fit_rankers(examples) | fit_judges(judged)


def _outcome(each, networks, *, deep):
    """R@5, R@10, whether it rightly spoke or kept quiet, and how many memories it gave."""
    found = injected = []
    if each.found:
        ranked = ranker.rank(each.found, networks, deep=deep)
        worthy = ranker.scores(each.found, ranked, networks) >= ranker.THRESHOLD
        ids = each.found.facts["observation"][ranked.order]
        found, injected = ids.tolist(), ids[worthy & ranker.useful(each.found)[ranked.order]][:5].tolist()
    right = not set(injected).isdisjoint(each.evidence) if each.evidence else not injected
    return [*(evaluation.recall_at(count, found, each.evidence or [-1]) for count in (5, 10)), right, len(injected)]


def report(examples, held_out):
    """A table's header and rows."""
    results = defaultdict(lambda: defaultdict(list))
    for each in examples:
        for mode in ("Deep", "Ordinary") if each.meaning else ("No model",):
            results[each.kind][mode].append(_outcome(each, held_out[each.fold], deep=mode == "Deep"))
    header, rows = ["Cases", "Count"], []
    for mode in ("Deep", "Ordinary", "No model"):
        header += [f"{mode}: R@5 / R@10", "Injected, or quiet (memories)"]
    for kind, modes in sorted(results.items()):
        rows.append([kind, len(modes["Deep"])])
        for at5, at10, right, given in (np.mean(outcomes, axis=0) for outcomes in modes.values()):
            rows[-1] += [f"{at5:.3f} / {at10:.3f}" if at10 else "", f"{right:.3f} ({given:.1f})"]
    return header, rows
