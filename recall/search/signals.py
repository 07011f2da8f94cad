"""Measuring each candidate by every signal. Each is named "Group: detail"."""

import numpy as np

from recall.search import labels
from recall.search.candidates import DAY, REACH, Candidates
from recall.search.labels import Label
from recall.store.passages import Trait

Signals = dict[str, np.ndarray]


def measure(found: Candidates) -> Signals:
    window, facts = found.window, found.facts
    messages, same = found.around["observation"], found.same
    rows, sides = np.arange(len(window)), np.arange(window.shape[1]) - REACH
    # The nearest other message on each side.
    before = messages == messages[rows, np.maximum(same.argmax(axis=1) - 1, 0)][:, None]
    after = messages == messages[rows, -1 - np.maximum(same[:, ::-1].argmax(axis=1) - 1, 0)][:, None]
    before, after = before & ~same & (sides < 0), after & ~same & (sides > 0)
    asked = before & (found.around["traits"] & Trait.QUESTION > 0)
    parts = {"message": same, "message before": before, "question before": asked, "message after": after}
    signals = _words(found, parts) | _meaning(found, parts) | _standing(found, facts) | _dates(found, facts)
    if (note := facts["traits"] & Trait.NOTE > 0).any():
        # A note answers no message that happens to lie beside it. Its own match stands in for its surroundings.
        own = {"words": signals["Keywords: share"], "meaning": signals.get("Meaning: bears on it", 0)}
        for name in [name for name in signals if name.startswith("Neighbours")]:
            around = own[name.split()[1]] if name.endswith(("around", "session")) else 0
            signals[name] = np.where(note, around, signals[name])
    return signals


def _words(found: Candidates, parts: dict[str, np.ndarray]) -> Signals:
    keywords, facts = found.keywords, found.facts
    own, around = found.held[found.own], found.held[found.window.T]
    covered = {name: (around * part.T[..., None]).max(axis=0) for name, part in parts.items()}
    earlier = found.earlier_keywords
    return {
        "Keywords: BM25": np.log1p(own @ keywords.rarity / (0.7 + facts["length"] / 25)) / 2,
        "Keywords: share": own @ keywords.share,
        "Keywords: the only exact match": (own @ keywords.share > 0.999) * keywords.uniqueness,
        "Keywords: a code": (own * keywords.share * keywords.codes).sum(axis=1),
        "Keywords: share, allowing for spelling": np.maximum(own, keywords.nearly(found.terms)) @ keywords.share,
        "Keywords: share in its message": covered.pop("message") @ keywords.share,
        **{f"Neighbours: words of the {name}": each @ keywords.share for name, each in covered.items()},
        "Neighbours: words all around": around.max(axis=0) @ keywords.share,
        "Neighbours: words of the session": keywords.in_sessions(facts["session"]),
        "Follow-up: words": np.log1p(earlier.held(found.ids[found.own]) @ earlier.rarity) / 2
        if earlier
        else 0 * facts["at"],
    }


def _meaning(found: Candidates, parts: dict[str, np.ndarray]) -> Signals:
    if found.meaning is None or found.vectors is None:
        return {}
    cosines = found.vectors @ found.meaning.vectors.T * 3
    # A passage that has not been embedded yet gets the cosine that its keywords make likely.
    waiting = ~cosines.any(axis=1)
    cosines[waiting] = 1.8 * np.sqrt(found.held[waiting] @ found.keywords.share)[:, None]
    alike, bearing, leaning = cosines[found.own].T
    around = cosines[:, :2].mean(axis=1)[found.window]
    best = {name: np.maximum(around * part, 0).max(axis=1) for name, part in parts.items()}
    whole = (parts["message"][:, None].astype(np.float32) @ found.vectors[found.window])[:, 0]
    return {
        "Meaning: of its whole message": (around * parts["message"]).sum(axis=1)
        / np.maximum(np.sqrt(np.vecdot(whole, whole)), 1),
        "Meaning: alike": alike,
        "Meaning: bears on it": bearing,
        "Meaning: best in its message": best.pop("message"),
        **{f"Neighbours: meaning of the {name}": each for name, each in best.items()},
        "Neighbours: meaning all around": around.sum(axis=1) / np.maximum((found.window > 0).sum(axis=1), 3),
        "Follow-up: meaning": leaning * (found.query.earlier_vector is not None),
    }


def _standing(found: Candidates, facts: np.ndarray) -> Signals:
    """Who said it, and what kind of sentence it is, whatever is asked."""
    query, reply = found.query, facts["traits"] & Trait.REPLY > 0
    named = query.names_speaker_of(facts)
    return {
        "Speaker: named": named,
        "Speaker: the asker": (found.asker.wrote(facts) | (facts["traits"] & Trait.NOTE > 0)) & (not query.named),
        "Speaker: the agent": reply & ~named,
        "Statement: lasting": labels.chance(facts, Label.LASTING),
        "Statement: a constraint": labels.has(facts, Label.CONSTRAINT),
        "Statement: an instruction": labels.has(facts, Label.INSTRUCTION),
        "Statement: a change": labels.chance(facts, Label.CHANGING),
        "Wording: only asks": labels.chance(facts, Label.ASKING),
        "Wording: pasted or invented": found.foreign,
        "Wording: says nothing": labels.has(facts, Label.SMALL_TALK | Label.DOES_NOT_KNOW | Label.ASKS_PAST),
        "Wording: length": np.log1p(np.minimum(facts["length"], 14)) - 2,
        "Wording: a name or number": facts["traits"] & (Trait.NUMBER | Trait.NAME) > 0,
    }


def _dates(found: Candidates, facts: np.ndarray) -> Signals:
    at, tells_when = facts["at"], facts["traits"] & Trait.TIME > 0
    within, near = np.zeros((2, len(at)))
    for start, stop, _ in found.query.spans:
        # People tell of a day on that day, or soon after.
        days = np.maximum(start - at, 0) * 4 / DAY + np.maximum(at - stop - DAY * tells_when, 0) / DAY
        within, near = np.maximum(within, days == 0), np.maximum(near, np.exp(-days / 10))
    return {"Date: within": within, "Date: near": near, "Date: tells when": tells_when & found.query.asks_when}
