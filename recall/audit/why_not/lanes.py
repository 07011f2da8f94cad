"""Why the profile and the other lanes left out words that the turn could see."""

from dataclasses import replace

from policies.people import identities
from policies.policy import Policy
from recall.audit.why_not.causes import Answer, Cause
from recall.audit.why_not.mentions import Mention
from recall.models import Lane, Outcome, Turn
from recall.models.details import Candidate
from recall.search import search
from recall.search.results import Cut, Hit
from recall.store.passages import sentence_key
from recall.store.past import Past
from recall.store.scope import Scope
from recall.turn import context, profile
from recall.turn.lines import Line
from recall.turn.record import Record

SEARCH_DEPTH = 200
NEARLY_FULL = profile.MAX_CHARS - 100  # The budget counts each date with a time, whether or not it is shown.
_COUNTED = (Lane.TRIGGER, Lane.DEEP, Lane.POINTER)  # Towards `max_memories`.
PIN = "To have it in every turn of theirs, pin the sentence on its memory’s page."
AS_NOTE = "To have it come up for sure, make it a trusted note with a trigger phrase."
IN_HISTORY = Answer(
    Cause.IN_HISTORY,
    "It was among the newest messages of this conversation, which the model is taken to have still.",
    "If the model had lost it, the gateway should send a lower history_length.",
)
REMOVED = Answer(Cause.REMOVED, "An operator had removed this line.", "It can be put back on their page.")


def search_as_then(turn: Turn, policy: Policy, scope: Scope, text: str, limit: int = 10) -> list[Hit]:
    before = replace(scope, before_id=turn.message_id)
    return search(before, text, at=turn.at, zone=policy.zone, limit=limit, past=Past(turn.recorded_at)).hits


def left_out(turn: Turn, policy: Policy, scope: Scope, meant: Mention) -> Answer:
    memory, detail = meant.memory, turn.detail
    if answer := by_profile(turn, policy, scope, meant):
        return answer
    used_ranking = detail.threshold is not None and (policy.pointers or detail.failure == "")
    answer = _by_search(turn, policy, scope, meant) if used_ranking else _without_pointers(turn)
    if memory.trusted and memory.triggers:
        private = "trigger" in turn.detail.paths
        first = "None of its trigger phrases matched." if private else "Trigger phrases do not apply in this chat."
        if turn.outcome != Outcome.TRIGGER_HIT:
            return replace(answer, why=f"{first} {answer.why}", remedy="Add a trigger phrase." * private)
    own = turn.person and memory.person == turn.person and memory.role == "user" and policy.profile
    return replace(answer, remedy=PIN) if own and answer.remedy == AS_NOTE else answer


def by_profile(turn: Turn, policy: Policy, scope: Scope, meant: Mention) -> Answer | None:
    """For words that would have needed no search."""
    memory = meant.memory
    if not turn.person or turn.detail.paths == ["trigger"]:
        return None
    if (memory.labels or {}).get(sentence_key(meant.text)) == "removed":
        return REMOVED

    def is_meant(line: profile.Statement) -> bool:
        return line.memory.pk == memory.pk and (line.text in meant.text or meant.text in line.text)

    for line in profile.statements(replace(scope, before_id=turn.message_id), identities(turn.agent, turn.person)):
        if line.memory.stored_at > turn.recorded_at:
            continue
        if any(map(is_meant, line.replaced)):
            return Answer(Cause.OVERTAKEN, "They had changed it before this turn.", other_id=line.memory.pk)
        pinned_since = line.pinned and not (memory.pinned or sentence_key(line.text) in (memory.labels or {}))
        if line.standing and is_meant(line) and not pinned_since:
            if not policy.profile:
                why = "It belongs in their profile, which the policy had switched off, and no search brought it up."
                return Answer(Cause.PROFILE_OFF, why, "Switch the profile on in the policy.")
            given = [each for each in Record.of(turn).lines if each.lane == Lane.PROFILE]
            if len(context.render([*given, Line(Lane.PROFILE, line.text, memory)], policy.zone)) > NEARLY_FULL:
                why = "It belongs in their profile, but other lines took the room, and no search brought it up."
                return Answer(Cause.PROFILE_FULL, why, "Pin it on their page, or remove lines that no longer matter.")
    return None


