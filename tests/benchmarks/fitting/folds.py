"""Fitting the networks, and measuring them on agents that they have not seen."""

from collections import defaultdict
from dataclasses import dataclass
from zoneinfo import ZoneInfo

import numpy as np

from recall.search import ranker, signals
from tests.benchmarks import evaluation
from tests.benchmarks.fitting import cases, stores
from tests.benchmarks.fitting.training import train

RANKER = {"hidden": 32, "epochs": 8, "decay": 0.001, "listwise": True}
GATE = {"hidden": 24, "epochs": 20, "decay": 0.0005, "listwise": False}
# How much a case of each kind counts, if not 1. For the gate, this sets the price of speaking against that of silence.
RANKER_WEIGHTS = {"preferences": 2, "first person": 0.7, "long replies": 0.7, "told once, in a long chat": 0.7}
GATE_WEIGHTS = {"quiet": 3, "quiet, other requests": 2, "absent topics": 1.5, "preferences": 2, "told once": 2}


@dataclass
class Example:
    fold: int
    kind: str
    meaning: bool  # Whether the embedding model was there.
    evidence: list[int]
    found: signals.Candidates | None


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


def fit_rankers(examples):
    usable = [each for each in examples if each.found and np.isin(each.found.facts["observation"], each.evidence).any()]
    networks = {}
    for name, kind in (("keywords", "keywords"), ("meaning", "meaning"), ("deep", "meaning")):
        chosen = [each for each in usable if ranker.kind_of(each.found) == kind]
        features = [each for each in chosen[0].found.features if name == "deep" or "second look" not in each]
        context, groups = list(chosen[0].found.context), []
        for each in chosen:
            found = each.found
            # Of a long reply only the first passage is the evidence. The rest was borrowed.
            target = np.zeros(len(found.facts), np.float32)
            first = np.unique(found.facts["observation"], return_index=True)[1]
            target[first] = np.isin(found.facts["observation"][first], each.evidence)
            table = np.array([found.features[feature] for feature in features], np.float32).T
            known = np.array([*(found.context[key] for key in context), 1], np.float32)
            groups.append((table, known, target / target.sum(), RANKER_WEIGHTS.get(each.kind, 1)))
        networks[name] = train(features, context, groups, **RANKER)
    return networks


def fit_gates(examples, rankers):
    """A gate learns from rankings of unseen agents, as it will meet them. `rankers` has each fold's networks."""
    groups, names = defaultdict(list), {}
    for each in examples:
        if each.found:
            ranked = ranker.rank(each.found, rankers[each.fold], deep=False)
            if each.evidence and not np.isin(each.found.facts["observation"][ranked.order[:5]], each.evidence).any():
                continue  # Neither speaking nor silence would have been right.
            measures, kind = ranker.evidence(each.found, ranked), ranker.kind_of(each.found)
            names[kind] = list(measures)
            table = np.array(list(measures.values()), np.float32).T
            groups[kind].append((table, np.ones(1, np.float32), [bool(each.evidence)], GATE_WEIGHTS.get(each.kind, 1)))
    return {f"{kind} gate": train(names[kind], [], groups[kind], **GATE) for kind in groups}


def cross_validated(examples):
    """Networks for each fold, fitted on the others; and networks fitted on everything."""
    others = [[each for each in examples if each.fold != fold] for fold in range(cases.FOLDS)]
    rankers = [fit_rankers(some) for some in others]
    held_out = [networks | fit_gates(some, rankers) for networks, some in zip(rankers, others, strict=True)]
    return held_out, fit_rankers(examples) | fit_gates(examples, rankers)


def measure(examples, held_out):
    """For each kind of case: R@5 and R@10, deep and ordinary; how often it went right; and the pointers given."""
    results = defaultdict(list)
    for each in examples:
        deep = ordinary = injected = []
        if found := each.found:
            networks = held_out[each.fold]
            ranked, ids = ranker.rank(found, networks, deep=False), found.facts["observation"]
            deep, ordinary = ids[ranker.rank(found, networks, deep=True).order].tolist(), ids[ranked.order].tolist()
            worthy = (ranker.scores(found, ranked, networks) >= ranker.THRESHOLD) & ranker.useful(found)[ranked.order]
            injected = ids[ranked.order[worthy]][:5].tolist()
        recalls = [evaluation.recall_at(k, ids, each.evidence or [-1]) for ids in (deep, ordinary) for k in (5, 10)]
        right = not set(injected).isdisjoint(each.evidence) if each.evidence else not injected
        results[each.kind, each.meaning].append([*recalls, right, len(injected)])
    return {key: np.mean(rows, axis=0).tolist() for key, rows in results.items()}, {
        k: len(v) for (k, _), v in results.items()
    }


def report(figures, counts):
    rows = []
    for kind in sorted(counts):
        meaning, keywords = figures[kind, True], figures[kind, False]
        recalls = [f"{a:.3f} / {b:.3f}" if b else "" for a, b in (meaning[:2], meaning[2:4], keywords[2:4])]
        rows.append([kind, counts[kind], *recalls[:2], meaning[4], f"{meaning[5]:.1f}", recalls[2], keywords[4]])
    header = ["Cases", "Count", "Deep R@5 / R@10", "Ordinary", "Injected, or quiet", "Memories"]
    return [*header, "No model: R@5 / R@10", "No model: injected, or quiet"], rows
