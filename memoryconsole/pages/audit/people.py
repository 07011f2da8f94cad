"""People, and everything about one of them."""

from urllib.parse import urlencode

from django import forms
from django.db.models import Count, Q
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.views.decorators.vary import vary_on_headers

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.audit.filters import Filters, TurnFilters, agent_field
from memoryconsole.pages.audit.rows import first, memory_rows, turn_rows
from memoryconsole.pages.paging import paginate
from policies import pauses
from policies.models import Chat
from recall.audit import directory, exposure, knowledge
from recall.erasure.subjects import BadSubject, Subject, subject_of, written_by
from recall.models import MESSAGE_TYPES, Erasure, Observation

SHOWN = 10
PLACES = 6  # For which the page says what is known. Any other is a click away.
LINE_CHARS = 300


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
@vary_on_headers("HX-Request")
def person(request: Request) -> HttpResponse:
    return (_exposure if request.htmx else person_page)(request, subject_in(request))


def subject_in(request: Request) -> Subject:
    if not (who := Who(request.GET)).is_valid():
        raise Http404
    try:
        return subject_of(who.cleaned_data["agent"], Erasure.Kind.PERSON, who.cleaned_data["person"])
    except BadSubject:
        raise Http404 from None


def person_page(request: Request, subject: Subject, refused: forms.Form | None = None) -> HttpResponse:
    agent, theirs = subject.agent, written_by(subject.agent, subject.people)
    stored = dict(theirs.values_list("session__chat").annotate(Count("pk")))
    chats = list(directory.chats_of(agent, subject.people)[:100])
    first_chat = request.GET.get("chat", "")
    sources = [chat for chat in chats if chat.pk in stored or chat.person]
    places = knowledge.places(subject, sorted(sources, key=lambda chat: str(chat.pk) != first_chat))
    about_them = Q(fingerprint__in=[Erasure.fingerprint_of(each) for each in subject.people])
    their_own = Q(kind=Erasure.Kind.OWN, state=Erasure.State.REQUESTED, subject__in=subject.people)
    link = {"agent": agent.name, "person": subject.name}
    context = {
        "subject": subject,
        "link": urlencode(link),
        "here": request.GET.urlencode(),
        "names": directory.names_of(agent, subject.people),
        "places": places[:PLACES],
        "further": places[PLACES:],
        "line_chars": LINE_CHARS,
        "refused": refused,
        "chats": [(chat, stored.get(chat.pk, 0)) for chat in chats],
        "stored": sum(stored.values()),
        "turns": first(SHOWN, TurnFilters(link).found(), turn_rows),
        "memories": first(SHOWN, theirs.exclude(type=MESSAGE_TYPES["assistant"]).order_by("-pk"), memory_rows),
        "paused": pauses.holds(agent, subject.name),
        "erasures": agent.erasures.filter(about_them | their_own).order_by("-pk")[:3],
    }
    return render(request, "audit/person.html", context, status=400 if refused else 200)


def _exposure(request: Request, subject: Subject) -> HttpResponse:
    """Following replies takes time, so the page asks for this afterwards, a few memories at a time."""
    page = paginate(request, exposure.at_risk(subject), 25)
    memories, found = memory_rows(Observation.objects.all()).in_bulk(page.rows), exposure.beyond(subject, page.rows)
    chats = Chat.objects.in_bulk({each.chat for each in found})
    names = directory.newest_names(subject.agent, {each.reader for each in found})
    page.rows = [
        (each, memories[each.memory], chats[each.chat], names.get(each.reader))
        for each in found
        if each.memory in memories
    ]
    return render(request, "audit/exposure.html", {"subject": subject, "page": page})
