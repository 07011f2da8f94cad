"""What became of some words in a turn, by its record and by the policy and the memory as they stood."""

from dataclasses import replace
from datetime import timedelta
from functools import cached_property

from recall.audit import corrections
from recall.audit.why_not import lanes, rules
from recall.audit.why_not.causes import Answer, Cause, day
from recall.audit.why_not.mentions import Mention, Words
from recall.models import INJECTED, Erasure, Lane, Observation, Outcome, Recalled, Turn
from recall.store.scope import scope_of
from recall.turn.record import Record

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
        self.scope = scope_of(turn.agent, self.policy, turn.chat.resolved, session_id=turn.session_id, realm=turn.realm)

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
            quote = " … ".join(dict.fromkeys(row.words for row in rows))
            if self.turn.shadow:
                return replace(_in_shadow("Recall chose it."), quote=quote)
            why = _HOW.get(Lane(rows[0].lane), "The model got these words in the hidden context.")
            if words is None and Words(meant.text).share_in(quote) < 1:
                why += " It did not get the rest of the memory."
            if later := rows[0].overtaken_by:
                return Answer(Cause.OVERTAKEN, f"{why} They were marked as changed since.", quote=quote, other_id=later)
            return Answer(
                Cause.INJECTED, why, "If the reply ignored them, look at the model or its prompt.", quote=quote
            )
        if (rows := self._rows(meant.memory)) and not self.turn.shadow:
            why = "Other words of this memory were recalled, but these did not reach the model."
            return Answer(Cause.CUT_OFF, why, lanes.PIN if meant.memory.person else lanes.AS_NOTE)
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
            return Answer(Cause.SKIPPED, f"{turn.get_reason_display()}, so nothing at all was recalled.")
        if memory.pk in turn.detail.history:
            why = "It was among the newest messages of this conversation, which the model is taken to have still."
            remedy = "If the model had lost it, the gateway should send a lower history_length."
            return Answer(Cause.IN_HISTORY, why, remedy)
        if memory.pk in self._known:
            return None
        if rule := rules.out_of_scope(memory, turn, self.scope, self.policy):
            return Answer(Cause.OUT_OF_SCOPE, *rule)
        return self._hidden(memory) if memory.muted else None

    def _hidden(self, memory: Observation) -> Answer:
        moment = self.turn.recorded_at
        asked = Erasure.objects.filter(requested__observation=memory, requested__hides=True, requested_at__lte=moment)
        if request := asked.exclude(finished_at__lte=moment).first():
            why = f"On {day(request.requested_at)} they asked for it to be forgotten, which kept it from recall."
            waiting = request.state == Erasure.State.REQUESTED
            return Answer(Cause.FORGOTTEN, why, "If that was misread, decline the request under Erasures." * waiting)
        return Answer(Cause.MUTED, "An operator had kept it from recall.", "That can be undone on its page.")

    def _left_out(self, meant: Mention) -> Answer:
        answer = lanes.left_out(self.turn, self.policy, self.scope, meant)
        return _in_shadow(f"Recall would not have chosen it either. {answer.why}") if self.turn.shadow else answer


def _in_shadow(why: str) -> Answer:
    return Answer(Cause.SHADOW, f"A chat in shadow injects nothing. {why}", "Take the chat or the agent out of shadow.")
