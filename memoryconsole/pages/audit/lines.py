"""An operator's changes to what is known about a person."""

from django import forms
from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity
from memoryconsole.pages.audit.filters import row_id
from memoryconsole.pages.audit.memories import Content
from memoryconsole.pages.audit.people import LINE_CHARS, person_page, subject_in
from memoryconsole.pages.once import once
from recall.audit import directory, knowledge
from recall.models import Observation

ACTIONS = {"pinned": "Pinned a line", "removed": "Removed a line", "": "Took back a change to a line"}


class LabelForm(forms.Form):
    sentence = forms.CharField(max_length=64)
    label = forms.ChoiceField(choices=list(ACTIONS.items()), required=False)


class LineForm(forms.Form):
    chat = row_id()
    text = Content(max_length=LINE_CHARS)


@requires(Role.OPERATOR)
@require_POST
def label_line(request: Request, pk: int) -> HttpResponse:
    memory = get_object_or_404(Observation, pk=pk, realm="")
    if not (form := LabelForm(request.POST)).is_valid():
        raise Http404
    key, label = form.cleaned_data["sentence"], form.cleaned_data["label"]
    try:
        if knowledge.relabel(memory, key, label or None, by=request.user.username):
            Activity.log(request.user, ACTIONS[label], agent=memory.agent, detail=f"#{pk}")
        messages.success(request, f"{ACTIONS[label]}.")
    except LookupError:
        messages.error(request, f"#{pk} has been edited since, and no longer holds that sentence.")
    if "person" not in request.GET:
        return redirect("memory", pk)
    return redirect(reverse("person", query=request.GET))


@requires(Role.OPERATOR)
@require_POST
@once()
def add_line(request: Request) -> HttpResponse:
    subject, form = subject_in(request), LineForm(request.POST)
    if form.is_valid():
        chats = directory.chats_of(subject.agent, subject.people).filter(pk=form.cleaned_data["chat"])
        if places := knowledge.places(subject, chats):
            note = places[0].add(form.cleaned_data["text"])
            Activity.log(request.user, "Added a line", agent=subject.agent, detail=f"#{note.pk}")
            messages.success(request, "Added a line.")
            return redirect(reverse("person", query=request.GET))
        form.add_error("text", "That chat has been denied or erased since, so nothing can be kept for it.")
    return person_page(request, subject, refused=form)
