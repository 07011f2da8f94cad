"""The box on every page: a person, a chat id, a session key, a #id or words."""

import re

from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.audit.filters import Filters, MemoryFilters
from memoryconsole.pages.audit.rows import first, memory_rows, session_rows, turn_rows
from recall.audit import directory
from recall.models import Erasure, Observation, Session, Turn
from recall.store.planner import unindexed

SHOWN = 8


@requires(Role.SUPPORT)
def find(request: Request) -> HttpResponse:
    asked = Filters({"q": request.GET.get("q", "")})
    if not (text := asked.given.get("q")):
        return render(request, "audit/find.html", {"filters": asked}, status=400 if asked.errors else 200)
    number = re.fullmatch(r"(#|turn #?)?(\d{1,18})", text, re.IGNORECASE)
    memory = Observation.objects.filter(pk=number[2]) if number else Observation.objects.none()
    turn = Turn.objects.filter(pk=number[2]) if number else Turn.objects.none()
    if number and number[1] and (meant := (memory if number[1] == "#" else turn).first()):
        return redirect("memory" if number[1] == "#" else "turn", meant.pk)
    memories = [*first(1, memory, memory_rows), *first(SHOWN, MemoryFilters({"q": text}).found(), memory_rows)]
    with_them = Turn.objects.filter(Q(message__in=memories) | Q(reply__in=memories), unindexed(realm=""))
    sessions = Session.objects.filter(unindexed(chat__realm=""), key__in=[text, text.lower()]).order_by("-pk")
    found = {
        "people": directory.people(text, limit=SHOWN),
        "chats": directory.chats(text).select_related("agent").order_by("-pk")[:SHOWN],
        "sessions": first(SHOWN, sessions, session_rows),
        "turns": [*first(1, turn, turn_rows), *first(SHOWN, with_them.order_by("-pk"), turn_rows)],
        "memories": memories,
        "erasures": Erasure.objects.filter(fingerprint=Erasure.fingerprint_of(text)).order_by("-pk")[:3],
    }
    if not any(found.values()) and " " in text:  # A ticket's subject, such as "Maria allergy".
        name = text.split()[0]
        if len(name) > 2 and (people := directory.people(name, limit=SHOWN)):
            found |= {"people": people, "by_name": name}
    return render(request, "audit/find.html", found | {"filters": asked, "text": text, "any": any(found.values())})
