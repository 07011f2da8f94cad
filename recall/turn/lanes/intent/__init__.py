"""Does a message ask about the past? Its wording gets a score, and grammar rules say how high that must be."""

import re
from collections.abc import Sequence
from functools import lru_cache

from recall.turn.lanes.findings import Intent
from recall.turn.lanes.intent import grammar, lexicon, rules, wording
from recall.turn.lanes.intent.rules import RECALLING, Reading
from recall.turn.lanes.intent.sentences import ends, own_sentences, plain

# The log odds that the wording must pass. The more often a rule is right, the less the wording has to show.
BARS = {
    Reading.PERSON: -2.5,
    Reading.REFERENCE: -1.0,
    Reading.STORY: -0.5,
    Reading.PAST: -0.5,
    Reading.OWN: -1.0,
    Reading.NOT_ASKED: 3.0,
    Reading.NOT_THE_PAST: 2.25,
    Reading.NO_MEMORY_NEEDED: 2.25,
    Reading.QUOTING: float("inf"),
}

_WORD_EDGE = "0-9a-zß-ɏа-я"


def detect(text: str, phrases: Sequence[str] = ()) -> Intent:
    text = ends(text)
    if phrases and _any_of(tuple(phrases)).search(" ".join(text.casefold().split())):
        return Intent(True, "It holds one of this agent's recall phrases.")
    if not (sentences := own_sentences(text)):
        return Intent(False, f"{Reading.NOT_ASKED.value}.")
    reading, language = rules.read(sentences)
    worded = wording.weigh(sentences)
    found = worded.score > BARS[reading]
    if found == (reading in RECALLING):
        return Intent(found, f"{reading.value} ({language})." if found else f"{reading.value}.")
    kind = "a question about the past" if found else "a request that needs no memory"
    cues = " and ".join(worded.cues(1 if found else -1))
    return Intent(found, f"It is worded like {kind} (going by {cues})." if cues else f"It is worded like {kind}.")


def warm_up() -> None:
    """Everything is loaded on first use. A server does it ahead, so that no turn waits for it."""
    grammar.compile_all()
    lexicon.lexicons()
    wording.weights()


@lru_cache(maxsize=64)
def _any_of(phrases: tuple[str, ...]) -> re.Pattern[str]:
    def whole(phrase: str) -> str:
        before = f"(?<![{_WORD_EDGE}].)" if re.match(f"[{_WORD_EDGE}]", phrase) else ""
        after = f"(?![{_WORD_EDGE}])" if re.match(f"[{_WORD_EDGE}]", phrase[-1]) else ""
        # The check of the left edge comes second, so that the search can skip ahead by first letters.
        return re.escape(phrase[0]) + before + re.escape(phrase[1:]) + after

    folded = (" ".join(plain(phrase).casefold().split()) for phrase in phrases)
    return re.compile("|".join(whole(phrase) for phrase in folded if phrase) or "(?!)")
