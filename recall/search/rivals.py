"""Whether a later candidate has changed an earlier one's answer to this question."""

import numpy as np

from recall.search import changes, labels, ranker
from recall.search.candidates import Candidates
from recall.search.classifier import chance
from recall.search.labels import Label
from recall.search.signals import Signals
from recall.store.passages import Trait


def overtaking(found: Candidates, checked: np.ndarray, logits: np.ndarray, signals: Signals) -> np.ndarray:
    """For each of these candidates, the chance that each other one has."""
    said, facts = as_sentences(found), found.facts
    unasked = changes.overtaking(said.some(checked), said)
    *weights, bias = ranker.weights_for(found, "rival")
    chances = chance(evidence(found, checked, logits, signals, unasked) @ weights + bias) * (unasked > 0)
    # A correction that follows at once need have nothing to do with the question.
    next_door = (facts["session"][checked, None] == facts["session"]) & labels.has(facts, Label.CORRECTION)
    chances = np.maximum(chances, unasked * next_door)
    # A question about a day wants what was said then, and a list wants everything. A note was saved to stand.
    firm = facts["traits"][checked, None] & ~facts["traits"] & Trait.NOTE > 0
    firm |= bool(found.query.spans) or found.query.wants.list > 0.5
    return chances * ((unasked >= changes.SURE) | ~firm)


def evidence(
    found: Candidates, checked: np.ndarray, logits: np.ndarray, signals: Signals, unasked: np.ndarray
) -> np.ndarray:
    """`unasked` is the chance of a change by the two sentences alone."""
    facts, keywords, query = found.facts, found.keywords, found.query
    # The question may tell the two apart, as with two order numbers, or a sister's birthday and a brother's.
    held = found.held[found.own]
    lacks = np.maximum(held[checked, None] - held, 0) @ (keywords.share * keywords.particular)
    changing, bearing = labels.chance(facts, Label.CHANGING), signals.get("Meaning: bears on it", held @ keywords.share)
    columns = [
        *(np.log(unasked + 1e-3), unasked, lacks, lacks * changing, changing, bearing, bearing[checked, None]),
        np.clip(logits - logits[checked, None], -12, 0) / 4,
        np.log1p(np.maximum(facts["at"] - facts["at"][checked, None], 0) / 86_400).clip(0, 2),
        *(labels.chance(facts, Label.LASTING), query.asks_when, bool(query.named)),
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


def as_sentences(found: Candidates) -> changes.Sentences:
    vectors = found.meaning.centred(found.vectors[found.own]) if found.meaning else None
    return changes.Sentences(found.facts, found.terms, vectors)
