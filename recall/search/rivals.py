"""Whether a later candidate has changed an earlier one's answer to this question."""

import numpy as np

from recall.search import changes, labels, ranker
from recall.search.candidates import Candidates
from recall.search.classifier import chance
from recall.search.labels import Label
from recall.search.signals import Signals
from recall.store.passages import Trait

UNRELATED, REWORDED, FLOOR, BEARS = 0.01, 0.02, 0.33, 0.3


def overtaking(found: Candidates, checked: np.ndarray, logits: np.ndarray, signals: Signals) -> np.ndarray:
    """For each of these candidates, the chance that each other one has."""
    said, facts = as_sentences(found), found.facts
    unasked = changes.overtaking(said.some(checked), said)
    *weights, bias = ranker.weights_for(found, "rival")
    chances = chance(evidence(found, checked, logits, signals, unasked) @ weights + bias)
    chances = np.minimum(chances, np.sqrt(unasked))  # No question makes sure what the two sentences hardly suggest.
    chances = np.maximum(chances, np.minimum(unasked, changes.SURE) * FLOOR)  # Nor does it rule out what they do.
    announced = labels.chance(facts, Label.CHANGING) > 0.2
    enough = np.where(announced, UNRELATED, _enough(found, checked))
    chances = np.minimum(chances * (unasked > enough), np.where(enough > UNRELATED, 0.9 * changes.LIKELY, 1))
    chances *= (unasked >= changes.LIKELY) | (_bearing(signals) > BEARS)
    # A correction that follows at once need have nothing to do with the question.
    next_door = (facts["session"][checked, None] == facts["session"]) & labels.has(facts, Label.CORRECTION)
    chances = np.maximum(chances, unasked * next_door)
    # A question about a day wants what was said then, and a list wants everything. A note was saved to stand.
    firm = facts["traits"][checked, None] & Trait.NOTE > 0
    firm |= bool(found.query.spans) or found.query.wants.list > 0.5
    return chances * ((unasked >= changes.SURE) | ~firm)


def evidence(
    found: Candidates, checked: np.ndarray, logits: np.ndarray, signals: Signals, unasked: np.ndarray
) -> np.ndarray:
    """`unasked` is the chance of a change by the two sentences alone."""
    facts, query, bearing = found.facts, found.query, _bearing(signals)
    columns = [
        *(np.log(unasked + 1e-3), unasked, labels.chance(facts, Label.CHANGING), bearing, bearing[checked, None]),
        np.clip(logits - logits[checked, None], -12, 0) / 4,
        np.log1p(np.maximum(facts["at"] - facts["at"][checked, None], 0) / 86_400).clip(0, 2),
        *(labels.chance(facts, Label.LASTING), query.asks_when, bool(query.named)),
    ]
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.float32)


def _bearing(signals: Signals) -> np.ndarray:
    return signals.get("Meaning: bears on it", signals["Keywords: share"])


def _enough(found: Candidates, checked: np.ndarray) -> np.ndarray:
    """What an unannounced change needs. The question may tell the two apart, as it does two order numbers."""
    lacks = found.held[found.own][checked, None] > found.held[found.own]
    enough = np.where(lacks[..., found.keywords.particular].any(axis=2), REWORDED if found.meaning else 1, UNRELATED)
    apart = lacks[..., found.keywords.codes].any(axis=2)
    if earlier := found.earlier_keywords:
        held = earlier.held(found.ids[found.own])[:, earlier.particular]
        apart |= (held[checked, None] > held).any(axis=2)
    return np.where(apart, 1, enough)


def as_sentences(found: Candidates) -> changes.Sentences:
    vectors = found.meaning.centred(found.vectors[found.own]) if found.meaning else None
    return changes.Sentences(found.facts, found.terms, vectors)
