"""Finding people. A person has no row of their own: they are known by their private chats and by what they wrote."""

from dataclasses import dataclass
from datetime import datetime

from django.db.models import F, Max, Q
from django.db.models.functions import Substr

from policies.models import Agent, Chat
from recall.models import Observation, Turn
from recall.store.planner import unindexed

RECENT = 50_000  # Speakers in groups are found by name among this many of the newest memories, and always by id.


@dataclass(frozen=True)
class Person:
    agent: str
    id: str
    name: str
    last_seen: datetime


def ids_for(text: str) -> list[str]:
    """The people that an id can stand for, with or without its provider."""
    return [text, *(f"{provider}:{text}" for provider in Chat.objects.values_list("provider", flat=True).distinct())]


def people(text: str = "", *, agent: Agent | None = None, limit: int = 50) -> list[Person]:
    """Those whose id or name holds `text`, the most recently seen first."""
    where = unindexed(realm="", **({"agent": agent} if agent else {}))
    chats = Chat.objects.filter(where).exclude(person="")
    newest = Observation.objects.aggregate(last=Max("pk"))["last"] or 0
    messages = Observation.objects.filter(where, pk__gt=newest - RECENT, private=False).exclude(person__in=[""])
    if text:
        chats = chats.filter(Q(person__icontains=text) | Q(name__icontains=text))
        messages = messages.filter(Q(person__icontains=text) | Q(speaker__icontains=text))
    # Grouping by an expression keeps the planner from walking the index of all people.
    who = {"owner": F("agent"), "who": Substr("person", 1)}
    rows = [
        *chats.order_by("-last_seen").values_list("agent", "person", "name", "last_seen")[: 3 * limit],
        *messages.values(**who)
        .annotate(name=Max("speaker"), last=Max("at"))
        .order_by("-last")
        .values_list("owner", "who", "name", "last")[:limit],
    ]
    if text:
        ids = ids_for(text)
        written = Observation.objects.filter(where, person__in=ids).exclude(person="").values("agent", "person")
        rows += written.annotate(Max("speaker"), Max("at")).values_list("agent", "person", "speaker__max", "at__max")
        spoken = Turn.objects.filter(where, person__in=ids).order_by("-pk")[:100]
        rows += [(owner, who, "", last) for owner, who, last in spoken.values_list("agent", "person", "recorded_at")]
    agents = dict(Agent.objects.values_list("pk", "name"))
    found: dict[tuple[int, str], Person] = {}
    for owner, person, name, last in sorted(rows, key=lambda row: row[3], reverse=True):
        known = found.get((owner, person))
        found[owner, person] = Person(
            agents[owner], person, (known and known.name) or name, known.last_seen if known else last
        )
    return list(found.values())[:limit]
