"""What became of some words in a turn, by its record and by the policy and the memory as they stood."""

from dataclasses import replace
from datetime import timedelta
from functools import cached_property

from policies import gate, lists
from recall.audit import corrections
from recall.audit.why_not import lanes
from recall.audit.why_not.causes import Answer, Cause, day
from recall.audit.why_not.mentions import Mention, Words, joined
from recall.models import INJECTED, Erasure, Lane, Observation, Outcome, Recalled, Turn
from recall.store.scope import pool_of, scope_of
from recall.store.scope_rules import Rule
from recall.turn.record import Record

_IGNORED = "If the reply ignored them, look at the model or its prompt."
_HOW = {
    Lane.PROFILE: "The model got these words in their profile.",
    Lane.POINTER: "The model got these words, as a memory that may be related.",
    Lane.SEARCHED: "The agent got these words from its own search.",
    Lane.FETCHED: "The agent opened this memory by its id.",
    Lane.LISTED: "These words were in a list of memories that was asked for.",
}


class Scene:
    def __init__(self, turn: Turn) -> None:
        self.turn, self.record = turn, Record.of(turn)
        self.policy = turn.agent.versions.get(number=turn.policy_version).policy
        chat = turn.chat.resolved
        scope = scope_of(turn.agent, self.policy, chat, session_id=turn.session_id, realm=turn.realm)
        denied = None if turn.realm else frozenset(lists.chats_named(turn.agent, self.policy.denied))
        self._with_todays_links = self.scope = replace(scope, denied=denied)
        if turn.detail.identities == 1:
            self.scope = replace(self.scope, pools=(pool_of(chat),))

    def explain(self, meant: Mention, words: Words | None = None) -> Answer:
        """Without `words`, it is about the whole memory."""
        then = corrections.as_it_stood(meant.memory, self.turn.recorded_at)
        answer = self._recalled(meant, words) or self._beyond_reach(then) or self._left_out(Mention(then, meant.text))
        return replace(answer, memory=meant.memory, quote=answer.quote or meant.text)

    def was_stored(self, memory: Observation) -> bool:
        """Whether it was there when the turn began."""
        began = self.turn.recorded_at - timedelta(milliseconds=self.turn.ms)
        return memory.stored_at <= began or memory.pk in self._known

    def given(self, meant: Mention, words: Words | None) -> list[Recalled]:
        """The lines and reads that held these words. In shadow, those that would have."""

        def holds(row: Recalled) -> bool:
            if words is None:
                return True
            # Older records name memories whose words were then cut from the context.
            reached = row.lane not in INJECTED or words.share_in(self.record.rendered) == 1
            found = words.mention(meant.memory, row.words) if reached else None
            return bool(found and (found.tells or not meant.tells))

        return list(filter(holds, self._rows(meant.memory)))

    def _rows(self, memory: Observation) -> list[Recalled]:
        return [row for row in self.record.recalled if row.observation_id == memory.pk and row.lane != Lane.CONSULTED]

    @cached_property
    def _known(self) -> set[int | None]:
        detail = self.turn.detail
        used = {row.observation_id for row in self.record.recalled}
        return {*used, *detail.history, *(each.id for each in detail.candidates)} - {self.turn.message_id}

    def _recalled(self, meant: Mention, words: Words | None) -> Answer | None:
        if rows := self.given(meant, words):
            quote = joined([row.words for row in rows])
            if self.turn.shadow:
                return replace(_in_shadow("Recall chose it."), quote=quote)
            why = _HOW.get(Lane(rows[0].lane), "The model got these words in the hidden context.")
            if words is None and Words(meant.text).share_in(quote) < 1:
                why += " It did not get the rest of the memory."
            if later := rows[0].overtaken_by:
                return Answer(Cause.OVERTAKEN, f"{why} They were marked as changed since.", quote=quote, other_id=later)
            return Answer(Cause.INJECTED, why, _IGNORED, quote=quote)
        read = any(row.observation_id == meant.memory.pk for row in self.record.recalled)
        for summary in (line.text for line in self.record.lines if line.lane == Lane.SUMMARY):
            if read and words and words.share_in(summary) == 1 and not self.turn.shadow:
                return Answer(Cause.INJECTED, "The model got it in deep recall’s summary.", _IGNORED, quote=summary)
        if self._rows(meant.memory) and not self.turn.shadow:
            why = "Other words of this memory were recalled, but these did not reach the model."
            cut = Answer(Cause.CUT_OFF, why, lanes.PIN if meant.memory.person == self.turn.person else lanes.AS_NOTE)
            then = corrections.as_it_stood(meant.memory, self.turn.recorded_at)
            return lanes.by_profile(self.turn, self.policy, self.scope, Mention(then, meant.text)) or cut
        return None

    def _beyond_reach(self, memory: Observation) -> Answer | None:
        turn = self.turn
        if memory.pk == turn.message_id:
            return Answer(Cause.IN_MESSAGE, "The model read it there, so there was nothing to recall.")
        if not self.was_stored(memory):
            late = " It is dated earlier, but arrived late or by an import." if memory.at < turn.at else ""
            return Answer(Cause.NOT_STORED_YET, f"It was stored only after this turn began.{late}")
        if turn.outcome == Outcome.COMMAND:
            return Answer(Cause.SKIPPED, "The message was a command, for which nothing is recalled.")
        if turn.outcome == Outcome.SKIPPED:
            why = f"{gate.cause(turn.reason, turn.chat.resolved)}. Nothing at all was recalled."
            return Answer(Cause.SKIPPED, why)
        if memory.pk in turn.detail.history:
            return lanes.IN_HISTORY
        return None if memory.pk in self._known else self._out_of_scope(memory)

    def _out_of_scope(self, memory: Observation) -> Answer | None:
        rule = self.scope.explain(memory)
        if rule is Rule.MUTED:
            return self._hidden(memory)
        if rule.admits:
            return None
        if self._with_todays_links.explain(memory).admits:
            why = f"It was said by {memory.person}, who was linked to this person only after this turn."
            return Answer(Cause.OUT_OF_SCOPE, why)
        which = {
            Rule.OTHER_AGENT: f" It is a memory of the agent {memory.agent.name}.",
            Rule.OTHER_PERSON: f" That is {memory.person}, and this turn is from {self.turn.person}.",
        }
        return Answer(Cause.OUT_OF_SCOPE, rule.why + which.get(rule, ""), rule.remedy)

    def _hidden(self, memory: Observation) -> Answer | None:
        moment, source = self.turn.recorded_at, memory.echo_of
        if request := corrections.request_hiding(memory, moment):
            why = f"On {day(request.requested_at)} they asked for it to be forgotten, which kept it from recall."
            waiting = request.state == Erasure.State.REQUESTED
            return Answer(Cause.FORGOTTEN, why, "If that was misread, decline the request under Erasures." * waiting)
        if source is None:
            return Answer(Cause.MUTED, "An operator had kept it from recall.", "That can be undone on its page.")
        if corrections.as_it_stood(source, moment).muted or source.revisions.filter(replaced_at__lte=moment).exists():
            why = "This reply goes with a memory that had been changed or kept from recall."
            return Answer(Cause.MUTED, why, other_id=source.pk)
        return None

    def _left_out(self, meant: Mention) -> Answer:
        answer = lanes.left_out(self.turn, self.policy, self.scope, meant)
        return _in_shadow(f"Recall would not have chosen it either. {answer.why}") if self.turn.shadow else answer


def _in_shadow(why: str) -> Answer:
    return Answer(Cause.SHADOW, f"A chat in shadow injects nothing. {why}", "Take the chat or the agent out of shadow.")
