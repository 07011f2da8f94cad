"""The built-in responder. It is no language model: it reads the best of the hidden context back to the user."""

from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from recall.models import Lane, Outcome
from recall.search.results import Cut
from recall.turn import forgetting
from recall.turn.lines import Line
from recall.turn.record import Record

QUOTED = 3
LIKELY = 0.55  # The score from which a line that answers nothing is still worth saying aloud.
CLOSEST = 0.33  # The same after a question, where it is offered as a guess.
NEARLY = 0.75  # The share of the best answer's score that a further one needs.
NEW_FOR = timedelta(hours=12)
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
    nothing = _WITH_NOTHING.get(Outcome(record.turn.outcome), "Nothing in particular comes to mind.")
    if not record.context:
        return (
            Response(nothing, [], [])
            if record.turn.outcome in _WITH_NOTHING and not record.turn.shadow
            else WITHOUT_MEMORY
        )
    lines = [line for line in record.lines if line.memory or line.lane == Lane.SUMMARY]
    notices = [line.text for line in record.lines if line.lane == Lane.NOTICE]
    related = _related(record, lines)
    quotes: list[Line]
    if forgetting.FORGOTTEN in notices or forgetting.THIS_ONLY in notices:
        lead, quotes = "Done. That is out of my memory.", []
    elif forgetting.NOT_FOUND in notices:
        lead, quotes = "I could not tell what you want me to forget, so I have forgotten nothing.", []
    elif forgetting.NOT_ALL in notices:
        lead, quotes = "To have me forget everything about you, send /active-memory forget all.", []
    elif quotes := _answers(lines):
        lead = "Here is what I remember."
    elif record.turn.outcome == Outcome.NONE:
        lead, quotes = "I am not sure, but this comes closest." if related else nothing, related
    else:
        quotes = _unheard(record, lines, related, heard)
        lead = "I am keeping this in mind." if quotes else nothing
    return Response(lead, quotes, [line for line in lines if line not in quotes])


def _answers(lines: list[Line]) -> list[Line]:
    """A model's summary, or else the best lines, each after whatever has changed it."""
    if summary := [line for line in lines if line.lane == Lane.SUMMARY]:
        return summary
    found = sorted((line for line in lines if line.lane in (Lane.TRIGGER, Lane.DEEP)), key=lambda line: -line.score)
    best = [line for line in found if line.score >= found[0].score * NEARLY]
    changes = {line.overtaken_by for line in best}
    later = [line for line in lines if line.memory and line.memory.pk in changes]
    return (later + [line for line in best if line not in later])[:QUOTED]


def _related(record: Record, lines: list[Line]) -> list[Line]:
    candidates = record.turn.detail.candidates
    if any(each.cut == Cut.QUIET for each in candidates):  # The message needs no memory.
        return []
    least = CLOSEST if record.turn.outcome == Outcome.NONE else LIKELY
    likely = dict.fromkeys(each.id for each in candidates if each.score >= least)
    return [line for pk in likely for line in lines if line.memory and line.memory.pk == pk][: QUOTED - 1]


def _unheard(record: Record, lines: list[Line], related: list[Line], heard: Collection[int]) -> list[Line]:
    """What has just joined the profile, and what the message touches. No line of the profile is said twice."""
    since, standing = record.turn.at - NEW_FOR, [line for line in lines if line.lane == Lane.PROFILE]
    said = [line for line in standing if line.memory and line.memory.pk in heard]
    news = [line for line in standing if line.memory and line.memory.at > since and line not in related]
    return [line for line in news + related if line not in said][:QUOTED]
