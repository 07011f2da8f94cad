"""Why a turn did not recall something: first what support means by its words, then the one cause for that."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from django.db.models import Q, QuerySet

from policies.people import identities
from recall.audit.why_not import gaps, lanes
from recall.audit.why_not.causes import Answer, Cause, day
from recall.audit.why_not.mentions import Mention, Words
from recall.audit.why_not.scene import Scene
from recall.models import SHARED, Observation, Turn
from recall.store.planner import unindexed
from recall.store.scope import Scope

OTHERS = 5
PLACES = 4  # Of those out of the turn's reach in which the person spoke, so many are searched by meaning.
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
    guessed = answer.memory is None or answer.doubt
    near = [*inquiry.own, *(inquiry.like[:3] if guessed else ()), *inquiry.foreign]
    others: dict[Observation, Mention] = {}
    for each in sorted(near, key=lambda each: not each.tells):
        if each.memory.pk != turn.message_id and each.memory != answer.memory and (each.tells or guessed):
            others.setdefault(each.memory, each)
    return replace(answer, others=list(others.values())[:OTHERS])


class _Inquiry:
    def __init__(self, turn: Turn, words: str) -> None:
        self.turn, self.scene, self.words = turn, Scene(turn), Words(words)
        self.people = ([turn.person] if turn.realm else identities(turn.agent, turn.person)) if turn.person else []
        self.holders = self.words.holders(self.theirs)

    def answers(self) -> Iterator[Answer]:
        """From the surest reading of the words to the weakest. Whatever is theirs comes before anybody else's."""
        turn, told = self.turn, [each for each in self.own if each.tells]
        reachable = self.scene.scope.among(each.memory.pk for each in self.foreign)
        visible = [each for each in self.foreign if each.tells and each.memory.pk in reachable]
        shared = [each for each in visible if each.memory.pool == SHARED]
        said = [each for each in told if each.memory.role == "user"]
        # The model may have got their words from a reply or a shared note, though not from their own message.
        retold = [each for each in (*shared, *told) if said and self.scene.given(each, self.words)]
        yield from self._best(said + retold)
        for found, until in self.words.edited_away(self.holders, turn.recorded_at):
            if found.tells and not self.words.as_they_stood([found.memory], turn.recorded_at):
                why = f"This text was replaced on {day(until)}, and earlier texts are not searched."
                yield Answer(Cause.EDITED, why, memory=found.memory, quote=found.text)
        now = filter(None, (self.words.mention(each, each.content) for each in reversed(self.holders)))
        later = [each for each in now if each.tells and each.memory.role == "user"]
        yield from (self._too_late(each) for each in later if each.memory.at < turn.at)
        yield from self._best(shared)
        if alike := self.words.closest(self.like):
            yield replace(self.scene.explain(alike, Words(alike.text)), doubt=OTHER_WORDS)
        if gap := gaps.on_record(turn, self.people):
            yield gap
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

    @cached_property
    def like(self) -> list[Mention]:
        """Their own sentences that a search for the words finds, within the turn's reach first."""
        turn, scope = self.turn, self.scene.scope
        elsewhere = self.theirs.exclude(Q(pool__in=["", SHARED]) | Q(agent=turn.agent_id, pool__in=scope.pools))
        places = elsewhere.values_list("agent", "pool").distinct()[:PLACES]
        found = []
        for each in (scope, *(Scope(agent, turn.realm, pools=(pool,)) for agent, pool in places)):
            hits = lanes.search_as_then(turn, self.scene.policy, each, self.words.text)
            theirs = [Mention(hit.observation, hit.snippet) for hit in hits if self._is_theirs(hit.observation)]
            said = [one for one in theirs if one.memory.role == "user" and self.scene.was_stored(one.memory)]
            found += [one for one in said if one.tells][:2]
        return found
