"""Where an admin chooses the language model, and tests the connection to it."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity
from recall import llm
from recall.llm import endpoint as endpoints
from recall.llm import trial


class EndpointForm(forms.Form):
    url = forms.CharField(
        label="Base URL",
        max_length=2000,
        help_text="Any server that speaks OpenAI’s chat protocol.",
        widget=forms.TextInput({"placeholder": "http://localhost:11434/v1", "spellcheck": "false"}),
    )
    model = forms.CharField(
        max_length=512,
        help_text="As the server names it. An agent’s policy can name another one for recall.",
        widget=forms.TextInput({"placeholder": "llama3.2", "spellcheck": "false"}),
    )
    key = forms.RegexField(
        r"^[!-~]+\Z",
        label="API key",
        required=False,
        strip=True,
        max_length=4000,
        help_text="It is never shown again. A local server usually needs none.",
        error_messages={"invalid": "A key has no spaces or special letters. Copy it again."},
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    drop_key = forms.BooleanField(label="Remove the saved key", required=False)

    def __init__(self, data: Any, current: llm.Endpoint | None) -> None:
        super().__init__(data, initial={"url": current.url, "model": current.model} if current else {})
        if current and current.key:
            self.fields["key"].widget.attrs["placeholder"] = "A key is saved"
            self.fields["key"].help_text = "Leave it blank to keep the saved key. With a new URL, enter it again."
        else:
            del self.fields["drop_key"]

    def clean_url(self) -> str:
        try:
            return endpoints.base_url(self.cleaned_data["url"])
        except ValueError as error:
            raise forms.ValidationError(f"This {error}.") from None

    def problems(self) -> str:
        return " ".join(f"{field.label}: {error}" for field in self for error in field.errors)

    def endpoint(self) -> llm.Endpoint:
        typed = llm.Endpoint(self.cleaned_data["url"], self.cleaned_data["model"], self.cleaned_data["key"])
        return typed if self.cleaned_data.get("drop_key") else endpoints.with_saved_key(typed)


@requires(Role.ADMIN)
def model(request: Request) -> HttpResponse:
    current, fixed = llm.configured(), bool(endpoints.from_environment())
    form = EndpointForm(request.POST if request.method == "POST" and not fixed else None, current)
    if form.is_valid():
        endpoints.save(new := form.endpoint())
        llm.warm_up()
        Activity.log(request.user, "Changed the model", detail=f"{new.model} at {new.url}")
        dropped = " The earlier key was removed." if current and current.key and not new.key else ""
        messages.success(request, f"Saved. The next turn uses this model.{dropped}")
        return HttpResponseClientRefresh() if request.htmx else redirect("model")
    if request.htmx and form.is_bound:  # The fields are left alone, so that a typed key is neither lost nor sent back.
        return render(request, "model/model.html#result", {"problem": form.problems(), "unsaved": True})
    # The key stays out of the template's reach.
    shown = {"url": current.url, "model": current.model, "has_key": bool(current.key)} if current else None
    return render(request, "model/model.html", {"form": form, "current": shown, "fixed": fixed})


@requires(Role.ADMIN)
@require_POST
def test_connection(request: Request) -> HttpResponse:
    """Try what is in the form, without saving it."""
    form = EndpointForm(request.POST, llm.configured())
    if endpoint := endpoints.from_environment() or (form.endpoint() if form.is_valid() else None):
        result = _tried(endpoint)
    else:
        result = {"problem": form.problems()}
    return render(request, "model/model.html#result", result)


@requires(Role.ADMIN)
@require_POST
def remove(request: Request) -> HttpResponse:
    endpoints.remove()
    Activity.log(request.user, "Removed the model")
    messages.success(request, "The saved model and its key are removed.")
    return redirect("model")


def _tried(endpoint: llm.Endpoint) -> dict[str, Any]:
    try:
        return {"answered": endpoint.model, "trial": trial.run(endpoint)}
    except llm.ModelError as error:
        return {"problem": str(error), "detail": error.detail}


urlpatterns = [
    path("model/", model, name="model"),
    path("model/test/", test_connection, name="test_model"),
    path("model/remove/", remove, name="remove_model"),
]
