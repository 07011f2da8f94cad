"""The built-in responder. It is no language model: it reads the best of the hidden context back to the user."""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from recall.models import Lane, Outcome
from recall.turn.lines import Line
from recall.turn.record import Record

QUOTED = 3
LIKELY = 0.75  # The score from which a line that answers nothing is still worth saying aloud.
NEW_FOR = timedelta(hours=12)
_ANSWERS = (Lane.TRIGGER, Lane.SUMMARY, Lane.DEEP)
_WITH_NOTHING = {
    Outcome.NONE: "I looked, and found nothing that answers that.",
    Outcome.UNAVAILABLE: "I could not search my memory this time.",
    Outcome.NO_INTENT: "I had no need to look anything up.",
}


class Response(NamedTuple):
    lead: str
    quotes: list[Line]
    rest: list[Line]  # What else the context holds, the profile included. It is folded away.


WITHOUT_MEMORY = Response("I was given no memories to go on.", [], [])


def respond(record: Record, heard: Collection[int]) -> Response:
    """`heard` are the memories whose profile lines an earlier reply in this session has had."""
    if not record.context:
        nothing = not record.turn.shadow and _WITH_NOTHING.get(Outcome(record.turn.outcome))
        return Response(nothing, [], []) if nothing else WITHOUT_MEMORY
    lines = [line for line in record.lines if line.memory or line.lane == Lane.SUMMARY]
    answers = [line for line in lines if line.lane in _ANSWERS]
    likely = [each.id for each in record.turn.detail.candidates if each.score >= LIKELY]
    by_memory = {line.memory.pk: line for line in reversed(lines) if line.memory}
    related = [by_memory[pk] for pk in likely if pk in by_memory][: QUOTED - 1]
    # A line that has just joined the profile shows that it is at work. The others speak up when a message touches them.
    fresh = {pk for pk, line in by_memory.items() if line.memory and record.turn.at - line.memory.at < NEW_FOR}
    news = [
        line for line in lines if line.lane == Lane.PROFILE and line.memory and line.memory.pk in fresh - set(heard)
    ]
    del news[1:]
    if answers:
        lead, quotes = "Here is what I remember.", answers[:QUOTED]
    elif record.turn.outcome == Outcome.NONE:
        lead, quotes = (
            ("I am not sure, but this comes closest.", related) if related else (_WITH_NOTHING[Outcome.NONE], [])
        )
    elif related or news:
        lead, quotes = "I am keeping this in mind.", news + [line for line in related if line not in news]
    else:
        lead, quotes = _WITH_NOTHING.get(Outcome(record.turn.outcome), "Nothing in particular comes to mind."), []
    return Response(lead, quotes, [line for line in lines if line not in quotes])
