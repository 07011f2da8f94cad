"""Running a draft over recorded turns, against memory as it stood at each. It stores nothing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from django.db.models import QuerySet

from policies import lists
from policies.chats import Address
from policies.gate import Reason, decide
from policies.models import Agent
from policies.policy import Policy
from recall.audit import reviews
from recall.models import Lane, Observation, Outcome, Review, Turn
from recall.store.caller import Caller, identify
from recall.store.past import Past, Weighed
from recall.store.scope import pool_of
from recall.turn.flow import take_turn
from recall.turn.record import Message, Record


@dataclass(frozen=True)
class Replayed:
    old: Record
    new: Record | None  # None if the draft would recall for it, but its text was not kept.

    @property
    def differs(self) -> bool:
        return self.new is not None and _essence(self.old) != _essence(self.new)

    @cached_property
    def review(self) -> Review | None:
        return reviews.gravest(self.old.turn)

    @property
    def check(self) -> str | None:
        """Whether a helpful recall is "lost", or a bad one "mended"."""
        if not (self.review and self.new and self.differs):
            return None
        # A review of a shadow turn is about what would have been injected.
        after = _memories(self.new) if self.old.turn.shadow or not self.new.turn.shadow else set()
        # The profile is in nearly every turn, so a verdict is about the rest, if there was any.
        before = {each.observation_id for each in self.old.used if each.lane != Lane.PROFILE} or _memories(self.old)
        return reviews.check(self.review, before, after)


def replayable(agent: Agent) -> QuerySet[Turn]:
    return agent.turns.filter(realm="").exclude(outcome=Outcome.COMMAND)


def replay(agent: Agent, draft: Policy, turn_ids: list[int], *, use_model: bool = False) -> Iterator[Replayed]:
    """One result for each of the turns that still exists, newest first."""
    denied = _denied(agent, draft)
    found = Turn.objects.filter(pk__in=turn_ids).select_related("chat", "session", "message")
    turns = list(found.prefetch_related("recalled__observation").order_by("-pk"))
    edit_times = _edit_times(turns)
    for turn in turns:
        old, caller = Record(turn, list(turn.recalled.all())), _caller(agent, turn, draft)
        text = turn.text
        if text is None and caller.verdict.reason is None:
            yield Replayed(old, None)
            continue
        if caller.verdict.reason is None:
            caller.holdings = replace(caller.reach, denied=_within_reach(caller, denied))
        message = Message(text or "", turn.key, turn.at, turn.detail.history_length, in_view=_in_view(turn))
        past = Past(turn.recorded_at, _edited(old, edit_times))
        yield Replayed(
            old, take_turn(caller, message, dry_run=True, before_id=turn.message_id, past=past, use_model=use_model)
        )


def _denied(agent: Agent, draft: Policy) -> dict[str, list[int]] | None:
    """The chats that the draft denies, by pool. None if they are those of today."""
    if draft.denied == agent.policy.denied:
        return None
    denied = defaultdict(list)
    for row in agent.chats.in_bulk(lists.chats_named(agent, draft.denied)).values():
        denied[pool_of(row.resolved)].append(row.pk)
    return denied


def _within_reach(caller: Caller, denied: dict[str, list[int]] | None) -> frozenset[int] | None:
    if denied is None:
        return None
    pools = denied if caller.reach.all_private else (*caller.reach.pools, pool_of(caller.chat))
    return frozenset(pk for pool in pools for pk in denied.get(pool, ()))


def _caller(agent: Agent, turn: Turn, draft: Policy) -> Caller:
    """The chat under the draft, paused only if it was then. The global switch is taken to be on."""
    chat = turn.chat.resolved
    provider, _, sender = turn.person.partition(":")  # In a group, the profile is that of who spoke.
    address = Address.model_construct(
        agent=agent.name, session_key=turn.session.key, origin=turn.origin, provider=provider, sender_id=sender or None
    )
    paused = Reason.PAUSED in turn.detail.failures
    verdict = decide(draft, chat, agent=agent.name, paused=paused, origin=turn.origin)
    return replace(identify(address, policy=draft, chat=chat), verdict=verdict)


def _in_view(turn: Turn) -> str:
    """The stored messages of the model's history stand in for the conversation that the gateway gave."""
    history = Observation.objects.filter(pk__in=turn.detail.history) if turn.detail.in_view else []
    return "\n".join(memory.text_at(turn.recorded_at) for memory in history)


def _edit_times(turns: list[Turn]) -> dict[int, datetime]:
    """When each memory that the turns weighed was last edited, if ever."""
    ids = {each.id for turn in turns for each in turn.detail.candidates}
    return {pk: at for pk, at in Observation.objects.filter(pk__in=ids).values_list("pk", "edited_at") if at}


def _edited(record: Record, edit_times: dict[int, datetime]) -> tuple[Weighed, ...]:
    """The memories that the turn's search weighed, and that have been edited since."""
    then, snippets = record.turn.recorded_at, {each.observation_id: each.words for each in record.recalled}
    return tuple(
        Weighed(each.id, each.score, each.cut, snippets.get(each.id, ""))
        for each in record.turn.detail.candidates
        if each.lane != Lane.TRIGGER and edit_times.get(each.id, then) > then
    )


def _memories(record: Record) -> set[int | None]:
    return {each.observation_id for each in record.used}


def _essence(record: Record) -> tuple[object, ...]:
    turn = record.turn
    # The order of lines drifts as more is stored, which is none of the draft's doing.
    return turn.outcome, turn.reason, turn.shadow, _memories(record), {(line.lane, line.text) for line in record.lines}
