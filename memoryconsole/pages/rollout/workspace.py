"""What the pages of one agent share: the agent, the reader's draft, and the way a change is staged or logged."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.html import format_html
from pydantic import ValidationError

from memoryconsole.access.roles import Request, Role
from memoryconsole.models import Activity
from policies import drafts, lists
from policies.agents import agent_named
from policies.chats import AGENT_NAME
from policies.edits import Edit
from policies.models import DEFAULTS, Agent, Draft
from policies.policy import Policy


@dataclass
class Workspace:
    request: Request
    agent: Agent

    @classmethod
    def open(cls, request: Request, name: str) -> "Workspace":
        """Support may read these pages, and only an operator may post to them."""
        if request.method == "POST":
            require_operator(request)
        if name == DEFAULTS:
            return cls(request, agent_named(DEFAULTS))
        if not re.fullmatch(AGENT_NAME, name):
            raise Http404
        return cls(request, get_object_or_404(Agent, name=name.lower()))

    @property
    def author(self) -> str:
        return self.request.user.get_username()

    @cached_property
    def draft(self) -> Draft | None:
        return drafts.draft_of(self.agent, self.author)

    @cached_property
    def policy(self) -> Policy:
        """The policy with the reader's draft applied."""
        try:
            return drafts.edit_of(self.draft).applied(self.agent.policy)
        except ValidationError as error:  # Two operators' additions to a list can be too many together.
            messages.error(self.request, f"Your draft no longer fits the published policy. {cause(error)}")
            return self.agent.policy

    def stage(self, edit: Edit, *, labels: drafts.Labels | None = None, based_on: int | None = None) -> None:
        self.draft = drafts.stage(self.agent, self.author, edit, labels=labels, based_on=based_on)
        self.__dict__.pop("policy", None)

    def labels(self, field: str) -> dict[str, str]:
        """A list's labels with the reader's draft applied, by lower-case id."""
        return lists.labels(self.agent, field) | (self.draft.labels.get(field, {}) if self.draft else {})

    def to_preview(self) -> HttpResponse:
        if self.draft:
            return redirect("draft", self.agent.name)
        messages.info(self.request, "Nothing differs from the published policy.")
        return redirect("agent", self.agent.name)

    def render(self, template: str, context: dict[str, Any], *, status: int = 200) -> HttpResponse:
        shared = {"agent": self.agent, "draft": self.draft, "policy": self.policy}
        return render(self.request, f"rollout/{template}.html", shared | context, status=status)

    def announce(self, published: Agent) -> None:
        """Log and report a publication, if it made a new version."""
        if published.version == self.agent.version:
            messages.info(self.request, f"The policy of {published.title} was already so.")
            return
        Activity.log(self.author, "Changed the policy", agent=published, detail=f"Version {published.version}")
        effect = "New agents start with it." if published.is_default else "The next turn obeys it."
        report = f"Published version {published.version} of {published.title}. {effect}"
        before = reverse("agent_version", args=[published.name, published.version - 1])
        messages.success(self.request, format_html('{} <a href="{}">Undo…</a>', report, before))


def require_operator(request: Request) -> None:
    if request.role < Role.OPERATOR:
        raise PermissionDenied("This needs the Operator role.")


def real_agents() -> QuerySet[Agent]:
    return Agent.objects.exclude(name=DEFAULTS).order_by("name")


def typed(request: Request, name: str, most: int = 600) -> str:
    """A parameter as text that any database takes."""
    values = request.POST if request.method == "POST" else request.GET
    return values.get(name, "").replace("\x00", "").strip()[:most]


def whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,15}", text) else None


def cause(error: ValidationError) -> str:
    first = error.errors()[0]
    name = str(first["loc"][0]) if first["loc"] else ""
    title = Policy.model_fields[name].title if name in Policy.model_fields else name.replace("_", " ").capitalize()
    return ": ".join(filter(None, [title, first["msg"].removeprefix("Value error, ")])) + "."


def attachment(text: str, filename: str, content_type: str) -> HttpResponse:
    # Without the mark, Excel reads a CSV file in its own encoding.
    body = text.encode("utf-8-sig" if content_type == "text/csv" else "utf-8")
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return HttpResponse(body, content_type=f"{content_type}; charset=utf-8", headers=headers)
