"""Asking for an erasure, with its count first, and confirming it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Case, When
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.erasures import log
from memoryconsole.pages.audit.filters import agent_field, row_id
from memoryconsole.pages.audit.rows import loaded, memory_rows
from memoryconsole.pages.once import once
from memoryconsole.pages.paging import paginate
from policies.models import Agent, Chat
from recall import erasure as erasing
from recall.erasure import leftovers, reach
from recall.erasure.subjects import BadSubject, Subject, name_of, subject_of
from recall.models import Erasure, Observation

Kind = Erasure.Kind


class SubjectForm(forms.Form):
    agent = agent_field(empty_label=None)
    kind = forms.ChoiceField(
        label="Erase a", choices=[(each, each.label) for each in (Kind.PERSON, Kind.CHAT, Kind.MEMORY)]
    )
    name = forms.CharField(
        label="Id",
        max_length=600,
        help_text="A person or a chat as provider:id, such as telegram:777. A memory as #12.",
    )
    keep_replies = forms.BooleanField(required=False)
    reference = forms.CharField(required=False, max_length=64)

    def clean(self) -> None:
        if not self.errors:
            try:
                self.subject = subject_of(*(self.cleaned_data[field] for field in ("agent", "kind", "name")))
            except BadSubject as problem:
                self.add_error("name", f"This {problem}.")


class Link(forms.Form):
    """How other pages name what to erase."""

    chat = row_id()
    memory = row_id()

    def subject(self) -> dict[str, Any]:
        self.is_valid()
        if "chat" in self.data:
            chat = get_object_or_404(Chat, pk=self.cleaned_data.get("chat"), realm="")
            return {"agent": chat.agent.name, "kind": Kind.CHAT, "name": name_of(chat)}
        if "memory" in self.data:
            memory = get_object_or_404(Observation, pk=self.cleaned_data.get("memory"))
            return {"agent": memory.agent.name, "kind": Kind.MEMORY, "name": f"#{memory.pk}"}
        return {"kind": Kind.PERSON, "name": self.data["person"]} if "person" in self.data else {}


@requires(Role.SUPPORT)
def erasures(request: Request) -> HttpResponse:
    rows = Erasure.objects.filter(realm="").select_related("agent")
    waiting_first = Case(When(state=Erasure.State.REQUESTED, then=0), default=1)
    page = paginate(request, rows.exclude(kind=Kind.EXPIRED).order_by(waiting_first, "-pk"))
    return render(request, "audit/erasures.html", {"page": page, "expired": rows.filter(kind=Kind.EXPIRED)})


@requires(Role.SUPPORT)
@once("erasures")
def erasure_new(request: Request) -> HttpResponse:
    data = request.POST.dict() if request.method == "POST" else request.GET.dict() | Link(request.GET).subject()
    form = SubjectForm(data if data or request.method == "POST" else None)
    if not form.is_valid():
        return render(request, "audit/erasure_new.html", {"form": form}, status=400 if form.errors else 200)
    if request.method != "POST":
        context = {"form": form} | _preview(form.subject, form.cleaned_data["keep_replies"])
        return render(request, "audit/erasure_new.html", context)
    subject, ticked = form.subject, request.POST.getlist("also")
    others = leftovers.elsewhere(subject.agent, subject.kind, leftovers.names(subject)) if ticked else []
    rows = [_ask(request, each, form) for each in [subject, *(each for each in others if each.agent.name in ticked)]]
    return redirect("erasure", rows[0].pk)


@requires(Role.SUPPORT)
def erasure(request: Request, pk: int) -> HttpResponse:
    row = get_object_or_404(Erasure.objects.exclude(kind=Kind.EXPIRED), pk=pk)
    context = {"erasure": row, "counts": row.counts, "later": row.clear_at and row.clear_at > timezone.now()}
    if row.state == Erasure.State.REQUESTED:
        context |= _preview(erasing.subject_for(row), row.keep_replies)
    elif row.state != Erasure.State.ERASING:
        context |= _left(row.agent, row.kind, row.left_ids, row.elsewhere or [])
    return render(request, "audit/erasure.html", context)


@requires(Role.OPERATOR)
@require_POST
def decide_erasure(request: Request, pk: int, decision: str) -> HttpResponse:
    row = get_object_or_404(Erasure.objects.exclude(kind=Kind.EXPIRED), pk=pk)
    if row.state != Erasure.State.REQUESTED:
        messages.warning(request, "This request had been decided already.")
    elif decision == "confirm":
        _confirm(request, row, keep_replies="keep_replies" in request.POST)
    elif erasing.decline(row, by=request.user.username):
        log(request.user, "Declined an erasure", row)
    return redirect("erasure", pk)


def _ask(request: Request, subject: Subject, form: SubjectForm) -> Erasure:
    keep_replies, reference = form.cleaned_data["keep_replies"], form.cleaned_data["reference"]
    row = erasing.request(subject, by=request.user.username, keep_replies=keep_replies, reference=reference)
    if "now" in request.POST and request.role >= Role.OPERATOR:
        _confirm(request, row, keep_replies=keep_replies)
    else:
        log(request.user, "Requested an erasure", row)
    return row


def _confirm(request: Request, row: Erasure, *, keep_replies: bool) -> None:
    """The server's own job does the work, and the erasure's page follows it."""
    if erasing.confirm(row, reach.plan(erasing.subject_for(row), keep_replies=keep_replies), by=request.user.username):
        log(request.user, "Erased", row)


def _preview(subject: Subject, keep_replies: bool) -> dict[str, Any]:
    plan, rows = reach.plan(subject, keep_replies=keep_replies), memory_rows(Observation.objects.all())
    return {
        "subject": subject,
        "keep_replies": keep_replies,
        "counts": plan.counts,
        "nothing": plan.counts == reach.Counts(),
        "sample": loaded(plan.own_ids[-(50 if subject.kind == Kind.OWN else 5) :][::-1], rows),
        "replies": loaded(plan.reply_ids[:50], rows),
    } | _left(subject.agent, subject.kind, plan.left_ids, plan.elsewhere)


def _left(agent: Agent, kind: str, memory_ids: list[int], names: list[str]) -> dict[str, Any]:
    others = leftovers.elsewhere(agent, kind, names)
    return {
        "left": loaded(memory_ids, memory_rows(Observation.objects.all())),
        "elsewhere": [{"subject": each, "memories": len(each.memory_ids())} for each in others],
    }
