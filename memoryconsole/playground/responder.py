"""The built-in responder. It is no language model: it reads the best of the hidden context back to the user."""

from collections.abc import Collection
from typing import NamedTuple

from recall.models import Lane, Outcome
from recall.turn.lines import Line
from recall.turn.record import Record

QUOTED = 3
_ANSWERS = (Lane.TRIGGER, Lane.SUMMARY, Lane.DEEP)
_WITH_NOTHING = {
    Outcome.NONE: "I looked, and I remember nothing about that.",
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
    related = [line for line in lines if line.lane == Lane.POINTER]
    news = [line for line in lines if line.lane == Lane.PROFILE and line.memory and line.memory.pk not in heard]
    if answers:
        lead, quotes = "Here is what I remember.", answers[:QUOTED]
    elif record.turn.outcome == Outcome.NONE or not (related or news):
        lead, quotes = _WITH_NOTHING.get(Outcome(record.turn.outcome), "Nothing in particular comes to mind."), []
    elif news:
        lead, quotes = "I am keeping this in mind.", [*news[: QUOTED - bool(related)], *related[:1]]
    else:
        lead, quotes = "That may have to do with this.", related[: QUOTED - 1]
    return Response(lead, quotes, [line for line in lines if line not in quotes])
