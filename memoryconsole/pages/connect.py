"""Connecting a client: make a key, copy its settings, and watch its first call arrive."""

import io
import zipfile
from typing import Any

from django import forms
from django.db.models import Max
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import path

from memoryconsole import connections
from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity, ApiKey
from memoryconsole.pages.access.keys import KeyForm
from policies.models import DEFAULTS, Agent
from recall.models import Observation, Turn
from recall.store.scope import key_person

CLIENTS = {"openclaw": "OpenClaw", "engram": "Engram", "mcp": "MCP", "curl": "curl"}
NAME_NO_CHAT = ("engram", "mcp")


class ConnectForm(KeyForm):
    def __init__(self, data: Any, client: str) -> None:
        one_agent = client in NAME_NO_CHAT
        super().__init__(data, initial={"name": CLIENTS[client], "agent": "main" if one_agent else ""})
        del self.fields["role"]
        agent = self.fields["agent"]
        agent.required, agent.widget.attrs["list"] = one_agent, "agents"
        agent.help_text = "Whose memory it uses." if one_agent else "Leave it empty for every agent."


class Watch(forms.Form):
    key = forms.ModelChoiceField(ApiKey.objects.all(), required=False)
    after = forms.IntegerField(min_value=0, max_value=2**62)


@requires(Role.ADMIN)
def connect(request: Request) -> HttpResponse:
    client = _client(request)
    form, key, token = ConnectForm(request.POST if request.method == "POST" else None, client), None, "YOUR_KEY"
    if form.is_valid():
        key, token = ApiKey.issue(role=ApiKey.Role.GATEWAY, **form.cleaned_data)
        Activity.log(request.user, "Created a key", agent=key.agent, detail=key.name)
    url = request.build_absolute_uri("/").rstrip("/")
    settings = {
        "openclaw": connections.openclaw(url, token, connections.PLUGIN_FOLDER),
        "engram": connections.engram(url, token),
        "mcp": connections.mcp(url, token),
        "curl": connections.curl(url, token, (key and key.agent) or "main"),
    }
    context = {"clients": CLIENTS, "client": client, "form": form, "key": key, "token": token, "url": url}
    context |= {
        "settings": settings[client],
        "names_no_chat": client in NAME_NO_CHAT,
        "agents": Agent.objects.exclude(name=DEFAULTS).order_by("name").values_list("name", flat=True)[:200],
        "after": Turn.objects.aggregate(last=Max("pk"))["last"] or 0,
    }
    return render(request, "connect/connect.html", context)


@requires(Role.ADMIN)
def arrival(request: Request) -> HttpResponse:
    """What has come in since the page was drawn. Status 286 tells htmx to stop polling."""
    if not (watch := Watch(request.GET)).is_valid():
        raise Http404
    key, names_no_chat, turn, memory = watch.cleaned_data["key"], _client(request) in NAME_NO_CHAT, None, None
    if names_no_chat and key:
        memory = Observation.objects.filter(person=key_person(key.pk)).exclude(person="").order_by("pk").first()
    elif not names_no_chat and (not key or key.last_used_at):
        turns = Turn.objects.filter(realm="", pk__gt=watch.cleaned_data["after"])
        turns = turns.filter(agent__name=key.agent) if key and key.agent else turns
        turn = turns.select_related("agent", "chat", "message").order_by("pk").first()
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
    return client if (client := request.GET.get("client", "")) in CLIENTS else "openclaw"


urlpatterns = [
    path("connect/", connect, name="connect"),
    path("connect/arrival/", arrival, name="connect_arrival"),
    path("connect/plugin/", plugin, name="connect_plugin"),
]
