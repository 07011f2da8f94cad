"""How much a message is worded like a question about the past: a logistic regression on words and their classes.

A feature is a few words or classes: "wh past i" stand in a row, "my ~ advice" in this order, "question my trait" in one
question, and "past . called" in an earlier sentence and this one.
`tests/benchmarks/fit_intent.py` fits the weights.
"""

import gzip
import json
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise, repeat
from pathlib import Path

from recall.turn.lanes.intent import lexicon
from recall.turn.lanes.intent.lexicon import Word

WEIGHTS = Path(__file__).with_name("weights.json.gz")
UNIT = 0.01  # The weights are whole numbers of this.

# The classes that say most. They are paired with all others, and the inspector has these names for them.
CUES = {
    "wh": "a question word",
    "i": "the first person",
    "me": "the first person",
    "we": "the first person",
    "my": "something of the user's own",
    "you": "the second person",
    "name": "a person's name",
    "kin": "a relative or friend",
    "past": "the past tense",
    "earlier": "an earlier time",
    "later": "a time to come",
    "say": "a word for telling",
    "recall": "a word for remembering",
    "again": "a word for repeating",
    "usually": "a habit",
    "trait": "a personal detail",
    "like": "a like or dislike",
    "that": "a pointer to something known",
    "this": "a pointer to something at hand",
    "should": "a need or duty",
    "can": "a word for what is possible",
    "would": "a wish",
    "if": "a condition",
    "advice": "a word for advice",
    "fault": "a fault or ailment",
    "live": "live data",
    "world": "general knowledge",
}
_OUTLINE = ("i", "my", "past", "you", "earlier", "name")


@dataclass(frozen=True)
class Wording:
    score: float  # Log odds, of the sentence that scored highest.
    features: set[str]

    def cues(self, sign: int) -> list[str]:
        """The two cues that did most to raise (1) or to lower (-1) the score."""
        shares: Counter[str] = Counter()
        for feature in sorted(self.features):
            for part in feature.split():
                if part in CUES:
                    shares[CUES[part]] += sign * weights().get(feature, 0)
        return [cue for cue, share in shares.most_common(2) if share > 0]


def weigh(sentences: list[str]) -> Wording:
    known = weights()
    scored = (
        Wording(sum(map(known.get, each, repeat(0))) * UNIT * scale(len(each)), each) for each in features(sentences)
    )
    return max(scored, key=lambda wording: wording.score)


def scale(count: int) -> float:
    """Keeps a long sentence from outscoring a short one by its length alone."""
    return float((300 / count) ** 0.4)


def features(sentences: list[str]) -> Iterator[set[str]]:
    """For each sentence, with the outline and the cues of the two before it."""
    earlier: deque[set[str]] = deque(maxlen=2)
    for sentence, words in zip(sentences, lexicon.read(sentences), strict=True):
        words = [["begin"], *words, ["end", "stop"] if sentence.endswith((".", "。")) else ["end"]]
        classes = [[name for name in word if name[0] not in "=-"] for word in words]
        present = {name for word in classes for name in word}
        cues = present & CUES.keys()
        form = "question" if "?" in present or "asks" in present else "open" if "wh" in present else "statement"
        outline = form + "".join(str(int(name in present)) for name in _OUTLINE)
        found = _in_order(words, classes)
        found.update([f"{outline} {name}" for name in present])
        found.update([f"{form} {cue} {name}" for cue in cues for name in present])
        pointing = {form, *cues, *present & {"it", "called"}}
        found.update([f"{cue} . {name}" for before in earlier for cue in before for name in pointing])
        earlier.append({outline, *cues})
        yield found


def _in_order(words: list[Word], classes: list[Word]) -> set[str]:
    found = {feature for word in words for feature in word}
    found.update([f"{one[-1]} {two[-1]}" for one, two in pairwise(words)])
    pairs = [[f"{a} {b}" for a in one for b in two] for one, two in pairwise(classes)]
    found.update(*pairs)
    found.update(
        [f"{pair} {c}" for each, three in zip(pairs, classes[2:], strict=False) for pair in each for c in three]
    )
    last = {name: place for place, word in enumerate(classes) for name in word}
    first = {name: place for place, word in reversed(list(enumerate(classes))) for name in word}
    found.update([f"{a} ~ {b}" for a, start in first.items() for b, end in last.items() if start < end])
    return found


@cache
def weights() -> dict[str, int]:
    found: dict[str, int] = json.loads(gzip.decompress(WEIGHTS.read_bytes()))
    return found
