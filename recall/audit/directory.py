"""Finding people and chats, by any name that they have had, whatever its case and accents."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import F, OuterRef, Q, QuerySet, Subquery

from policies.models import Agent, Chat, ChatName
from recall.models import Alias
from recall.store.planner import unindexed
from recall.text.words import split

MOST_WORDS = 12


@dataclass(frozen=True)
class Person:
    agent: str
    id: str
    name: str  # The newest.
    last_seen: datetime
    found_as: str = ""  # An earlier name, if that is what matched.


def matching(text: str) -> QuerySet[Alias]:
    """The aliases whose name or id holds every word of `text`, if only as part of a word."""
    if not (words := split(text)[:MOST_WORDS]):
        return Alias.objects.filter(Q(name__contains=text) | Q(person__contains=text))
    return Alias.objects.filter(*(Q(folded__contains=word) for word in words))


def people(text: str = "", *, agent: Agent | None = None, limit: int = 50) -> list[Person]:
    """Those whose name or id holds `text`, the most recently seen first."""
    rows = (matching(text) if text else Alias.objects.all()).exclude(person="").order_by("-last_seen")
    rows = rows.filter(unindexed(chat__agent=agent)) if agent else rows
    found: dict[tuple[str, str], str] = {}
    for owner, person, name in rows.values_list("chat__agent__name", "person", "name").iterator():
        if len(found) == limit:
            break
        found.setdefault((owner, person), name)
    names: dict[tuple[str, str], str] = {}
    seen = {}
    theirs = Alias.objects.filter(person__in={person for _, person in found}).order_by("last_seen", "pk")
    for owner, person, name, last in theirs.values_list("chat__agent__name", "person", "name", "last_seen"):
        names[owner, person], seen[owner, person] = name or names.get((owner, person), ""), last
    return [
        Person(*who, names[who], seen[who], name if text and name != names[who] else "")
        for who, name in found.items()
        if who in names
    ]


def chats(text: str) -> QuerySet[Chat]:
    """The real chats with this id, or whose own name holds `text`."""
    own = matching(text).filter(person=F("chat__person")).values("chat")
    return Chat.objects.filter(Q(pk__in=own) | Q(pk__in=_with_id(text)))


def chats_of(agent: Agent, identities: list[str]) -> QuerySet[Chat]:
    """Where a person has spoken, the most recently active first."""
    seen_in = Alias.objects.filter(person__in=identities).values("chat")
    return Chat.objects.filter(unindexed(agent=agent), pk__in=seen_in).order_by("-last_seen")


def named(text: str) -> tuple[set[str], set[int]]:
    """The people and the chats that have exactly this id, or these whole words in a name."""
    wanted, as_id = set(split(text)), text.casefold()
    found, places = {text}, set(_with_id(text))
    for chat, person, name in matching(text).values_list("chat", "person", "name"):
        by_name = wanted <= set(split(name)) if wanted else text == name
        if person and (by_name or as_id in (person.casefold(), person.casefold().partition(":")[2])):
            found.add(person)
        elif by_name:
            places.add(chat)
    return found, places


def names_of(agent: Agent, identities: list[str]) -> list[str]:
    """Every name that a person has had, the newest first."""
    theirs = Alias.objects.filter(unindexed(chat__agent=agent), person__in=identities).exclude(name="")
    return list(dict.fromkeys(theirs.order_by("-last_seen", "-pk").values_list("name", flat=True)[:100]))


def newest_names(agent: Agent, ids: Collection[str]) -> dict[str, str]:
    theirs = Alias.objects.filter(unindexed(chat__agent=agent), person__in=set(ids) - {""}).exclude(name="")
    return dict(theirs.order_by("last_seen", "pk").values_list("person", "name"))


def name_in_chat() -> Subquery:
    """For a row that has a `person` and a `chat`: their newest name there."""
    theirs = Alias.objects.filter(unindexed(chat=OuterRef("chat")), person=OuterRef("person"))
    return Subquery(theirs.exclude(person="").exclude(name="").order_by("-last_seen", "-pk").values("name")[:1])


def _with_id(text: str) -> QuerySet[ChatName, Any]:
    return ChatName.objects.filter(name=text.lower()).values_list("chat", flat=True)
