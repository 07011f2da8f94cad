"""Why a turn did not recall something: first what support means by its words, then the one cause for that."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from django.db.models import Q, QuerySet

from policies.people import identities
from recall.audit.why_not import gaps
from recall.audit.why_not.causes import Answer, Cause, day
from recall.audit.why_not.mentions import Mention, Words
from recall.audit.why_not.scene import Scene
from recall.models import SHARED, Observation, Turn
from recall.search import search
from recall.store.planner import unindexed
from recall.store.scope import Scope

OTHERS = 3
PLACES = 4  # Of those out of the turn's reach in which the person spoke, so many are searched by meaning.
CLOSE, PLAUSIBLE = 0.5, 0.3  # See `Words.closest`.
OTHER_WORDS = "They did not use these words. This comes closest in meaning."
NOT_THEIRS = "They did not say this themselves."


def about_memory(turn: Turn, memory: Observation, words: str = "") -> Answer:
    """For a whole memory, or for the sentence of it that holds `words`."""
    scene, then = Scene(turn), memory.text_at(turn.recorded_at)
    if words and (found := Words(words).mention(memory, then)):
        return scene.explain(found, Words(words))
    return scene.explain(Mention(memory, then))


def about_words(turn: Turn, words: str) -> Answer:
    inquiry = _Inquiry(turn, words)
    answer = next(inquiry.answers())
    others = [*inquiry.own, *inquiry.foreign]
    others = [each for each in others if each.tells and each.memory != answer.memory]
    return replace(answer, others=others[:OTHERS])


class _Inquiry:
    def __init__(self, turn: Turn, words: str) -> None:
        self.turn, self.scene, self.words = turn, Scene(turn), Words(words)
        self.people = ([turn.person] if turn.realm else identities(turn.agent, turn.person)) if turn.person else []
        self.holders = self.words.holders(self.theirs)

    def answers(self) -> Iterator[Answer]:
        """From the surest reading of the words to the weakest. Whatever is theirs comes before anybody else's."""
        turn, told = self.turn, [each for each in self.own if each.tells]
        yield from self._best([each for each in told if each.memory.role == "user"])
        for found, until in self.words.edited_away(self.holders, turn.recorded_at):
            if found.tells and not self.words.mention(found.memory, found.memory.text_at(turn.recorded_at)):
                why = f"This text was replaced on {day(until)}, and earlier texts are not searched."
                yield Answer(Cause.EDITED, why, memory=found.memory, quote=found.text)
        later = [found for each in self.holders if (found := self.words.mention(each, each.content)) and found.tells]
        later = [each for each in reversed(later) if each.memory.role == "user"]
        yield from (self._too_late(each) for each in later if each.memory.at < turn.at)
        reachable = self.scene.scope.among(each.memory.pk for each in self.foreign)
        visible = [each for each in self.foreign if each.tells and each.memory.pk in reachable]
        yield from self._best([each for each in visible if each.memory.pool == SHARED])
        yield from self._closest(CLOSE)
        if gap := gaps.on_record(turn, self.people):
            yield gap
        yield from self._closest(PLAUSIBLE)
        yield from map(self._too_late, later)
        yield from self._best(visible or told, NOT_THEIRS)
        yield gaps.without_trace(turn, self.theirs.filter(unindexed(agent=turn.agent_id)))

    @property
    def theirs(self) -> QuerySet[Observation]:
        """In any chat and with any agent, the replies to them included."""
        if not self.people:
            return Observation.objects.filter(session__chat=self.turn.chat_id)
        return Observation.objects.filter(unindexed(realm=self.turn.realm), person__in=self.people).exclude(person="")

    @cached_property
    def own(self) -> list[Mention]:
        return self._before(self.holders)

    @cached_property
    def foreign(self) -> list[Mention]:
        """What the turn could see of other people's words and of shared notes, and then what it could not."""
        turn = self.turn
        near = Observation.objects.filter(unindexed(agent=turn.agent_id, realm=turn.realm))
        found: list[Observation] = []
        for some in (self.scene.scope.observations(few=True), near):
            found += self.words.holders(some.filter(unindexed(stored_at__lte=turn.recorded_at)), loosely=False)
        others = [each for each in dict.fromkeys(found) if not self._is_theirs(each) and each.role == "user"]
        return self._before(others)

    def _is_theirs(self, memory: Observation) -> bool:
        if self.people:
            return memory.person in self.people
        return bool(memory.session and memory.session.chat_id == self.turn.chat_id)

    def _before(self, memories: list[Observation]) -> list[Mention]:
        stored = [each for each in memories if each.pk == self.turn.message_id or self.scene.was_stored(each)]
        return self.words.as_they_stood(stored, self.turn.recorded_at)

    def _best(self, mentions: list[Mention], doubt: str = "") -> Iterator[Answer]:
        """Of several, one that the model got; else the newest that it could have got; else the newest."""
        if mentions:
            scene, ids = self.scene, [each.memory.pk for each in mentions]
            near = set(scene.scope.observations(few=True).filter(pk__in=ids).values_list("pk", flat=True))
            meant = max(
                mentions,
                key=lambda each: (
                    bool(scene.given(each, self.words)),
                    each.memory.pk != self.turn.message_id,
                    each.memory.pk in near,
                    each.memory.agent_id == self.turn.agent_id,
                ),
            )
            yield replace(scene.explain(meant, self.words), doubt=doubt)

    def _too_late(self, found: Mention) -> Answer:
        if self.scene.was_stored(found.memory):
            why = "These words came with an edit after this turn."
            return Answer(Cause.NOT_STORED_YET, why, memory=found.memory, quote=found.text)
        return self.scene.explain(found, self.words)

    def _closest(self, least: float) -> Iterator[Answer]:
        for score, found in self._like:
            if score >= least and found.tells:
                yield replace(self.scene.explain(found, Words(found.text)), doubt=OTHER_WORDS)

    @cached_property
    def _like(self) -> list[tuple[float, Mention]]:
        """Their own sentences by meaning, wherever they were said, the closest first."""
        turn, scope = self.turn, self.scene.scope
        elsewhere = self.theirs.exclude(Q(pool__in=["", SHARED]) | Q(agent=turn.agent_id, pool__in=scope.pools))
        places = elsewhere.values_list("agent", "pool").distinct()[:PLACES]
        found = []
        for each in (scope, *(Scope(agent, turn.realm, pools=(pool,)) for agent, pool in places)):
            before = replace(each, before_id=turn.message_id, as_of=turn.recorded_at)
            for hit in search(before, self.words.text, at=turn.at, zone=self.scene.policy.zone, limit=6).hits:
                memory = hit.observation
                if memory.role == "user" and self._is_theirs(memory) and self.scene.was_stored(memory):
                    found.append((memory, hit.snippet))
        return self.words.closest(found)
