"""People, and everything about one of them."""

from urllib.parse import urlencode

from django import forms
from django.db.models import Count
from django.http import Http404, HttpResponse
from django.shortcuts import render

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.audit.filters import Filters, TurnFilters, agent_field
from memoryconsole.pages.audit.rows import first, memory_rows, turn_rows
from memoryconsole.pages.paging import paginate
from policies.models import Chat
from recall.audit import directory, exposure
from recall.erasure.subjects import BadSubject, subject_of, written_by
from recall.models import MESSAGE_TYPES, Erasure, Observation, Turn
from recall.store.planner import unindexed

SHOWN = 10
LATELY = 2000  # A group in which nothing of theirs is stored is listed if they wrote there within this many turns.


class Who(forms.Form):
    agent = agent_field()
    person = forms.CharField(max_length=600)


class _People:
    """Lets `paginate` ask for just as many as it needs."""

    def __init__(self, filters: Filters) -> None:
        self.given = filters.given

    def __getitem__(self, rows: slice) -> list[directory.Person]:
        return directory.people(self.given.get("q", ""), agent=self.given.get("agent"), limit=rows.stop)[rows]


@requires(Role.SUPPORT)
def people(request: Request) -> HttpResponse:
    filters = Filters(request.GET)
    page = paginate(request, _People(filters) if filters.is_valid() else [])  # type: ignore[arg-type]
    status = 400 if filters.errors else 200
    return render(request, "audit/people.html", {"filters": filters, "page": page}, status=status)


@requires(Role.SUPPORT)
def person(request: Request) -> HttpResponse:
    if not (who := Who(request.GET)).is_valid():
        raise Http404
    agent = who.cleaned_data["agent"]
    try:
        subject = subject_of(agent, Erasure.Kind.PERSON, who.cleaned_data["person"])
    except BadSubject:
        raise Http404 from None
    theirs = written_by(agent, subject.people)
    spoken = Turn.objects.filter(unindexed(agent=agent, realm=""), person__in=subject.people)
    wrote_in = theirs.values_list("session__chat").annotate(Count("pk"))
    stored = dict(wrote_in)
    ids = {
        *stored,
        *spoken.order_by("-pk").values_list("chat", flat=True)[:LATELY],
        *(chat.pk for chat in subject.chats),
    }
    chats = Chat.objects.filter(pk__in=ids - {None}).order_by("-last_seen")[:100]
    page = paginate(request, exposure.beyond(subject), 25)
    memories = memory_rows(Observation.objects.all()).in_bulk({row["memory"] for row in page.rows})
    places = Chat.objects.in_bulk({row["chat"] for row in page.rows})
    page.rows = [row | {"memory": memories.get(row["memory"]), "chat": places[row["chat"]]} for row in page.rows]
    link = {"agent": agent.name, "person": subject.name}
    context = {
        "subject": subject,
        "link": urlencode(link),
        "names": directory.names_of(agent, subject.people),
        "chats": [(chat, stored.get(chat.pk, 0)) for chat in chats],
        "stored": sum(stored.values()),
        "turns": first(SHOWN, TurnFilters(link).found(), turn_rows),
        "memories": first(SHOWN, theirs.exclude(type=MESSAGE_TYPES["assistant"]).order_by("-pk"), memory_rows),
        "page": page,
        "erasures": agent.erasures.filter(fingerprint=Erasure.fingerprint_of(subject.name)).order_by("-pk")[:3],
    }
    return render(request, "audit/person.html", context)
