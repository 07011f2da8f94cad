"""Which replies go with a memory: the one that answered it, and those that had it in view and repeat it.

A reply had a memory in view if its turn drew on it, if it was still in the history, or if the same holds for an
echo of it. Each reply is compared with the memory itself, so that the trail ends where the subject changes.
"""

from collections.abc import Iterable, Iterator
from datetime import timedelta
from functools import cache, cached_property
from itertools import product

import numpy as np
from django.db.models import Max, Min, Q, QuerySet

from policies.batches import batches
from policies.prepared import Prepared, given
from recall.models import MESSAGE_TYPES, Lane, Observation, Passage, Read, Recalled, Revision, Turn
from recall.models.memories import WITHDRAWN, message_key
from recall.store.planner import unindexed
from recall.store.schema import schema
from recall.text import repeats

HISTORY, HISTORY_TIME = 40, timedelta(hours=1)  # Within both, a session's model surely still had a message.
ALIKE, CLOSER = 0.45, 0.1  # The cosine of a repeat, and by how much it must beat that of the question.
# By model, what all of its vectors share. Cosines are taken without it, so that one threshold suits every model.
common: dict[int, np.ndarray] = {}
_REPLY, _TERMS, _FEW, _PASSAGES = MESSAGE_TYPES["assistant"], 6, 20, 64

_ONE = Prepared(Observation.objects.filter(pk=given("pk")))
_KEYED = Prepared(Observation.objects.filter(session=given("session"), key=given("key"), person=given("person")))
_TURN = Prepared(Turn.objects.filter(session=given("session"), key=given("key"), person=given("person")).values("pk"))
_DRAWN = Recalled.objects.filter(turn__shadow=False).exclude(lane=Lane.CONSULTED).order_by()
_DREW_ON = Prepared(
    _DRAWN.filter(observation=given("pk")).values_list("turn__session", "turn__key", "turn__person").distinct()
)
_DRAWN_WITHDRAWN = Prepared(
    Observation.objects.filter(WITHDRAWN, pk__in=_DRAWN.filter(turn=given("turn")).values("observation"))
)
# What an agent reads by itself is in view for the replies that follow in that session.
_WAS_READ = Prepared(Recalled.objects.filter(observation=given("pk"), read__isnull=False).order_by().values("pk"))
_LAST_READS = Read.objects.filter(session=given("session")).order_by("-pk").values("pk")[:5]
_READ_WITHDRAWN = Prepared(
    Observation.objects.filter(WITHDRAWN, pk__in=Recalled.objects.filter(read__in=_LAST_READS).values("observation"))
)
_POOL_WITHDRAWN = Prepared(Observation.objects.filter(WITHDRAWN, agent=given("agent"), pool=given("pool")))
_ON_KEY = Observation.objects.filter(session_key=given("key"), agent=given("agent"), realm=given("realm"))
_AT = Observation.objects.filter(pk=given("pk")).values("at")[:1]
_AFTER = _ON_KEY.filter(at__gte=_AT).exclude(at=_AT, pk__lte=given("pk")).order_by("at", "pk")
_BEFORE = _ON_KEY.filter(at__lte=_AT).exclude(at=_AT, pk__gte=given("pk")).order_by("-at", "-pk")
_LATER = Prepared(_AFTER.values("pk", "type")[:HISTORY])
_EARLIER = Prepared(_BEFORE.values("pk", "session", "person", "type")[:HISTORY])
_EARLIER_WITHDRAWN = Prepared(Observation.objects.filter(WITHDRAWN, pk__in=_BEFORE.values("pk")[:HISTORY]))
_VECTORS = Prepared(
    Passage.objects.filter(observation=given("pk"), model__gt=0, length__gt=1).values("model", "stop", "vector")[
        :_PASSAGES
    ]
)


