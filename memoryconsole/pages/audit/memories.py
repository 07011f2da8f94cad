"""Memories: the list, one memory's page, and an operator's corrections."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import Count, F, Max, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity
from memoryconsole.pages.audit.filters import MemoryFilters, agent_field
from memoryconsole.pages.audit.rows import first, loaded, memory_rows, page_of, turn_rows
from memoryconsole.pages.once import once
from memoryconsole.pages.paging import paginate
from recall.audit import corrections, exposure, knowledge
from recall.models import MESSAGE_TYPES, SHARED, Lane, Observation, Turn
from recall.store import capture
from recall.store.planner import unindexed
from recall.store.scope_rules import Rule

SHOWN = 20  # Revisions and earlier texts.
AUDIENCES = {
    Rule.SHARED: "Every chat of the agent that has memory may recall it.",
    Rule.ONE_OWNER: "Every private chat of the agent may recall it.",
    Rule.POOL: "Only {pool} may recall it.",
    Rule.SESSION: "Only its own session may recall it.",
    Rule.MUTED: "It is kept, but no chat recalls it.",
}


class Text(forms.CharField):
    def to_python(self, value: Any) -> Any:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class Content(Text):
    def validate(self, value: str) -> None:
        super().validate(value)
        if not capture.clean(value):
            raise forms.ValidationError("Nothing is left once hidden context and channel envelopes are taken out.")


class MemoryForm(forms.Form):
    """Shows just the fields that are named."""

    agent = agent_field(empty_label=None)
    content = Content(label="Text", max_length=1_000_000, widget=forms.Textarea({"rows": 6, "dir": "auto"}))
    title = Text(required=False, max_length=2000, help_text="Optional. The model reads it before the text.")
    type = Text(max_length=64, initial="note", help_text="Such as preference, decision or config.")
    trusted = forms.BooleanField(required=False, help_text="Only a trusted note answers to trigger phrases.")
    triggers = Text(
        label="Trigger phrases",
        required=False,
        max_length=5000,
        widget=forms.Textarea({"rows": 3, "dir": "auto", "placeholder": "dinner\nbook a restaurant"}),
        help_text="One a line. In a private chat, a message with one of them gets this note at once.",
    )
    shared = forms.BooleanField(
        required=False,
        label="Share with every chat of the agent",
        help_text="Otherwise it reaches only the chats that may recall the message.",
    )
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, request: Request, names: list[str], initial: dict[str, Any]) -> None:
        super().__init__(request.POST if request.method == "POST" else None, initial=initial)
        self.fields = {name: self.fields[name] for name in names}

    def clean_type(self) -> str:
        if (name := self.cleaned_data["type"].lower()) in MESSAGE_TYPES.values():
            raise forms.ValidationError(f"“{name}” is the type of stored messages. Choose another for a note.")
        return name

    def clean_triggers(self) -> str:
        return "\n".join(filter(None, map(str.strip, self.cleaned_data["triggers"].splitlines())))


@requires(Role.SUPPORT)
def memories(request: Request) -> HttpResponse:
    filters = MemoryFilters(request.GET)
    context = {"filters": filters, "page": page_of(request, filters.found(), memory_rows)}
    return render(request, "audit/memories.html", context, status=400 if filters.errors else 200)


@requires(Role.SUPPORT)
def memory(request: Request, pk: int) -> HttpResponse:
    shown = get_object_or_404(Observation.objects.select_related("agent", "session__chat"), pk=pk)
    reached = shown.recalls.filter(unindexed(~Q(lane=Lane.CONSULTED), turn__realm="")).order_by("-pk")
    reads = shown.recalls.filter(turn=None, read__session__chat__realm="").values(reader=F("read__person"))
    page = paginate(request, reached.values_list("turn", flat=True), SHOWN)
    page.rows = loaded(list(dict.fromkeys(page.rows)), turn_rows(Turn.objects.all()))
    rule, pool = exposure.widest_rule(shown), "this person’s private chats" if shown.private else "its own group"
    context = {
        "memory": shown,
        "audience": AUDIENCES.get(rule, rule.why).format(pool=pool),
        "forget_request": shown.muted and corrections.request_hiding(shown, timezone.now()),
        "page": page,
        "reads": reads.annotate(times=Count("read", distinct=True), last=Max("read__at")).order_by("-last")[:SHOWN],
        "revisions": shown.revisions.order_by("-pk")[: None if "revisions" in request.GET else SHOWN + 1],
        "correction": shown.corrections.last(),
        "earlier": first(SHOWN, shown.earlier.order_by("-pk"), memory_rows),
        "origin": shown.asked_in.first() or shown.replied_in.first(),
        "note": corrections.note_made_from(shown) if shown.is_message else None,
        "sentences": [] if shown.realm else knowledge.sentences(shown),
        "has_own_pool": corrections.own_pool(shown) is not None,
    }
    return render(request, "audit/memory.html", context)


@requires(Role.OPERATOR)
@once()
def new_note(request: Request) -> HttpResponse:
    form = MemoryForm(request, ["agent", "content", "triggers", "title", "type"], {"agent": request.GET.get("agent")})
    if form.is_valid():
        return _done(request, capture.shared_note(trusted=True, **form.cleaned_data), "Added a trusted note")
    lead = "Every chat of the agent may recall it, and no gateway can change it."
    return _form(request, form, "Add a trusted note", lead)


@requires(Role.OPERATOR)
def edit_memory(request: Request, pk: int) -> HttpResponse:
    current = get_object_or_404(Observation, pk=pk, realm="")
    names = ["content"] if current.is_message else ["content", "title", "type", "trusted", "triggers"]
    initial = {name: getattr(current, name) for name in names} | {"seen": corrections.stamp_of(current)}
    form = MemoryForm(request, [*names, "seen"], initial)
    if form.is_valid():
        try:
            return _correct(request, current, "Edited a memory", **form.cleaned_data)
        except corrections.Stale as stale:
            now = stale.memory
            form.data = request.POST.dict() | {"seen": corrections.stamp_of(now)}
            differing = [name for name in names if getattr(now, name) != form.cleaned_data[name]]
            theirs = "".join(f"\n{form[name].label}: {getattr(now, name)}" for name in differing)
            form.add_error(None, f"It was changed while you were editing. Save again to replace this:{theirs}")
    lead = "The earlier text stays as a revision, which is never recalled. To remove words for good, erase the memory."
    return _form(request, form, f"Edit memory #{pk}", lead, current)


@requires(Role.OPERATOR)
@once()
def trust_memory(request: Request, pk: int) -> HttpResponse:
    source = get_object_or_404(Observation, pk=pk, realm="")
    if not (source.is_message and source.session):
        return redirect("edit_memory", pk)
    form = MemoryForm(request, ["content", "triggers", "title", "type", "shared"], {"content": source.content})
    if request.method != "POST" and (made := corrections.note_made_from(source)):
        return redirect("memory", made.pk)
    if form.is_valid():
        try:
            return _done(request, corrections.make_note(source, **form.cleaned_data), "Made a trusted note")
        except corrections.Stale as stale:
            form.add_error(None, f"Note #{stale.memory.pk} was made from it meanwhile. Edit that note instead.")
    lead = "The message stays in its transcript. The note does not expire, but is erased when the message is."
    return _form(request, form, f"Make a trusted note from #{pk}", lead, source)


@requires(Role.OPERATOR)
@require_POST
def steer_memory(request: Request, pk: int, change: str) -> HttpResponse:
    current = get_object_or_404(Observation, pk=pk, realm="")
    action, field, value = {
        "mute": ("Kept a memory from recall", "muted", True),
        "unmute": ("Let a memory be recalled", "muted", False),
        "share": ("Shared a note", "pool", None if current.is_message else SHARED),
        "unshare": ("Stopped sharing a note", "pool", corrections.own_pool(current)),
    }[change]
    if value is None:
        messages.error(request, "Only a note that came from a chat or a person can be shared and taken back.")
        return redirect("memory", pk)
    if change == "unmute" and (current.echo_of_id or corrections.request_hiding(current, timezone.now())):
        messages.error(request, "It is kept from recall for the sake of a request or another memory. Undo it there.")
        return redirect("memory", pk)
    return _correct(request, current, action, **{field: value})


def _correct(request: Request, current: Observation, action: str, **fields: Any) -> HttpResponse:
    if corrections.correct(current, by=request.user.username, **fields):
        return _done(request, current, action)
    messages.info(request, "It was so already, and nothing was changed.")
    return redirect("memory", current.pk)


def _form(request: Request, form: MemoryForm, heading: str, lead: str, of: Observation | None = None) -> HttpResponse:
    context = {"form": form, "heading": heading, "lead": lead, "memory": of}
    return render(request, "audit/memory_form.html", context, status=400 if form.errors else 200)


def _done(request: Request, changed: Observation, action: str) -> HttpResponse:
    Activity.log(request.user, action, agent=changed.agent, detail=f"#{changed.pk}")
    messages.success(request, f"{action}.")
    return redirect("memory", changed.pk)
