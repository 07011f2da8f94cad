"""What the grammar rules make of a message. The steps are the same for every language in `languages/`."""

import re
from collections.abc import Iterator
from enum import Enum

from recall.text import names
from recall.turn.lanes.intent.grammar import Grammar, grammars_for

_CLAUSE = re.compile(r"[,;:](?!\d)|\s[-–]\s|[—¿]")


class Reading(Enum):
    REFERENCE = "It refers to an earlier conversation"
    PERSON = "It asks about a person by their given name"
    PAST = "It asks about something that was done or said before"
    OWN = "It asks for a fact about the user that only they could have told"
    STORY = "It tells of something about the user and asks to have it completed or confirmed"
    NOT_ASKED = "It neither asks a question nor refers to an earlier conversation"
    NOT_THE_PAST = "It asks nothing about the past, the user or someone they know"
    NO_MEMORY_NEEDED = "It asks for advice, help or the present state of something"
    QUOTING = "It asks to have a text translated or corrected"


RECALLING = frozenset({Reading.REFERENCE, Reading.PERSON, Reading.PAST, Reading.OWN, Reading.STORY})


def read(sentences: list[str]) -> tuple[Reading, str]:
    """The first reading that suggests intent, with its language, or else the last."""
    reading = Reading.NOT_ASKED
    for grammar in grammars_for(sentences):
        for reading in _readings(grammar, sentences):
            if reading in RECALLING:
                return reading, grammar.name
    return reading, ""


def _readings(grammar: Grammar, sentences: list[str]) -> Iterator[Reading]:
    """What each clause suggests. A past tense counts only in the question itself, or where that points at it."""
    tidied = [grammar.tidy(sentence) for sentence in sentences]
    if grammar.finds("quoting", tidied[0].lower()):
        yield Reading.QUOTING
        return
    for number, sentence in enumerate(tidied):
        if grammar.finds("reference", sentence.lower()):
            yield Reading.REFERENCE
        clauses = [clause.strip() for clause in _CLAUSE.split(sentence)]
        for written in clauses:
            clause = written.lower()
            if not (clause.endswith("?") or grammar.finds("question", clause)):
                continue
            if grammar.finds("no_memory", clause):
                yield Reading.NO_MEMORY_NEEDED
            elif grammar.finds("person", names.marked(written, grammar.capitalises_nouns)):
                yield Reading.PERSON
            elif grammar.finds("at_hand", clause):
                yield Reading.NO_MEMORY_NEEDED
            elif grammar.finds("past", clause):
                yield Reading.PAST
            elif grammar.finds("own", clause):
                yield Reading.OWN
            elif grammar.finds("follow_up", clause) and any(
                grammar.finds("story", told.lower()) for told in tidied[max(number - 2, 0) : number + 1]
            ):
                yield Reading.STORY
            else:
                yield Reading.NOT_THE_PAST
