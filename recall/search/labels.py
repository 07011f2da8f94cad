"""What kind of sentence a passage is. It is worked out once, with its vector, and kept as the bits of one number."""

from collections.abc import Sequence

import numpy as np

from recall.search.classifier import CHANGES, MESSAGES, SENTENCES, grams
from recall.store.passages import Trait


class Label:
    """Flags, and then chances in eight steps. 0 stands for a passage that has not been read yet."""

    INSTRUCTION, CONSTRAINT, NAME, IDENTITY, FACT, WITHDRAWAL, CHANGE = (1 << bit for bit in range(7))
    READ, SMALL_TALK, DOES_NOT_KNOW, CORRECTION, ASKS_PAST, FICTION = (1 << bit for bit in range(8, 14))
    LASTING, ASKING, CHANGING, FOREIGN, CERTAINTY = range(14, 29, 3)  # Where each chance begins.


KINDS = {
    "instruction": Label.INSTRUCTION,
    "constraint": Label.CONSTRAINT,
    "name": Label.NAME,
    "identity": Label.IDENTITY,
    "fact": Label.FACT,
    "withdrawal": Label.WITHDRAWAL,
}
LASTING_KINDS = sum(KINDS.values())
STANDING = Label.INSTRUCTION | Label.CONSTRAINT | Label.NAME  # What a profile is made of.
# The chance that each kind needs. A sentence may be of several, and a missed allergy costs more than a needless line.
_ENOUGH = {"instruction": 0.35, "constraint": 0.25, "name": 0.25, "identity": 0.25, "fact": 0.4, "withdrawal": 0.4}


def of(vectors: np.ndarray | None, texts: Sequence[str], traits: np.ndarray) -> np.ndarray:
    buckets = list(map(grams, texts))
    kind, wants = SENTENCES.chances(buckets, vectors), MESSAGES.chances(buckets, vectors)
    changing = CHANGES.chances(buckets, vectors)["change"]
    note, reply, quoted = (traits & trait > 0 for trait in (Trait.NOTE, Trait.REPLY, Trait.QUOTED))
    lasting = np.where(note, 1, sum(kind[name] for name in KINDS))
    foreign = np.where(note, 0, np.maximum(kind["unreal"] + kind["other"], quoted))
    forgets = wants["forget_last"] + wants["forget_topic"] + wants["forget_figure"] * (lasting < 0.9) > 0.7
    own, idle = ~(note | reply | quoted | forgets), (lasting < 0.3) & (traits & Trait.NUMBER == 0)
    flags = {bit: own & (kind[name] > _ENOUGH[name]) for name, bit in KINDS.items()}
    flags[Label.FACT] |= own & (lasting > 0.6) & ~np.any(list(flags.values()), axis=0)
    # "Forget the jokes" ends a rule. A withdrawal is no line of a profile, so it does no harm if more was meant.
    flags[Label.WITHDRAWAL] = ~(note | reply | quoted) & (kind["withdrawal"] > _ENOUGH["withdrawal"])
    flags |= {
        Label.CHANGE: own & (changing > 0.5) & (lasting > 0.3),
        Label.SMALL_TALK: idle & ((kind["chat"] + wants["chat"]) / 2 > 0.5),
        Label.DOES_NOT_KNOW: reply & (wants["unknown"] > 0.5),
        Label.CORRECTION: ~(note | reply) & (wants["correction"] > 0.35),
        Label.ASKS_PAST: ~note
        & (lasting < 0.3)
        & (wants["recall"] + wants["list"] + wants["overview"] + wants["resume"] > 0.6),
        Label.FICTION: ~note & (kind["unreal"] > 0.6),
    }
    chances = {
        Label.LASTING: lasting,
        Label.ASKING: ~note * (kind["question"] + kind["order"]),
        Label.CHANGING: changing,
        Label.FOREIGN: foreign,
        Label.CERTAINTY: (kind["instruction"] + kind["constraint"] + kind["name"] + kind["identity"]) ** 2,
    }
    steps = sum(np.rint(np.minimum(each, 1) * 7).astype(np.int32) << place for place, each in chances.items())
    return np.array(Label.READ + steps + sum(bit * each for bit, each in flags.items()), np.int32)


def chance(facts: np.ndarray | np.void, place: int) -> np.ndarray:
    return (facts["label"] >> place & 7).astype(np.float32) / 7


def has(facts: np.ndarray, flags: int) -> np.ndarray:
    return facts["label"] & flags > 0


def framed(facts: np.ndarray, before: np.ndarray) -> np.ndarray:
    """Which follow words such as "Let's pretend." or "Fix this email:". `before` has a row of passages for each."""
    leads_in = (before["traits"] & Trait.COLON > 0) & ~has(before, LASTING_KINDS)
    leads_in &= chance(before, Label.ASKING) + chance(before, Label.FOREIGN) > 0.6
    earlier = (before["observation"] == facts["observation"][:, None]) & (before["start"] < facts["start"][:, None])
    return (earlier & (leads_in | has(before, Label.FICTION))).any(axis=1)
