"""Measuring each candidate by every signal. Each is named "Group: detail"."""

import numpy as np

from recall.search import labels
from recall.search.arrays import distinct
from recall.search.candidates import DAY, REACH, Candidates
from recall.search.labels import Label
from recall.search.matching import Meaning
from recall.store.passages import Trait

Signals = dict[str, np.ndarray]

SPELLING = "Keywords: share, allowing for spelling"
ALIKE = 0.15  # Two sentences of one message are taken to have this cosine.


def measure(found: Candidates) -> Signals:
    """All that needs no candidate's terms. `refine` adds the rest."""
    facts, around, same = found.facts, found.around, found.same
    messages, rows, sides = around["observation"], np.arange(len(facts)), np.arange(-REACH, REACH + 1)
    earlier, later = (~same & (found.window > 0) & side for side in (sides < 0, sides > 0))
    # The nearest other message on each side, and what the same speaker said before.
    before = earlier & (messages == messages[rows, np.maximum(same.argmax(axis=1) - 1, 0)][:, None])
    after = later & (messages == messages[rows, -1 - np.maximum(same[:, ::-1].argmax(axis=1) - 1, 0)][:, None])
    voice = (around["speaker"] == facts["speaker"][:, None]) & (
        (around["traits"] ^ facts["traits"][:, None]) & Trait.REPLY == 0
    )
    parts = {"message before": before, "speaker's last": earlier & voice}
    signals = _words(found, parts)
    if found.meaning:
        parts |= {"question before": before & (around["traits"] & Trait.QUESTION > 0), "message after": after}
        signals |= _meaning(found, found.meaning, parts | {"sentence before": same & (sides == -1)})
    signals |= _standing(found, facts) | _dates(found, facts)
    if (note := facts["traits"] & Trait.NOTE > 0).any():
        # A note answers no message that happens to lie beside it. Its own match stands in for its surroundings.
        own = {"words": signals["Keywords: share"], "meaning": signals.get("Meaning: bears on it", 0)}
        for name in [name for name in signals if name.startswith("Neighbours")]:
            stands_in = own[name.split()[1]] if name.endswith(("around", "session", "last")) else 0
            signals[name] = np.where(note, stands_in, signals[name])
    return signals


def refine(found: Candidates, signals: Signals) -> Signals:
    keywords = found.keywords
    return signals | {SPELLING: np.maximum(found.held[found.own], keywords.nearly(found.terms)) @ keywords.share}


def _words(found: Candidates, parts: dict[str, np.ndarray]) -> Signals:
    keywords, facts, earlier = found.keywords, found.facts, found.earlier_keywords
    own, around = found.held[found.own], found.held[found.window]
    masks = np.stack([found.same, *parts.values(), found.window > 0], axis=1, dtype=np.float32)
    in_message, *beside, anywhere = (np.minimum(masks @ around, 1) @ keywords.share).T
    share = own @ keywords.share
    return {
        "Keywords: share": share,
        SPELLING: share,
        "Keywords: the only exact match": (share > 0.999) * keywords.uniqueness,
        "Keywords: a code": own @ (keywords.share * keywords.codes),
        "Keywords: share in its message": in_message,
        **{f"Neighbours: words of the {name}": each for name, each in zip(parts, beside, strict=True)},
        "Neighbours: words all around": anywhere,
        "Neighbours: words of the session": keywords.in_sessions(facts["session"]),
        "Follow-up: words": np.log1p(earlier.held(found.ids[found.own]) @ earlier.rarity) / 2 if earlier else 0 * share,
    }


def _meaning(found: Candidates, meaning: Meaning, parts: dict[str, np.ndarray]) -> Signals:
    cosines = meaning.cosines(found.vectors) * 3
    # A passage that has not been embedded yet gets the cosine that its keywords make likely.
    waiting = cosines[:, 0] == 0
    cosines[waiting] = 1.8 * np.sqrt(found.held[waiting] @ found.keywords.share)[:, None]
    alike, bearing, leaning = cosines[found.own].T
    both = (cosines[:, 0] + cosines[:, 1]) / 2
    around, sentences = both[found.window.T], found.same.sum(axis=1)
    beside = [np.maximum(around * part.T, 0).max(axis=0) for part in parts.values()]
    sessions = distinct(found.facts["session"]).searchsorted(found.facts["session"])
    in_session = np.zeros(len(sessions), np.float32)
    np.maximum.at(in_session, sessions, both[found.own])
    return {
        "Meaning: of its whole message": (around * found.same.T).sum(axis=0)
        / np.sqrt(sentences * (1 + ALIKE * (sentences - 1))),
        "Meaning: alike": alike,
        "Meaning: bears on it": bearing,
        "Meaning: bears on it, and lasts": np.maximum(bearing, 0) * labels.chance(found.facts, Label.LASTING),
        "Meaning: bears on it, and stands": np.maximum(bearing, 0) * labels.has(found.facts, labels.STANDING),
        **{f"Neighbours: meaning of the {name}": each for name, each in zip(parts, beside, strict=True)},
        "Neighbours: meaning all around": around.sum(axis=0) / np.maximum((found.window > 0).sum(axis=1), 3),
        "Neighbours: meaning of the session": in_session[sessions],
        "Follow-up: meaning": leaning * (found.query.earlier_reading is not None),
    }


def _standing(found: Candidates, facts: np.ndarray) -> Signals:
    """Who said it, and what kind of sentence it is, whatever is asked."""
    query, reply = found.query, facts["traits"] & Trait.REPLY > 0
    named, exact = query.names_speaker_of(facts), facts["traits"] & (Trait.NUMBER | Trait.NAME) > 0
    theirs = (found.asker.wrote(facts) | (facts["traits"] & Trait.NOTE > 0)) & (not query.named)
    return {
        "Speaker: named": named,
        "Speaker: named first": facts["speaker"] == (query.named[0] if query.named else -1),
        "Speaker: the asker": theirs,
        "Speaker: the asker, about themselves": theirs & query.about_self,
        "Speaker: the agent": reply & ~named,
        "Speaker: the agent, with a name or number": reply & ~named & exact,
        "Statement: lasting": labels.chance(facts, Label.LASTING),
        "Statement: a constraint": labels.has(facts, Label.CONSTRAINT),
        "Statement: an instruction": labels.has(facts, Label.INSTRUCTION),
        "Statement: a change": labels.chance(facts, Label.CHANGING),
        "Wording: only asks": labels.chance(facts, Label.ASKING),
        "Wording: pasted or invented": found.foreign,
        "Wording: says nothing": labels.has(facts, Label.SMALL_TALK | Label.DOES_NOT_KNOW | Label.ASKS_PAST),
        "Wording: length": np.log1p(np.minimum(facts["length"], 14)) - 2,
        "Wording: length of its message": np.log1p((found.around["length"] * found.same).sum(axis=1)) - 2,
        "Wording: a name or number": exact,
    }


def _dates(found: Candidates, facts: np.ndarray) -> Signals:
    at, tells_when = facts["at"], facts["traits"] & Trait.TIME > 0
    within, near = np.zeros((2, len(at)))
    for start, stop, _ in found.query.spans:
        # People tell of a day on that day, or soon after.
        days = np.maximum(start - at, 0) * 4 / DAY + np.maximum(at - stop - DAY * tells_when, 0) / DAY
        within, near = np.maximum(within, days == 0), np.maximum(near, np.exp(-days / 10))
    return {"Date: within": within, "Date: near": near, "Date: tells when": tells_when & found.query.asks_when}
