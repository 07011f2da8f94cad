"""From signals to an order: a weighted sum. No weight of a match is negative, so a better one never lowers a rank."""

from dataclasses import dataclass

import numpy as np

from recall.search import fitted, labels
from recall.search.arrays import distinct
from recall.search.candidates import Candidates
from recall.search.classifier import chance, softmax
from recall.search.labels import Label
from recall.search.query import LEANS, Query
from recall.search.signals import Signals

MATCHES = ("Keywords", "Meaning", "Neighbours", "Follow-up", "Date")  # The groups whose weights are never negative.
PERHAPS = 0.12


@dataclass
class Ranked:
    logits: np.ndarray  # One for each candidate.
    parts: np.ndarray  # Each signal's part in them.
    names: list[str]

    def scores(self) -> np.ndarray:
        """From 0 to 1: the cube root of each one's chance of being the best."""
        return np.cbrt(softmax(self.logits))

    def scores_by(self, observations: np.ndarray) -> np.ndarray:
        """As `scores`, for each candidate's whole memory."""
        memories = distinct(observations).searchsorted(observations)
        return np.cbrt(np.bincount(memories, softmax(self.logits)))[memories]

    def explain(self, numbers: list[int]) -> list[dict[str, float]]:
        """Each group's part in these candidates' rank."""
        groups = [name.partition(":")[0] for name in self.names]
        names = list(dict.fromkeys(groups))
        sums = self.parts[numbers] @ (np.array(groups)[:, None] == np.array(names))
        return [
            {name: part for name, part in zip(names, row, strict=True) if abs(part) >= 0.05} for row in sums.tolist()
        ]


def blend(query: Query) -> np.ndarray:
    """There are weights for a question about the past, a request, a question that names a speaker, and a follow-up."""
    wants = query.wants
    leans = min((wants.leaning - LEANS) * 2.5 + 0.2, 1) if query.has_earlier and wants.leaning > LEANS else 0
    bare = len(query.text.encode()) < 20  # A word or two are looked up, whatever else they might be.
    past = max(1 - wants.personal - (0 if bare else wants.telling + wants.general / 2), 0)
    alone = np.array([0, 0, 1] if query.named else [past, 1 - past, 0])
    return np.array([*alone * (1 - leans), leans], np.float32)


def weights_for(found: Candidates, name: str) -> np.ndarray:
    if not found.meaning:
        return fitted.wording()[f"keywords {name}"]
    return fitted.meaning()[name] if fitted.meaning() else fitted.wording()[f"any model {name}"]


def rank(found: Candidates, signals: Signals) -> Ranked:
    table, weights, mix = np.array(list(signals.values()), np.float32).T, weights_for(found, "rank"), blend(found.query)
    parts = table * (mix @ weights) * [mix[-1] > 0 or not name.startswith("Follow-up") for name in signals]
    if not found.query.has_earlier or mix[-1] > 0.5:
        return Ranked(parts.sum(axis=1), parts, list(signals))
    # It may be a follow-up all the same. The best of that reading get a place, behind the best of the plain one.
    leaning = table * weights[-1]
    plain, other = ((1 - PERHAPS) * softmax(parts.sum(axis=1)), PERHAPS * softmax(leaning.sum(axis=1)))
    return Ranked(np.log(plain + other + 1e-30), np.where((other > plain)[:, None], leaning, parts), list(signals))


def evidence(found: Candidates, signals: Signals, best: int) -> np.ndarray:
    """What speaks for the best candidate really answering the question."""
    matches = [
        values[best] for name, values in signals.items() if name.startswith(("Keywords", "Meaning", "Follow-up"))
    ]
    return np.array(
        [
            *matches,
            signals["Neighbours: words all around"][best],
            signals["Date: within"][best],
            -found.keywords.unseen,
            labels.chance(found.facts, Label.LASTING)[best],
        ]
    )


def answered(found: Candidates, signals: Signals, best: int) -> float:
    if not found.query.keywords and signals["Date: within"][best]:  # The date is all that was asked, and it fits.
        return 1
    *weights, bias = weights_for(found, "answer")
    holds_all = (
        signals["Keywords: share in its message"][best] > 0.99 and labels.chance(found.facts[best], Label.ASKING) < 0.5
    )
    least = holds_all * (1 if signals["Keywords: a code"][best] > 0.5 else 0.6)
    return max(float(chance(evidence(found, signals, best) @ weights + bias)), float(least))
