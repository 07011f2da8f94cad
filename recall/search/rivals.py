"""Whether a later candidate has changed an earlier one's answer to this question."""

import numpy as np

from recall.search import changes, labels, ranker
from recall.search.candidates import REACH, Candidates
from recall.search.classifier import chance
from recall.search.labels import Label
from recall.search.signals import Signals
from recall.store.passages import Trait

UNRELATED, REWORDED = 0.01, 0.02  # The least that the two sentences alone must suggest. See `_enough`.
ASIDE = 0.1  # The same for a sentence that does not bear on the question.


def overtaking(found: Candidates, checked: np.ndarray, logits: np.ndarray, signals: Signals) -> np.ndarray:
    """For each of these candidates, the chance that each other one has."""
    said = as_sentences(found)
    facts = said.facts
    unasked, announced = changes.overtaking(said.some(checked), said), labels.chance(facts, Label.CHANGING) > 0.2
    *weights, bias = ranker.weights_for(found, "rival")
    chances = chance(evidence(found, checked, logits, signals, unasked) @ weights + bias)
    # No question makes sure what the two sentences hardly suggest, nor rules out what they do.
    chances = chances.clip(np.minimum(unasked, changes.SURE) * np.where(announced, 0.33, 0.15), np.sqrt(unasked))
    enough = np.where(announced, UNRELATED, _enough(found, checked))
    # What needs more proof may be shown beside the old fact, but never takes its place as the answer.
    bears = (unasked >= changes.SURE) | (_bearing(signals) > np.where(announced, 0.3, 0.5))
    enough = np.where(bears, enough, np.maximum(enough, ASIDE))
    chances = np.where(enough > UNRELATED, np.minimum(chances, 0.9 * changes.LIKELY), chances) * (unasked > enough)
    # A correction that follows at once need have nothing to do with the question.
    next_door = (facts["session"][checked, None] == facts["session"]) & labels.has(facts, Label.CORRECTION)
    chances = np.maximum(chances, unasked * next_door)
    # A question about a day wants what was said then, and a list wants everything. A note was saved to stand.
    firm = (facts["traits"][checked, None] & Trait.NOTE > 0) | bool(found.query.spans) | (found.query.wants.list > 0.5)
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
    # "Wait, that was the old one. It is 14 now": the sentence after a correction is a part of it.
    facts = found.facts.copy()
    facts["label"] |= found.around[:, REACH - 1]["label"] & Label.CORRECTION * found.same[:, REACH - 1]
    return changes.Sentences(facts, found.terms, vectors)
