"""From signals to an order, and to scores that say how likely each candidate is to matter.

There are three sets of networks: for keywords alone, with meaning, and for deep recall. In each, `rank` orders the
candidates, `gate` says whether the store holds anything for this message, and `keep` how far down the order that goes.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from recall.search.arrays import Features, repeats, shapes_of
from recall.search.network import Network
from recall.search.signals import Candidates
from recall.store.passages import Trait

THRESHOLD = 0.5
FEW = 12  # Candidates.
JUDGED = 12  # So many leaders get a score of their own. The rest fade from the last of them.
_TELLING = (
    *("Keywords: BM25", "Keywords: coverage", "Keywords: rarest", "Keyword breadth: count", "Neighbours: coverage"),
    *("Meaning: centred", "Meaning: plain", "Meaning: standing out", "Wording: like a preference", "Wording: liking"),
    *("Wording: first_person", "Wording: only_asks", "Speaker: named", "Speaker: the agent", "Date: within"),
    *("Date: told the day after", "Wording: length", "Wording: like a reaction", "Neighbours: words asked"),
    *(
        "Wording: like a question",
        "Wording: like a command",
        "Wording: past",
        "Neighbours: words -1",
        "Neighbours: meaning -1",
        "Keywords: the rarest is missing",
    ),
    *("Meaning: same topic", "Meaning: against the best", "Keywords: against the best", "Wording: like a constraint"),
    *("Keywords: a particular is missing", "Keyword breadth: missing", "Meaning: second look, like the leaders"),
)


@dataclass
class Ranked:
    mode: str
    order: np.ndarray  # Numbers of candidates, best first, one for each observation.
    logits: np.ndarray  # In that order.
    repeated: np.ndarray  # Which of them seem to be further copies of a better one.
    network: Network
    inputs: tuple[np.ndarray, np.ndarray]

    def signals(self, candidates: list[int]) -> list[dict[str, float]]:
        """Each signal's part in these candidates' rank."""
        table, context = self.inputs
        names, members = self.network.groups
        parts = self.network.parts(table[candidates], context) @ members
        return [
            {name: part for name, part in zip(names, row, strict=True) if abs(part) >= 0.005} for row in parts.tolist()
        ]

    def lift(self, by: np.ndarray) -> None:
        """Add to each one's logit, and order them again."""
        again = np.argsort(-(self.logits + by), kind="stable")
        self.order, self.logits, self.repeated = self.order[again], (self.logits + by)[again], self.repeated[again]


def rank(found: Candidates, networks: Mapping[str, Network], *, deep: bool) -> Ranked:
    mode = "keywords" if found.vectors is None else "deep" if deep else "meaning"
    network = networks[f"{mode} rank"]
    inputs = network.inputs(found.features, found.context)
    logits = network.score(*inputs)
    order = np.lexsort((-found.facts["observation"], -found.facts["at"], -logits))
    order = order[np.sort(np.unique(found.facts["observation"][order], return_index=True)[1])]
    return Ranked(mode, order, logits[order], repeats(shapes_of(found.facts)[order]), network, inputs)


def useful(found: Candidates) -> np.ndarray:
    """Which candidates may be injected at all."""
    return (found.facts["traits"] & (Trait.SMALL_TALK | Trait.DOES_NOT_KNOW) == 0) & ~found.echoes


def evidence(found: Candidates, ranked: Ranked) -> tuple[np.ndarray, Features, Features]:
    """The places of the usable leaders in the order, what the gate reads of them, and what `keep` reads of each."""
    places = np.flatnonzero(useful(found)[ranked.order] & ~ranked.repeated)
    places = places if len(places) else np.zeros(1, int)
    behind = ranked.logits[places] - ranked.logits[places[0]]
    shares = np.exp(behind) / np.exp(behind).sum()
    names = [name for name in _TELLING if name in found.features]
    table = np.array([found.features[name] for name in names], np.float32)[:, ranked.order[places]]
    turn = {"share": shares[0], "entropy": -shares @ np.log(shares + 1e-9) / 3, **found.context}
    turn |= dict(zip(names, table[:, 0], strict=True))
    turn |= {f"{name}, on average": value for name, value in zip(names, table @ shares, strict=True)}
    each = dict(zip(names, table[:, :JUDGED], strict=True)) | {"behind": np.maximum(behind[:JUDGED], -12) / 3}
    each["share"] = np.log(shares[:JUDGED] + 1e-5) / 3
    return places[:JUDGED], dict(zip(turn, np.array([list(turn.values())]).T, strict=True)), each


def scores(found: Candidates, ranked: Ranked, networks: Mapping[str, Network]) -> np.ndarray:
    """For each place in the order: the chance that anything here matters, or that this one does too if lower."""
    places, turn, each = evidence(found, ranked)
    gate, keep = networks[f"{ranked.mode} gate"], networks[f"{ranked.mode} keep"]
    chance = _chance(gate.score(*gate.inputs(turn, {})))[0]
    if found.query.traits & Trait.SMALL_TALK and not found.query.span:
        chance = min(chance, THRESHOLD / 2)
    dated = found.features["Date: within"] | found.features["Date: told the day after"]
    if not found.query.keywords and dated[ranked.order[places[0]]]:  # The date is all that was asked, and it fits.
        chance = max(chance, 0.9)
    own = np.ones(len(ranked.order))
    own[places[1:]] = _chance(keep.score(*keep.inputs(each, found.context)))[1:]
    if ranked.mode == "keywords" and len(found.facts) < FEW:
        # With so little to go by, merely standing next to a match must not be enough.
        answers = found.features["Neighbours: answers a question"] | (found.facts["traits"] & Trait.REPLY > 0)
        bystanders = ~(found.matches.any(axis=1) | dated | answers)[ranked.order]
        own[places[1:]] *= np.where(bystanders[places[1:]], THRESHOLD, 1)
    own = np.minimum.accumulate(own)
    own[places[-1] :] *= np.exp((ranked.logits[places[-1] :] - ranked.logits[places[-1]]) / 2)
    return np.minimum(chance * own**0.1, own)  # The small power only keeps equal scores apart.


def _chance(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logits.astype(float), -30, 30)))
