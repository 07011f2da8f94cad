"""What surrounds every page: the sidebar, the notices and the reader's time zone."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote
from zoneinfo import ZoneInfo

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.serving import outages
from policies.models import Shutoff
from recall.search import embedding

# Each entry is a URL name, which is also its icon's, a label, and the least role that sees it.
SIDEBAR = {
    "": [("playground", "Playground", Role.GUEST), ("overview", "Overview", Role.SUPPORT)],
    "Roll out": [
        ("agents", "Agents", Role.SUPPORT),
        ("chats", "Chats", Role.SUPPORT),
        ("explain", "Explain", Role.SUPPORT),
    ],
    "Audit": [
        ("turns", "Turns", Role.SUPPORT),
        ("sessions", "Sessions", Role.SUPPORT),
        ("memories", "Memories", Role.SUPPORT),
        ("people", "People", Role.SUPPORT),
        ("reviews", "Reviews", Role.SUPPORT),
        ("erasures", "Erasures", Role.SUPPORT),
    ],
    "Set up": [
        ("connect", "Connect", Role.ADMIN),
        ("imports", "Import", Role.OPERATOR),
        ("model", "Model", Role.ADMIN),
        ("keys", "API keys", Role.ADMIN),
        ("users", "Users", Role.ADMIN),
        ("activity", "Activity", Role.OPERATOR),
    ],
}


def frame(request: HttpRequest) -> dict[str, Any]:
    if not (role := getattr(request, "role", None)):
        return {}
    sidebar = {
        heading: [(name, label, reverse(name)) for name, label, least in entries if role >= least]
        for heading, entries in SIDEBAR.items()
    }
    here = (label for entries in sidebar.values() for _, label, url in entries if request.path.startswith(url))
    return {
        "role": role,
        "can": {each.name.lower(): role >= each for each in Role},
        "sidebar": {heading: entries for heading, entries in sidebar.items() if entries},
        "section": next(here, ""),
        "shutoff": Shutoff.objects.first,
        "damaged": outages.damaged,
        "semantic": embedding.status,
    }


def reader_zone(cookies: dict[str, str]) -> ZoneInfo | None:
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(unquote(cookies["zone"]))
    return None


def reader_time_zone(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def middleware(request: HttpRequest) -> HttpResponse:
        with timezone.override(reader_zone(request.COOKIES)):
            return respond(request)

    return middleware


@requires(Role.GUEST)
def home(request: Request) -> HttpResponse:
    return redirect("playground")
