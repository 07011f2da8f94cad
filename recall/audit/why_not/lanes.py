"""Why the lanes left out a memory that the turn could see."""

from typing import Any

from policies.policy import Policy
from recall.audit.why_not.causes import Answer, Cause
from recall.models import Outcome, Turn
from recall.search.results import Cut

AS_NOTE = "To have it come up for sure, make it a trusted note with a trigger phrase."


def without_search(turn: Turn) -> Answer:
    """For a turn in which nothing was ranked."""
    if turn.outcome == Outcome.TRIGGER_HIT:
        why = "Another note’s trigger phrase matched, and after a trigger hit nothing more is searched."
        return Answer(Cause.TRIGGER_FIRST, why, "With deep recall set to “always”, the search goes on.")
    if turn.outcome == Outcome.NO_INTENT:
        why = "The message did not seem to ask about the past, so deep recall did not run."
        return Answer(Cause.NO_INTENT, why, "Add its wording to the recall phrases, or set deep recall to “always”.")
    if turn.outcome == Outcome.DEEP_OFF:
        only_triggers = list(turn.detail.get("paths", ())) == ["trigger"]
        why = "This chat gets trigger notes only." if only_triggers else "The policy had deep recall switched off."
        return Answer(Cause.DEEP_OFF, why, AS_NOTE)
    if turn.outcome == Outcome.UNAVAILABLE:
        return Answer(Cause.UNAVAILABLE, f"Deep recall did not finish ({turn.detail.get('failure') or 'no answer'}).")
    return Answer(Cause.PASSED_OVER, "Deep recall ran, and did not use it in its answer.", AS_NOTE)


def after_search(turn: Turn, policy: Policy, entry: dict[str, Any] | None, recorded: bool) -> Answer:
    """`entry` is the memory's line among the candidates: from the record, or else from searching again."""
    cut, threshold = entry["cut"] if entry else Cut.LOW_SCORE, turn.detail["threshold"]
    if entry and cut == Cut.NEAR_COPY:
        why = "It says nearly the same as another memory, and near-copies count as one."
        return Answer(Cause.NEAR_COPY, why, other_id=entry["copy_of"])
    if cut not in (None, Cut.NO_ROOM, Cut.LOW_SCORE):
        return Answer(Cause.SMALL_TALK, f"{Cut(cut).label}. Such a message is stored, but not injected.")
    score = _score(entry, threshold, recorded)
    if turn.outcome in (Outcome.NO_INTENT, Outcome.DEEP_OFF, Outcome.UNAVAILABLE) and cut == Cut.LOW_SCORE:
        first = without_search(turn)
        return Answer(first.cause, f"{first.why} It was no pointer either. {score}", first.remedy)
    if cut == Cut.LOW_SCORE:
        return Answer(Cause.LOW_SCORE, score, AS_NOTE)
    if sum(bool(each["lane"]) for each in turn.detail["candidates"]) >= policy.max_memories:
        why = f"{score} But better memories took all the turn’s places, of which there are {policy.max_memories}."
        return Answer(Cause.NO_ROOM, why, "Raise “Memories per turn” in the policy.")
    if not recorded:
        since = "The store has changed since" if turn.detail.get("semantic") else "Only keywords were searched then"
        return Answer(Cause.NOT_FOUND_THEN, f"{score} But it was not among the turn’s candidates. {since}.")
    first = without_search(turn)
    return Answer(first.cause, f"{score} {first.why}", first.remedy)


def _score(entry: dict[str, Any] | None, threshold: float, recorded: bool) -> str:
    if entry is None:
        return f"It has too little in common with the message to be ranked at all, and the cut was {threshold:.2f}."
    digits = 3 if f"{entry['score']:.2f}" == f"{threshold:.2f}" else 2
    scored = "It scored" if recorded else "Searched again now, it scores"
    return f"{scored} {entry['score']:.{digits}f} against a cut of {threshold:.{digits}f}."