def of(ids: Iterable[int], *, edit: str | None = None) -> dict[int, int]:
    """The replies that go with these memories, each with its memory.

    `edit` is the text that is about to replace the memory's. Its answer then stays unless it repeats the old.
    """
    ids, found = set(ids), dict[int, int]()
    # Where all of a person's memories go, one look at their replies saves a search for each.
    any_left = cache(lambda agent, realm, person: not ids.issuperset(_ids(_unrecorded(agent, realm, person))))
    for some in batches(sorted(ids), 500):
        read = cache(_read)
        known = Observation.objects.filter(echo_of__in=some).values_list("pk", "echo_of")
        memories = Observation.objects.filter(pk__in=some).order_by("pk").prefetch_related("revisions")
        sources = {memory: _Source(memory, edit) for memory in memories}
        sought = {
            memory: source.telling
            for memory, source in sources.items()
            if memory.person and (len(ids) <= _FEW or any_left(memory.agent_id, memory.realm, memory.person))
        }
        holding = schema().holding({term for terms in sought.values() for term in terms})
        for memory, source in sources.items():
            in_view = list(_readers(memory))
            if terms := sought.get(memory):
                theirs = _unrecorded(memory.agent_id, memory.realm, memory.person).filter(pool=memory.pool)
                sharing = [_ids(theirs.filter(holding[term])).order_by() for term in terms]
                in_view += [(pk, memory, False) for pk in sharing[0].union(*sharing[1:])]
            while in_view:
                pk, carrier, drawn = in_view.pop()
                if pk not in ids and pk not in found and (reply := read(pk)) and source.takes(reply, carrier, drawn):
                    found[pk] = memory.pk
                    in_view += _readers(reply.memory)
        # What showed them to be echoes may be gone by now: a turn's record, or the vector of an earlier text.
        found |= {pk: source for pk, source in known if source and pk not in ids}
    return found


def sources(replies: Iterable[Observation]) -> dict[int, int]:
    """From the other end: those of these stored replies that go with a muted or an edited memory, each with it."""
    found, source_of = {}, cache(lambda pk: (memory := _ONE.first(pk=pk)) and _Source.withdrawn(memory))
    in_pool = cache(lambda agent, pool: _POOL_WITHDRAWN.all(agent=agent, pool=pool))
    for memory in replies:
        reply = _Reply(memory)
        in_view = [(reply.question, True)] if reply.question and reply.question.muted else []
        in_view += [(each, True) for each in _READ_WITHDRAWN.all(session=memory.session_id)]
        in_view += [(each, False) for each in _EARLIER_WITHDRAWN.all(**_place(memory))]
        turn = _TURN.rows(session=memory.session_id, key=_answered_id(memory), person=memory.person)
        if turn:
            in_view += [(each, True) for each in _DRAWN_WITHDRAWN.all(turn=turn[0][0])]
        elif memory.person:
            theirs = in_pool(memory.agent_id, memory.pool)
            in_view += [(each, False) for each in theirs if (each.person, each.realm) == (memory.person, memory.realm)]
        for carrier, drawn in in_view:
            source = source_of(carrier.echo_of_id or carrier.pk)
            if source and memory.pk not in (carrier.pk, source.memory.pk) and source.takes(reply, carrier, drawn):
                found[memory.pk] = source.memory.pk
                break
    return found


def may_have_sources(agent_id: int, pool: str) -> bool:
    """Spares an import the search, where nothing has been muted or edited."""
    return bool(_POOL_WITHDRAWN.rows(agent=agent_id, pool=pool, limit=1))


def direction(vector: np.ndarray, model: int) -> np.ndarray:
    """The unit vector of what sets this one apart."""
    apart = vector - (vector @ common[model]) * common[model]
    return apart / np.linalg.norm(apart)


class _Reply:
    def __init__(self, memory: Observation) -> None:
        self.memory = memory

    @cached_property
    def sentences(self) -> list[repeats.Sentence]:
        return repeats.sentences(self.memory.content)

    @cached_property
    def question(self) -> Observation | None:
        """The message with its id; or, for a reply with an id of its own, the one just before it."""
        reply, asked_id = self.memory, _answered_id(self.memory)
        keyed = _KEYED.first(session=reply.session_id, key=message_key("user", asked_id), person=reply.person)
        if keyed or not (reply.external_id or asked_id.startswith("#")):
            return keyed
        theirs = (row for row in _EARLIER.rows(**_place(reply)) if row[1:3] == (reply.session_id, reply.person))
        before = _ONE.first(pk=row[0]) if (row := next(theirs, None)) and row[3] == MESSAGE_TYPES["user"] else None
        return before if before and reply.at - before.at <= HISTORY_TIME else None


