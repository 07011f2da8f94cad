"""The import page: upload, check, import. It also offers the export."""

from collections.abc import AsyncIterator, Iterator
from datetime import datetime
from typing import Any

from asgiref.sync import sync_to_async
from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.shortcuts import redirect, render
from django.urls import path, re_path, reverse
from django.utils import timezone
from django.views.decorators.http import require_GET, require_POST
from django_htmx.http import HttpResponseClientRedirect, HttpResponseClientRefresh

from memoryconsole import uploads
from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity, ApiKey
from memoryconsole.uploads import Upload
from policies.models import DEFAULTS, Agent
from policies.people import identities
from recall.transfer import export
from recall.transfer.importers.records import Options

_GONE = "That upload is gone: it was discarded, uploaded again, or left for half an hour."


class OptionsForm(forms.Form):
    field_order = ["agent", "session_key"]
    agent = forms.CharField(
        required=False,
        help_text="Needed for other products’ files. A new name makes one.",
        widget=forms.TextInput({"list": "agents", "autocomplete": "off"}),
    )
    person = forms.CharField(
        required=False,
        help_text="Owns notes, and chats that name no sender, such as ChatGPT’s.",
        widget=forms.TextInput({"placeholder": "Such as telegram:777"}),
    )
    shared = forms.BooleanField(
        label="Share notes", required=False, help_text="Every chat of the agent may recall them, groups too."
    )
    session_key = forms.CharField(
        required=False,
        max_length=512,
        help_text="For an OpenClaw transcript that names none.",
        widget=forms.TextInput({"placeholder": "Such as agent:main:main"}),
    )

    def clean(self) -> None:
        try:
            self.options = Options.checked(**self.cleaned_data)
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None


@requires(Role.OPERATOR)
def start(request: Request) -> HttpResponse:
    uploads.remove_abandoned()
    form = OptionsForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        if files := request.FILES.getlist("files"):
            upload = Upload.receive(files, request.user.username)
            upload.begin(uploads.CHECKING, form.options)
            url = reverse("upload", args=[upload.token])
            return HttpResponseClientRedirect(url) if request.htmx else redirect(url)
        form.add_error(None, "Choose a file first.")
    unfinished = [(each.token, state) for each, state in uploads.of_user(request.user.username) if _waits(state)]
    context = {"form": form, "agents": _agents(), "unfinished": unfinished, "limit": settings.MAX_UPLOAD_MB}
    return render(request, "imports/start.html", context)


@requires(Role.OPERATOR)
def review(request: Request, token: str) -> HttpResponse:
    upload = Upload(token)
    if not (state := _state(request, upload)):
        messages.warning(request, _GONE)
        return HttpResponseClientRedirect(reverse("imports")) if request.htmx else redirect("imports")
    working = state["phase"] in (uploads.CHECKING, uploads.IMPORTING)
    if request.htmx and not working:
        return HttpResponseClientRefresh()
    if request.method == "POST" and state["phase"] != uploads.CHECKED:  # A second click, or a page from before Back.
        return redirect("upload", token)
    form = OptionsForm(request.POST if request.method == "POST" else None, initial=state.get("options"))
    if form.is_valid():
        # What is imported is what was previewed, so changed options get a preview of their own first.
        confirmed = "confirm" in request.POST and form.options == Options(**state.get("options", {}))
        upload.begin(uploads.IMPORTING if confirmed else uploads.CHECKING, form.options)
        if "confirm" in request.POST and not confirmed:
            messages.info(request, "The options changed, so nothing is imported yet. This is the new preview.")
        return redirect("upload", token)
    report = state.get("report") or {}
    sample = [row | {"at": datetime.fromisoformat(row["at"])} for row in report.get("sample", [])]
    context = {"token": token, "state": state, "working": working, "report": report, "sample": sample, "form": form}
    return render(request, f"imports/review.html{'#progress' if request.htmx else ''}", context | {"agents": _agents})


@requires(Role.OPERATOR)
@require_POST
def cancel(request: Request, token: str) -> HttpResponse:
    upload = Upload(token)
    if not (state := _state(request, upload)):
        messages.info(request, _GONE)
        return redirect("imports")
    if state["phase"] in (uploads.IMPORTING, uploads.DONE):
        upload.stop()
        return redirect("upload", token)
    upload.discard()
    messages.success(request, "The upload is deleted. Nothing was imported from it.")
    return redirect("imports")


@requires(Role.OPERATOR)
@require_GET
def exported(request: Request) -> HttpResponseBase:
    name, person = (request.GET.get(field, "").replace("\x00", "") for field in ("agent", "person"))
    agent = Agent.objects.filter(name=name.lower()).first()
    if not agent and (name or person):
        raise Http404("There is no such agent.")
    people = identities(agent, person) if agent and person else None
    Activity.log(request.user, "Exported a person's data" if people else "Exported", agent=agent or "")
    lines = export.lines(name.lower(), people=people, key_names=ApiKey.portable_names())
    filename = "-".join(filter(None, ["memories", name.lower(), f"{timezone.localdate()}.jsonl"]))
    headers = {"Content-Disposition": f'attachment; filename="{filename}"'}
    return StreamingHttpResponse(_streamed(lines), content_type="application/x-ndjson", headers=headers)


async def _streamed(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    """Django would read a plain iterator to its end before sending any of it."""
    while (chunk := await sync_to_async(lambda: next(chunks, None))()) is not None:
        yield chunk


def _waits(state: dict[str, Any]) -> bool:
    """Whether anything is left to do. A preview that found nothing new and no problem is not worth a reminder."""
    if state["phase"] == uploads.CHECKED:
        return any(state.get("report", {}).get(count) for count in ("changes", "bad"))
    return state["phase"] != uploads.DONE


def _state(request: Request, upload: Upload) -> dict[str, Any] | None:
    state = upload.state()
    return state if state and state["user"] == request.user.username else None


def _agents() -> list[str]:
    return list(Agent.objects.exclude(name=DEFAULTS).order_by("name").values_list("name", flat=True))


urlpatterns = [
    path("import/", start, name="imports"),
    re_path(r"^import/(?P<token>[0-9a-f]{32})/$", review, name="upload"),
    re_path(r"^import/(?P<token>[0-9a-f]{32})/cancel/$", cancel, name="cancel_upload"),
    path("export/", exported, name="export"),
]
