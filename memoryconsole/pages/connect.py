"""Connecting a client: make a key, copy its settings, and watch its first call arrive."""

import io
import zipfile
from typing import Any

from django import forms
from django.db.models import Max
from django.http import Http404, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import path

from memoryconsole import connections
from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.api.proxy import recipes
from memoryconsole.models import Activity, ApiKey
from memoryconsole.pages.access.keys import KeyForm
from memoryconsole.pages.once import once
from policies.models import DEFAULTS, Agent
from recall import llm
from recall.models import Observation, Outcome, Turn
from recall.store.scope import key_person

CLIENTS = {"proxy": "OpenAI proxy", "openclaw": "OpenClaw", "engram": "Engram", "mcp": "MCP", "curl": "curl"}
NAME_NO_CHAT = ("engram", "mcp")


class ConnectForm(KeyForm):
    def __init__(self, data: Any, client: str) -> None:
        one_agent = client in ("proxy", *NAME_NO_CHAT)
        super().__init__(data, initial={"name": CLIENTS[client], "agent": "main" if one_agent else ""})
        del self.fields["role"]
        agent = self.fields["agent"]
        agent.required, agent.widget.attrs["list"] = one_agent, "agents"
        agent.help_text = "Whose memory it uses." if one_agent else "Leave it empty for every agent."


class Watch(forms.Form):
    key = forms.ModelChoiceField(ApiKey.objects.all())
    after = forms.IntegerField(min_value=0, max_value=2**62)


@requires(Role.ADMIN)
def connect(request: Request) -> HttpResponseBase:
    form = ConnectForm(request.POST if request.method == "POST" else None, _client(request))
    return _issue(request, form) if form.is_valid() else _page(request, form)


@once()
def _issue(request: Request, form: ConnectForm) -> HttpResponse:
    role = ApiKey.Role.PROXY if _client(request) == "proxy" else ApiKey.Role.GATEWAY
    key, token = ApiKey.issue(role=role, **form.cleaned_data)
    Activity.log(request.user, "Created a key", agent=key.agent, detail=key.name)
    return _page(request, form, key, token)


def _page(request: Request, form: ConnectForm, key: ApiKey | None = None, token: str = "YOUR_KEY") -> HttpResponse:
    client, url, endpoint = _client(request), request.build_absolute_uri("/").rstrip("/"), llm.configured()
    settings = {
        "proxy": recipes.filled_in(url, token, endpoint.model if endpoint else "YOUR_MODEL"),
        "openclaw": connections.openclaw(url, token, connections.PLUGIN_FOLDER),
        "engram": connections.engram(url, token),
        "mcp": connections.mcp(url, token),
        "curl": connections.curl(url, token, (key and key.agent) or "main"),
    }
    context = {"clients": CLIENTS, "client": client, "form": form, "key": key, "token": token, "url": url}
    context |= {
        "settings": settings[client],
        "has_model": endpoint is not None,
        "names_no_chat": client in NAME_NO_CHAT,
        "agents": Agent.objects.exclude(name=DEFAULTS).order_by("name").values_list("name", flat=True)[:200],
        "after": Turn.objects.aggregate(last=Max("pk"))["last"] or 0,
    }
    return render(request, "connect/connect.html", context)


@requires(Role.ADMIN)
def arrival(request: Request) -> HttpResponse:
    """What a key has sent since the page was drawn. Status 286 tells htmx to stop polling."""
    if not (watch := Watch(request.GET)).is_valid():
        raise Http404
    key, names_no_chat, turn, memory = watch.cleaned_data["key"], _client(request) in NAME_NO_CHAT, None, None
    if names_no_chat:
        memory = Observation.objects.filter(person=key_person(key.pk)).exclude(person="").order_by("pk").first()
    elif key.last_used_at:
        turns = Turn.objects.filter(api_key=key.pk, pk__gt=watch.cleaned_data["after"])
        turns = turns.select_related("agent", "chat", "message").order_by("pk")
        # Once a client that named nobody has been put right, the page says so.
        turn = turns.exclude(outcome=Outcome.SKIPPED).first() or turns.last()
    context = {"key": key, "names_no_chat": names_no_chat, "turn": turn, "memory": memory}
    return render(request, "connect/arrival.html", context, status=286 if turn or memory else 200)


@requires(Role.ADMIN)
def plugin(request: Request) -> HttpResponse:
    """For a gateway on a machine that does not have the `memoryconsole` command."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        for file in connections.PLUGIN_FILES:
            files.writestr(f"{connections.PLUGIN}/{file.name}", file.read_bytes())
    disposition = f'attachment; filename="{connections.PLUGIN}.zip"'
    return HttpResponse(archive.getvalue(), "application/zip", headers={"Content-Disposition": disposition})


def _client(request: Request) -> str:
    return client if (client := request.GET.get("client", "")) in CLIENTS else "proxy"


urlpatterns = [
    path("connect/", connect, name="connect"),
    path("connect/arrival/", arrival, name="connect_arrival"),
    path("connect/plugin/", plugin, name="connect_plugin"),
]
