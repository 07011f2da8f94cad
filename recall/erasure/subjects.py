"""Whom or what an erasure is about, and the rows that are theirs."""

from dataclasses import dataclass, field

from django.db.models import QuerySet

from policies.models import Agent, Chat
from policies.people import identities, identity
from recall.models import Erasure, Observation, Read, Session, Turn
from recall.store.planner import unindexed

NO_KEY = "erased#"  # With the row's id after it, this stands in for a turn's id or a session's key.


class BadSubject(ValueError):
    """The text cannot name a person, a chat or a memory. The message says what would."""


@dataclass(frozen=True)
class Subject:
    agent: Agent
    kind: str
    name: str
    people: list[str] = field(default_factory=list)
    chats: list[Chat] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)  # The memories of a forget request.
    realm: str = ""

    def memory_ids(self) -> list[int]:
        if self.kind == Erasure.Kind.OWN:
            return self.ids
        if self.kind == Erasure.Kind.MEMORY:
            return _ids(Observation.objects.filter(pk=int(self.name), agent=self.agent))
        return _ids(written_by(self.agent, self.people), Observation.objects.filter(session__chat__in=self.chats))

    def turn_ids(self) -> list[int]:
        """Its own turns, skipped ones too, as long as they say whose they are."""
        spoken = Turn.objects.filter(unindexed(agent=self.agent, realm=""), person__in=self.people)
        return _ids(spoken, Turn.objects.filter(chat__in=self.chats).exclude(key__startswith=NO_KEY, person=""))

    def read_ids(self) -> list[int]:
        theirs = Read.objects.filter(unindexed(agent=self.agent, session__chat__realm=""), person__in=self.people)
        return _ids(theirs, Read.objects.filter(session__chat__in=self.chats))


def subject_of(agent: Agent, kind: str, name: str) -> Subject:
    name = name.strip()
    chats = Chat.objects.filter(unindexed(agent=agent, realm=""))
    if kind == Erasure.Kind.MEMORY:
        if not _is_number(number := name.removeprefix("#")):
            raise BadSubject("must be a memory's number, such as 12")
        return Subject(agent, kind, str(int(number)))
    if kind == Erasure.Kind.CHAT and name.startswith("#") and _is_number(name[1:]):  # A chat that has no id.
        return Subject(agent, kind, name, chats=list(chats.filter(pk=int(name[1:]))))
    try:
        name = identity(name)
    except ValueError as problem:
        if not (kind == Erasure.Kind.PERSON and "\x00" not in name and _known(agent, name)):
            raise BadSubject(str(problem)) from None
    if kind == Erasure.Kind.CHAT:
        named = chats.filter(unindexed(provider=name.partition(":")[0]), names__name=name.lower())
        return Subject(agent, kind, name.lower(), chats=list(named))
    # A sender's id keeps its letter case, but a person who is known by their chat's id is in lower case.
    if not _known(agent, name) and _known(agent, name.lower()):
        name = name.lower()
    people = identities(agent, name)
    people += [each for each in _known_by_key(chats, people) if each not in people]
    return Subject(agent, kind, name, people, list(chats.filter(person__in=people)))


def name_of(chat: Chat) -> str:
    """What to erase a chat by."""
    given = chat.own_id or chat.chat_id
    return f"{chat.provider}:{given}" if given else f"#{chat.pk}"


def written_by(agent: Agent, people: list[str]) -> QuerySet[Observation]:
    """Their messages and notes, in groups too, and the replies to them."""
    return Observation.objects.filter(unindexed(agent=agent, realm=""), person__in=people).exclude(person="")


def _known_by_key(chats: QuerySet[Chat], people: list[str]) -> set[str]:
    """The same people in lower case, where a file or a save gave only the session key that names them."""
    cased = chats.filter(person__in=[each for each in people if each != each.lower()])
    found = set()
    for person, key in Session.objects.filter(chat__in=cased).values_list("chat__person", "key"):
        named = f":{person.lower().partition(':')[2]}:" in f"{key.lower()}:"
        if named and Session.objects.filter(key=key, chat__in=chats.filter(person=person.lower())).exists():
            found.add(person.lower())
    return found


def _known(agent: Agent, person: str) -> bool:
    turns = Turn.objects.filter(unindexed(agent=agent, realm=""), person=person)
    chats = Chat.objects.filter(unindexed(agent=agent, realm=""), person=person)  # All that is left while it is erased.
    places = [written_by(agent, [person]), turns, chats, agent.links.filter(identity=person)]
    return bool(person) and any(rows.exists() for rows in places)


def _is_number(text: str) -> bool:
    return text.isdecimal() and len(text) < 20


def _ids(*found: QuerySet[Observation] | QuerySet[Turn] | QuerySet[Read]) -> list[int]:
    return sorted({pk for rows in found for pk in rows.values_list("pk", flat=True)})
