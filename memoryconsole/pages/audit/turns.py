"""The list of turns, and one turn's page."""

import re
from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.vary import vary_on_headers

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.pages.audit.filters import TurnFilters
from memoryconsole.pages.audit.reviews import ReviewForm
from memoryconsole.pages.audit.rows import page_of, turn_rows
from memoryconsole.pages.inspector import inspect
from recall.audit import why_not
from recall.audit.why_not.mentions import joined
from recall.models import Lane, Observation, Turn
from recall.turn.record import Record

MOST_WORDS = 300


@requires(Role.SUPPORT)
@vary_on_headers("HX-Request")  # Or Back would show the cached fragment in place of the page.
def turns(request: Request) -> HttpResponse:
    filters = TurnFilters(request.GET)
    context = {"filters": filters, "page": page_of(request, filters.found(), turn_rows)}
    part = "#rows" if request.htmx.target == "rows" else ""
    return render(request, f"audit/turns.html{part}", context, status=400 if filters.errors else 200)


@requires(Role.SUPPORT)
@vary_on_headers("HX-Request")
def turn(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(Turn.objects.select_related("agent", "chat", "session", "message", "reply"), pk=pk)
    context = {"turn": shown} | _why_not(shown, request.GET.get("why", ""))
    if request.htmx.target == "answers":
        return render(request, "audit/answers.html", context)
    record = Record(shown, list(shown.recalled.select_related("observation__session__chat", "observation__agent")))
    sources: dict[Observation, tuple[str, list[str]]] = {}
    for each in record.recalled:
        if each.observation and (then := each.memory) and each.lane != Lane.CONSULTED:
            sources.setdefault(each.observation, (then.content, []))[1].append(each.words)
    around = Turn.objects.filter(chat=shown.chat_id).values_list("pk", flat=True)
    context |= {
        "inspector": inspect(record),
        "sources": [(memory, then, joined(words)) for memory, (then, words) in sources.items()],
        "review": ReviewForm(shown, request.user.username),
        "earlier": around.filter(pk__lt=pk).order_by("pk").last(),
        "later": around.filter(pk__gt=pk).order_by("pk").first(),
    }
    return render(request, "audit/turn.html", context)


def _why_not(shown: Turn, asked: str) -> dict[str, Any]:
    asked = " ".join(asked.replace("\0", "").split())
    if not asked:
        return {}
    if len(asked) > MOST_WORDS:
        return {"problem": f"A few words are enough: up to {MOST_WORDS} characters."}
    if not (number := re.fullmatch(r"#(\d{1,18})(?: (.*))?", asked)):
        return {"asked": asked, "answer": why_not.about_words(shown, asked)}
    if not (memory := Observation.objects.filter(pk=number[1]).first()):
        return {
            "asked": asked,
            "problem": f"There is no memory #{number[1]}. It may have been erased, or have expired.",
        }
    return {"asked": asked, "answer": why_not.about_memory(shown, memory, number[2] or "")}
