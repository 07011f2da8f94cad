"""Every chat that has been seen, and whether it has memory."""

from django.db.models import Count, OuterRef, Q, QuerySet, Subquery, Value
from django.db.models.functions import Coalesce, Lower, NullIf
from django.http import HttpResponse
from django.shortcuts import render

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.paging import paginate
from memoryconsole.pages.rollout.wording import TYPES
from memoryconsole.pages.rollout.workspace import real_agents, typed
from policies.gate import Reason
from policies.models import Agent, Chat, ChatName, Shutoff
from recall.audit import directory
from recall.models import Turn
from recall.rollout import roster
from recall.rollout.standing import Level

RECENT_TURNS = 100  # A group's people are counted among these.
STATUSES = {
    **{level.value: level.label for level in (Level.FULL, Level.PART, Level.SHADOW)},
    "capturing": "Capturing",
    "off": "No memory, for any reason",
    **{reason.value: reason.label for reason in Reason if reason != Reason.INCOGNITO},
}
SORTS = {
    "name": Lower(Coalesce(NullIf("name", Value("")), NullIf("own_id", Value("")), "chat_id")),
    "provider": Lower("provider"),
    "type": Lower("type"),
    "status": Lower("standing"),
}
ORDERS = {
    "": "Latest first",
    "oldest": "Oldest first",
    **{sign + name: f"By {name}, {way}" for name in SORTS for sign, way in (("", "A to Z"), ("-", "Z to A"))},
}


@requires(Role.SUPPORT)
def chats(request: Request) -> HttpResponse:
    chosen = {name: typed(request, name) for name in ("q", "agent", "type", "provider", "status", "sort")}
    agents, found = list(real_agents()), matching(roster.seen(), chosen["q"])
    if chosen["agent"]:
        found = found.filter(agent__name=chosen["agent"].lower())
    found = found.filter(**{name: chosen[name].lower() for name in ("type", "provider") if chosen[name]})
    if chosen["status"]:
        found = found.filter(_with_status(chosen["status"], agents))
    page = paginate(request, _sorted(found, chosen["sort"]).values_list("pk", flat=True))
    rows = Chat.objects.select_related("agent").annotate(people=_people()).in_bulk(page.rows)
    context = {
        "page": page,
        "standings": roster.standings([rows[pk] for pk in page.rows if pk in rows]),
        "total": found.count(),
        "chosen": chosen,
        "filtered": any(chosen.values()),
        "agents": agents,
        "providers": Chat.objects.filter(realm="")
        .order_by("provider")
        .values_list("provider", flat=True)
        .distinct()[:50],
        "types": TYPES,
        "statuses": STATUSES,
        "orders": ORDERS,
    }
    return render(request, "rollout/chats.html", context)


def matching(chats: QuerySet[Chat], words: str) -> QuerySet[Chat]:
    if not words:
        return chats
    named = Q(pk__in=ChatName.objects.filter(name=words.lower()).values("chat"))
    named |= Q(pk__in=directory.matching(words).values("chat"))
    fields = ("name", "chat_id", "own_id", "person")
    return chats.filter(named | Q(*((f"{field}__icontains", words) for field in fields), _connector=Q.OR))


def _with_status(status: str, agents: list[Agent]) -> Q:
    if status == "capturing":
        return roster.capturing(agents)
    if status in Level.values:
        levels = roster.levels(agents)
        return levels[Level.NONE] | levels[Level.SHADOW] if status == Level.NONE else levels[Level(status)]
    if Shutoff.objects.exists():
        return Q() if status == Reason.DISABLED else Q(pk__in=[])
    if status == Reason.PAUSED:
        return roster.paused()
    # The gate looks at pauses after these, and before the rest.
    early = status in (Reason.DISABLED, Reason.NOT_INTERACTIVE, Reason.NO_PERSON)
    return Q(standing=status) & (Q() if early else ~roster.paused())


def _sorted(chats: QuerySet[Chat], sort: str) -> QuerySet[Chat]:
    if (column := SORTS.get(sort.removeprefix("-"))) is None:
        return chats.order_by("last_seen", "pk") if sort == "oldest" else chats.order_by("-last_seen", "-pk")
    return chats.order_by(column.desc() if sort.startswith("-") else column.asc(), "-last_seen", "-pk")


def _people() -> Subquery:
    recent = Turn.objects.filter(chat=OuterRef(OuterRef("pk"))).order_by("-pk").values("pk")[:RECENT_TURNS]
    speakers = Turn.objects.filter(pk__in=recent).exclude(person="").values("chat")
    return Subquery(speakers.annotate(count=Count("person", distinct=True)).values("count"))
