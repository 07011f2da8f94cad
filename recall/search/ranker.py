"""From signals to an order, and to scores that say how likely each candidate is to matter."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from recall.search.network import Network
from recall.search.passages import Trait
from recall.search.signals import Candidates, Features

THRESHOLD = 0.5
FADE = 0.16  # Beside a sure best candidate, one that is a seventieth as likely just reaches the threshold.
_OF_THE_BEST = (
    *("Keywords: BM25", "Keywords: coverage", "Keywords: rarest", "Keyword breadth: count", "Neighbours: coverage"),
    *("Meaning: centred", "Meaning: plain", "Meaning: standing out", "Wording: like a preference", "Wording: liking"),
    *("Wording: first_person", "Wording: only_asks", "Speaker: named", "Speaker: the agent", "Date: within"),
    *("Date: told the day after", "Wording: length", "Wording: like a reaction"),
)


@dataclass
class Ranked:
    order: np.ndarray  # Numbers of candidates, best first, one for each observation.
    logits: np.ndarray  # In that order.
    network: Network
    inputs: tuple[np.ndarray, np.ndarray]

    def signals(self, candidates: list[int]) -> list[dict[str, float]]:
        """Each signal's part in these candidates' rank."""
        table, context = self.inputs
        names = [name.partition(":")[0] for name in self.network.features.tolist()]
        groups = list(dict.fromkeys(names))
        parts = self.network.parts(table[candidates], context) @ (np.array(names)[:, None] == np.array(groups))
        return [
            {name: part for name, part in zip(groups, row, strict=True) if abs(part) >= 0.005} for row in parts.tolist()
        ]


def kind_of(found: Candidates) -> str:
    return "keywords" if found.vectors is None else "meaning"


def rank(found: Candidates, networks: Mapping[str, Network], *, deep: bool) -> Ranked:
    network = networks[kind_of(found)]
    inputs = network.inputs(found.features, found.context)
    logits = network.score(*inputs)
    if deep and found.vectors is not None:
        network = networks["deep"]
        inputs = network.inputs(found.features, found.context)
        logits = (logits + network.score(*inputs)) / 2
    order = np.lexsort((-found.facts["at"], -logits))
    order = order[np.sort(np.unique(found.facts["observation"][order], return_index=True)[1])]
    return Ranked(order, logits[order], network, inputs)


def useful(found: Candidates) -> np.ndarray:
    """Which candidates may be injected at all."""
    return (found.facts["traits"] & (Trait.SMALL_TALK | Trait.DOES_NOT_KNOW) == 0) & ~found.echoes


def evidence(found: Candidates, ranked: Ranked) -> Features:
    """What shows whether the store holds anything for this question: the leaders, and how clearly they lead."""
    usable = useful(found)[ranked.order]
    order, logits = (ranked.order[usable], ranked.logits[usable]) if usable.any() else (ranked.order, ranked.logits)
    shares = np.exp(logits - logits[0])
    shares /= shares.sum()
    measures = {"share": shares[0], "entropy": -shares @ np.log(shares + 1e-9) / 3}
    names = [name for name in _OF_THE_BEST if name in found.features]
    table = np.array([found.features[name] for name in names], np.float32)[:, order]
    measures |= dict(zip(names, table[:, 0], strict=True))
    measures |= {f"{name}, on average": value for name, value in zip(names, table @ shares, strict=True)}
    return {name: np.array([value]) for name, value in (measures | found.context).items()}


def scores(found: Candidates, ranked: Ranked, networks: Mapping[str, Network]) -> np.ndarray:
    """The chance that anything here matters, faded by how far each candidate trails the best usable one."""
    gate = networks[f"{kind_of(found)} gate"]
    chance = 1 / (1 + np.exp(-np.clip(gate.score(*gate.inputs(evidence(found, ranked), {}))[0], -30, 30)))
    best = ranked.logits[useful(found)[ranked.order].argmax()]
    return chance * np.exp(FADE * np.minimum(ranked.logits - best, 0))


def raised(score: float, by: float) -> float:
    """A score whose odds have grown by this many logits."""
    return float(1 / (1 + (1 / max(score, 1e-9) - 1) * np.exp(-by)))
