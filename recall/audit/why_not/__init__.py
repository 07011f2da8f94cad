"""Why a turn did not recall something. Answers come from its record, and from policy and memories as they stood."""

from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet

from policies.people import identities
from recall.audit import corrections
from recall.audit.why_not import gaps, lanes, rules
from recall.audit.why_not.causes import Answer, Cause
from recall.models import Lane, Observation, Outcome, Revision, Turn
from recall.search import search
from recall.search.results import Hit
from recall.store import index
from recall.store.planner import unindexed
from recall.store.scope import Scope, scope_of
from recall.text.words import keywords, split

MOST = 4
SEARCH_DEPTH = 200
PLAUSIBLE = 0.05  # A score too low to inject, but enough to show to somebody who is looking for it.
OTHER_WORDS = "They did not use these words. This comes closest in meaning."
SOMEBODY_ELSE = "These words are from somebody else, or from another id of theirs."


class Inquiry:
    def __init__(self, turn: Turn) -> None:
        self.turn = turn
        self.policy = turn.agent.versions.get(number=turn.policy_version).policy
        self.began = turn.recorded_at - timedelta(milliseconds=turn.ms)
        self.candidates = {each["id"]: each for each in turn.detail.get("candidates", ())}
        self.scope = scope_of(turn.agent, self.policy, turn.chat.resolved, session_id=turn.session_id, realm=turn.realm)

    def about_memory(self, memory: Observation) -> Answer:
        then = corrections.as_it_stood(memory, self.turn.recorded_at)
        answer = self._recalled(memory) or self._beyond_reach(then) or self._left_out(then)
        return replace(answer, memory=memory)

    def about_words(self, words: str) -> list[Answer]:
        """An answer for each memory that may be meant. If none of theirs holds the words, also what was not kept."""
        turn = self.turn
        people = ([turn.person] if turn.realm else identities(turn.agent, turn.person)) if turn.person else []
        near = Observation.objects.filter(unindexed(agent=turn.agent_id, realm=turn.realm))
        theirs = near.filter(person__in=people).exclude(person="") if people else near.filter(session__chat=turn.chat)
        # The question itself, and whatever came after it, is seldom what is meant.
        before = unindexed(stored_at__lte=self.began) & ~Q(pk=turn.message_id or 0)
        own = self._holding(theirs.filter(before), words)
        rest = self._holding(near.filter(before).exclude(pk__in=theirs), words)
        visible = set(self.scope.observations().filter(pk__in=[each.pk for each in rest]).values_list("pk", flat=True))
        holding, hits = own + [each for each in rest if each.pk in visible], self._like(words)
        like = [hit.observation for hit in hits if hit.cut is None][:2]

        def about(*memories: Observation, doubt: str = "") -> list[Answer]:
            return [replace(self._about(each, words), doubt=doubt) for each in list(dict.fromkeys(memories))[:MOST]]

        if told := list(filter(_tells, holding)):
            return about(*told[:2], *like, *holding)
        later = self._holding(theirs.exclude(before).exclude(pk=turn.message_id or 0), words)
        meant = about(*filter(_tells, like), *list(filter(_tells, later))[:1], *self._once_holding(theirs, words))
        close = [hit.observation for hit in hits if hit.score >= PLAUSIBLE and _tells(hit.observation) and not meant]
        found = [*meant, *gaps.gaps(turn, people, theirs), *about(*close[:1], doubt=OTHER_WORDS)]
        hidden = about(*[each for each in rest if _tells(each)][:2], doubt=SOMEBODY_ELSE)
        return [*found, *hidden, *about(*holding[:1]), *([] if found else [gaps.NO_TRACE])]

    def _about(self, memory: Observation, words: str) -> Answer:
        then, wanted = memory.text_at(self.turn.recorded_at), terms_of(words)
        if not wanted <= terms_of(f"{memory.title} {then}") and (revision := self._revision(memory, wanted)):
            why = f"An earlier text had these words, but it was replaced on {revision.replaced_at:%-d %B %Y}."
            return Answer(Cause.EDITED, f"{why} Earlier texts are not searched.", memory=memory)
        if wanted & terms_of(memory.content) and not wanted & terms_of(then):
            return Answer(Cause.NOT_STORED_YET, "These words came with an edit after this turn.", memory=memory)
        return self.about_memory(memory)

    def _revision(self, memory: Observation, wanted: set[str]) -> Revision | None:
        replaced = memory.revisions.filter(replaced_at__lte=self.turn.recorded_at).order_by("-pk")
        return next((each for each in replaced if wanted <= terms_of(f"{each.title} {each.content}")), None)

    def _holding(self, memories: QuerySet[Observation], words: str) -> list[Observation]:
        return list(index.containing(memories, words).select_related("agent", "session__chat").order_by("-pk")[:40])

    def _once_holding(self, memories: QuerySet[Observation], words: str) -> list[Observation]:
        edited = memories.exclude(edited_at=None).order_by("-pk")[:50]
        wanted = terms_of(words)
        return [memory for memory in edited if wanted and self._revision(memory, wanted)][:1]

    def _like(self, words: str) -> list[Hit]:
        """Support seldom has the exact words, so "allergy" must find "allergic"."""
        scope = replace(self.scope, before_id=self.turn.message_id)
        ranking = search(scope, words, at=self.turn.at, zone=self.policy.zone, deep=True)
        return [hit for hit in ranking.hits if hit.observation.stored_at <= self.began]

    def _recalled(self, memory: Observation) -> Answer | None:
        if not (used := self.turn.recalled.filter(observation=memory).exclude(lane=Lane.CONSULTED).first()):
            return None
        if self.turn.shadow:
            why = "Recall chose it, but a chat in shadow injects nothing."
            return Answer(Cause.SHADOW, why, "Take the chat or the agent out of shadow.")
        how = {
            Lane.POINTER: "The model got one line that points to it, and could have opened it.",
            Lane.FETCHED: "The agent opened it by its id.",
        }
        why = how.get(Lane(used.lane), "It was in the hidden context.")
        return Answer(Cause.INJECTED, why, "If the reply ignored it, the cause is the model or its prompt.")

    def _beyond_reach(self, memory: Observation) -> Answer | None:
        turn = self.turn
        if memory.pk in self.candidates:
            return None
        if memory.pk == turn.message_id:
            return Answer(Cause.NOT_STORED_YET, "It is this turn’s own message.")
        if memory.stored_at > self.began and memory.pk not in turn.detail.get("history", ()):
            late = " It is dated earlier, but arrived late or by an import." if memory.at < turn.at else ""
            return Answer(Cause.NOT_STORED_YET, f"It was stored only after this turn began.{late}")
        if turn.outcome == Outcome.COMMAND:
            return Answer(Cause.SKIPPED, "The message was a command, for which nothing is recalled.")
        if turn.outcome == Outcome.SKIPPED:
            return Answer(Cause.SKIPPED, f"{turn.get_reason_display()}, so nothing at all was recalled.")
        if rule := rules.out_of_scope(memory, turn, self.scope, self.policy):
            return Answer(Cause.OUT_OF_SCOPE, *rule)
        if memory.muted:
            return Answer(Cause.MUTED, "It was kept from being recalled.", "An operator can undo that on its page.")
        if memory.pk in turn.detail.get("history", ()):
            why = f"The gateway said that the model still had the newest {turn.detail['history_length']:,} messages."
            remedy = "If the model had lost it, the gateway’s history_length is too high."
            return Answer(Cause.IN_HISTORY, f"{why} This is one of them, so it was not sent again.", remedy)
        return None

    def _left_out(self, memory: Observation) -> Answer:
        if "threshold" not in self.turn.detail:
            answer = lanes.without_search(self.turn)
        elif entry := self.candidates.get(memory.pk):
            answer = lanes.after_search(self.turn, self.policy, entry, recorded=True)
        elif self.turn.message is None:
            answer = Answer(Cause.LOW_SCORE, "It was not among the candidates. With no text kept, it cannot be scored.")
        else:
            answer = lanes.after_search(self.turn, self.policy, self._searched_again.get(memory.pk), recorded=False)
        if memory.trusted and memory.triggers and self.turn.outcome != Outcome.TRIGGER_HIT:
            private = "trigger" in self.turn.detail.get("paths", ())
            first = "None of its trigger phrases matched." if private else "Trigger phrases do not apply in this chat."
            return replace(answer, why=f"{first} {answer.why}", remedy="Add a trigger phrase." if private else "")
        return answer

    @cached_property
    def _searched_again(self) -> dict[int, dict[str, Any]]:
        """A record holds only the best candidates."""
        turn = self.turn
        history = frozenset(turn.detail.get("history", ()))
        scope: Scope = replace(self.scope, without=history, before_id=turn.message_id, as_of=turn.recorded_at)
        deep = "summary" in turn.detail
        ranking = search(scope, turn.text or "", at=turn.at, zone=self.policy.zone, limit=SEARCH_DEPTH, deep=deep)
        return {
            hit.observation.pk: {"score": hit.score, "cut": hit.cut, "copy_of": hit.copy_of} for hit in ranking.hits
        }


def _tells(memory: Observation) -> bool:
    """A question about something, or the agent's answer to it, holds the words too but is seldom what was forgotten."""
    return memory.role != "assistant" and not memory.content.endswith(("?", "？", "؟"))


def terms_of(text: str) -> set[str]:
    return set(keywords(split(text)))
