"""API keys: making, revoking, and tying one to a person."""

from django import forms
from django.contrib import messages
from django.db import transaction
from django.db.models import F
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity, ApiKey
from memoryconsole.pages.once import once
from memoryconsole.pages.paging import paginate
from policies import people
from policies.agents import agent_named
from policies.chats import AGENT_NAME
from policies.models import PersonLink
from recall.store.scope import is_key, key_person


class KeyForm(forms.Form):
    name = forms.CharField(max_length=200, help_text="What will use it.")
    role = forms.ChoiceField(
        choices=ApiKey.Role,
        help_text="A proxy key is for OpenAI clients. An admin key may also change policies and erase.",
    )
    agent = forms.RegexField(
        AGENT_NAME,
        strip=True,
        required=False,
        help_text="Empty for every agent. The proxy, Engram and MCP need one.",
        error_messages={"invalid": "Use up to 64 letters, digits, dots, dashes and underscores."},
    )

    def clean(self) -> None:
        if self.cleaned_data.get("role") == ApiKey.Role.PROXY and self.cleaned_data.get("agent") == "":
            self.add_error("agent", "A proxy key needs an agent, because its calls name none.")


class TieForm(forms.Form):
    person = forms.CharField(
        max_length=600,
        required=False,
        help_text="As provider:id, such as telegram:777. Leave it empty to untie the key.",
    )

    def clean_person(self) -> str:
        if not (typed := self.cleaned_data["person"]):
            return ""
        try:
            person = people.identity(typed)
        except ValueError as advice:
            raise forms.ValidationError(f"The person {advice}.") from None
        if is_key(person):
            raise forms.ValidationError("That is another key. Write a person as provider:id, such as telegram:777.")
        return person


@requires(Role.ADMIN)
@once()
def keys(request: Request) -> HttpResponse:
    form, token = KeyForm(request.POST or None), None
    if form.is_valid():
        key, token = ApiKey.issue(**form.cleaned_data)
        Activity.log(request.user, "Created a key", agent=key.agent, detail=str(key))
        form = KeyForm()
    page = paginate(request, ApiKey.objects.order_by(F("revoked_at").desc(nulls_first=True), "-pk"))
    own = PersonLink.objects.filter(identity__in=[key_person(key.pk) for key in page.rows])
    circles = dict(own.values_list("identity", "circle"))
    tied = dict(
        PersonLink.objects.filter(circle__in=circles.values(), identity__contains=":").values_list("circle", "identity")
    )
    for key in page.rows:
        key.person = tied.get(circles[person]) if (person := key_person(key.pk)) in circles else None
    return render(request, "access/keys.html", {"form": form, "token": token, "page": page})


@requires(Role.ADMIN)
@require_POST
def revoke(request: Request, pk: int) -> HttpResponse:
    key = get_object_or_404(ApiKey, pk=pk)
    if ApiKey.objects.filter(pk=pk, revoked_at=None).update(revoked_at=timezone.now()):
        Activity.log(request.user, "Revoked a key", agent=key.agent, detail=str(key))
    messages.success(request, f"The key “{key.name}” no longer works.")
    return redirect("keys")


@requires(Role.ADMIN)
def tie(request: Request, pk: int) -> HttpResponse:
    key = get_object_or_404(ApiKey, pk=pk, revoked_at=None)
    if not key.can_be_tied:
        raise Http404
    agent, identity = agent_named(key.agent), key_person(key.pk)
    tied = [each for each in people.identities(agent, identity) if ":" in each]
    form = TieForm(request.POST if request.method == "POST" else None, initial={"person": tied[0] if tied else ""})
    if not form.is_valid():
        return render(request, "access/tie.html", {"form": form, "key": key})
    person = form.cleaned_data["person"]
    with transaction.atomic():
        people.unlink(agent, identity)
        if person:
            people.link(agent, identity, person)
    Activity.log(request.user, "Tied a key to a person" if person else "Untied a key", agent=agent, detail=str(key))
    return redirect("keys")