class _Source:
    """A memory with all its earlier texts. If it only changes to `kept`, those that are gone."""

    def __init__(self, memory: Observation, kept: str | None, *, changed: bool = False) -> None:
        self.memory, self.kept, self.changed = memory, kept, changed

    @classmethod
    def withdrawn(cls, memory: Observation) -> "_Source | None":
        if memory.muted:
            return cls(memory, None)
        return cls(memory, f"{memory.title}\n{memory.content}", changed=True) if memory.edited_at else None

    @cached_property
    def sentences(self) -> list[repeats.Sentence]:
        memory = self.memory
        versions: list[Observation | Revision] = [
            *([] if self.changed else [memory]),
            *(memory.revisions.all() if memory.edited_at else []),
        ]
        texts = [each.content if memory.is_message else f"{each.title}\n{each.content}" for each in versions]
        return [each for text in texts for each in repeats.sentences(text, marked=memory.type != _REPLY)]

    @cached_property
    def dropped(self) -> frozenset[str]:
        return frozenset().union(*(each.terms for each in self.sentences)) - repeats.terms(self.kept or "")

    @property
    def telling(self) -> list[str]:
        """The words by which to look for it in replies that no turn links to it."""
        marks = {term for each in self.sentences for term in each.marks}
        return sorted(self.dropped, key=lambda term: (term not in marks, -len(term), term))[:_TERMS]

    def takes(self, reply: _Reply, carrier: Observation, drawn: bool) -> bool:
        """The one rule. `carrier` is the memory or an echo of it, which the reply has `drawn` on or else follows."""
        memory, since, question = self.memory, reply.memory.at - carrier.at, reply.question
        answers = bool(question and question.pk == memory.pk)
        if answers and (self.kept is None or any(map(str.isdigit, self.dropped))) and not self._knew_better(reply):
            return True
        if not (answers or drawn or since >= timedelta(0)) or self._knew_better(reply):
            return False
        seen = answers or drawn or (reply.memory.session_id == carrier.session_id and since <= HISTORY_TIME)
        question = None if answers else question
        asked = repeats.terms(question.content if question else "")
        if repeats.repeats(reply.sentences, self.sentences, asked, seen=seen):
            return True
        if not seen or self.changed or (likeness := _likeness(memory, reply.memory)) < ALIKE:
            return False
        return not question or likeness >= _likeness(memory, question) + CLOSER

    def _knew_better(self, reply: _Reply) -> bool:
        """Whether it was asked for after the edit, and holds nothing that the edit took out."""
        edited_at = self.memory.edited_at
        if not (self.changed and edited_at and (reply.question or reply.memory).at >= edited_at):
            return False
        return all(each.terms.isdisjoint(self.dropped) for each in reply.sentences)


def _readers(memory: Observation) -> Iterator[tuple[int, Observation, bool]]:
    """The replies that may have had a memory in view, and whether each drew on it."""
    if memory.is_message:
        yield from ((pk, memory, False) for pk, type in _LATER.rows(**_place(memory)) if type == _REPLY)
    turns = _DREW_ON.rows(pk=memory.pk)
    if memory.type == MESSAGE_TYPES["user"]:
        turns.append((memory.session_id, _answered_id(memory), memory.person))
    for session, turn_id, person in turns:
        if reply := _KEYED.first(session=session, key=message_key("assistant", turn_id), person=person):
            yield reply.pk, memory, True
    if not _WAS_READ.rows(pk=memory.pk, limit=1):
        return
    reads = Read.objects.filter(recalled__observation=memory)
    for session, first, last in reads.values_list("session").annotate(Min("at"), Max("at")):
        after = Observation.objects.filter(session=session, stored_at__range=(first, last + HISTORY_TIME))
        yield from ((pk, memory, True) for pk in _ids(after.filter(type=_REPLY)))


def _unrecorded(agent_id: int, realm: str, person: str) -> QuerySet[Observation]:
    """The replies to a person of which no turn says what they drew on, such as imported ones."""
    rest = unindexed(agent=agent_id, realm=realm, type=_REPLY)
    return Observation.objects.filter(~Q(person=""), rest, person=person, replied_in=None)


def _ids(memories: QuerySet[Observation]) -> QuerySet[Observation, int]:
    return memories.values_list("pk", flat=True)


def _likeness(memory: Observation, other: Observation) -> float:
    """The best cosine between what `memory` states and a passage of `other`. 0 until both are embedded."""
    stated = [row for row in _VECTORS.rows(pk=memory.pk) if not memory.content[: row[1]].rstrip().endswith(("?", "？"))]
    pairs = product(_directions(stated), _directions(_VECTORS.rows(pk=other.pk)))
    return max((float(one @ two) for (model, one), (same, two) in pairs if model == same), default=0.0)


def _directions(passages: list[tuple]) -> list[tuple[int, np.ndarray]]:
    return [(model, direction(np.frombuffer(kept, np.int8), model)) for model, _, kept in passages if model in common]


def _read(pk: int) -> _Reply | None:
    return _Reply(memory) if (memory := _ONE.first(pk=pk)) else None


def _answered_id(message: Observation) -> str:
    return message.key.partition(":")[2]


def _place(memory: Observation) -> dict:
    return {"key": memory.session_key, "agent": memory.agent_id, "realm": memory.realm, "pk": memory.pk}