def _without_pointers(turn: Turn) -> Answer:
    if turn.outcome == Outcome.TRIGGER_HIT:
        why = "Another note’s trigger phrase matched, and after a trigger hit deep recall does not run."
        return Answer(Cause.TRIGGER_FIRST, why, "Switch pointers on, or set deep recall to “always”.")
    if turn.outcome == Outcome.NO_INTENT:
        why = "The message did not seem to ask about the past, so deep recall did not run."
        return Answer(Cause.NO_INTENT, why, "Switch pointers on, or add its wording to the recall phrases.")
    if turn.outcome == Outcome.DEEP_OFF:
        only_triggers = turn.detail.paths == ["trigger"]
        why = "This chat gets trigger notes only." if only_triggers else "The policy had deep recall switched off."
        return Answer(Cause.DEEP_OFF, why, AS_NOTE)
    if turn.outcome == Outcome.UNAVAILABLE:
        return Answer(Cause.UNAVAILABLE, f"Deep recall did not finish ({turn.detail.failure or 'no answer'}).")
    return Answer(Cause.PASSED_OVER, "Deep recall ran, and did not use it in its answer.", AS_NOTE)


def _by_search(turn: Turn, policy: Policy, scope: Scope, meant: Mention) -> Answer:
    detail = turn.detail
    recorded = next((each for each in detail.candidates if each.id == meant.memory.pk), None)
    if not (recorded or turn.message):
        return Answer(Cause.LOW_SCORE, "It was not among the candidates. With no text kept, it cannot be scored.")
    if not (entry := recorded or _searched_again(turn, policy, scope, meant.memory.pk)):
        return Answer(Cause.LOW_SCORE, "It has too little in common with the message to be ranked at all.", AS_NOTE)
    score = _score(entry.score, detail.threshold or 0, "It scored" if recorded else "Searched again now, it scores")
    match entry.cut:
        case Cut.LOW_SCORE:
            return Answer(Cause.LOW_SCORE, score, AS_NOTE)
        case Cut.NEAR_COPY | Cut.ECHO:
            return Answer(Cause.NEAR_COPY, f"{Cut(entry.cut).label}, and the two count as one.", other_id=entry.copy_of)
        case Cut.OVERTAKEN:
            return Answer(Cause.OVERTAKEN, "The later one is given in its place.", other_id=entry.overtaken_by)
        case Cut.IN_HISTORY:
            return IN_HISTORY
        case Cut.REMOVED:
            return REMOVED
        case Cut.QUIET:
            return Answer(Cause.QUIET, "It read as small talk or a general question, so nothing was added.", AS_NOTE)
        case str(cut) if cut != Cut.NO_ROOM:
            return Answer(Cause.SMALL_TALK, f"{Cut(cut).label}. Such a message is stored, but not injected.")
    if not recorded:
        why = "Better memories took all the places among the turn’s candidates."
        if len(detail.candidates) >= policy.max_memories and entry.score <= min(
            each.score for each in detail.candidates
        ):
            return Answer(Cause.NO_ROOM, f"{score} {why}", AS_NOTE)
        since = "The store has changed since" if detail.semantic else "Only keywords were searched then"
        return Answer(Cause.NOT_FOUND_THEN, f"{score} But it was not among the turn’s candidates. {since}.")
    if len({each.observation_id for each in turn.recalled.all() if each.lane in _COUNTED}) >= policy.max_memories:
        why = f"{score} But better memories took all the turn’s places, of which there are {policy.max_memories}."
        return Answer(Cause.NO_ROOM, why, "Raise “Memories per turn” in the policy.")
    if entry.overtaken_by:
        why = "An old fact is never given without the later one, which was left out too."
        return Answer(Cause.OVERTAKEN, why, other_id=entry.overtaken_by)
    if not policy.pointers or (turn.outcome == Outcome.NONE and detail.steps and not turn.pointers):
        return Answer(Cause.PASSED_OVER, f"{score} Deep recall saw no answer in it.", AS_NOTE)
    why = f"{score} But the context had no room for it within its {policy.max_context_chars:,} characters."
    return Answer(Cause.NO_ROOM, why, "Allow a longer context in the policy.")


def _searched_again(turn: Turn, policy: Policy, scope: Scope, memory_id: int) -> Candidate | None:
    """A record holds only the best candidates."""
    for hit in search_as_then(turn, policy, scope, turn.text or "", SEARCH_DEPTH):
        if hit.observation.pk == memory_id:
            return Candidate(
                id=memory_id, score=hit.score, cut=hit.cut, copy_of=hit.copy_of, overtaken_by=hit.overtaken_by
            )
    return None


def _score(score: float, threshold: float, scored: str) -> str:
    digits = 3 if f"{score:.2f}" == f"{threshold:.2f}" else 2
    return f"{scored} {score:.{digits}f} against a cut of {threshold:.{digits}f}."
