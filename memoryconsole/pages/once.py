"""A form that makes something is acted on once, however often a reload or a double click sends it."""

from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponseBase
from django.shortcuts import redirect, resolve_url
from django.utils import timezone
from django_htmx.http import HttpResponseClientRedirect

from memoryconsole.access.roles import Request, View
from memoryconsole.models import SentForm, digest_of


def once(page: str = "") -> Callable[[View], View]:
    """A repeat is sent where the first answer led. If that was no redirect, it goes to `page`, or else to this URL."""

    def guard(view: View) -> View:
        @wraps(view)
        def guarded(request: Request, *args: Any, **kwargs: Any) -> HttpResponseBase:
            if "csrfmiddlewaretoken" not in request.POST:
                return view(request, *args, **kwargs)
            SentForm.objects.filter(at__lt=timezone.now() - timedelta(seconds=settings.SESSION_COOKIE_AGE)).delete()
            sent, first = SentForm.objects.get_or_create(digest=_fingerprint(request))
            if not first:
                messages.info(request, "That form had been sent already, so nothing was done a second time.")
                url = sent.led_to or (resolve_url(page) if page else request.get_full_path())
                return HttpResponseClientRedirect(url) if request.htmx else redirect(url)
            response = None
            try:
                return (response := view(request, *args, **kwargs))
            finally:
                if response is None or response.status_code >= 400:
                    sent.delete()  # It failed, so it may be tried again.
                elif led_to := response.get("Location") or response.get("HX-Redirect"):
                    SentForm.objects.filter(pk=sent.pk).update(led_to=led_to)

        return guarded

    return guard


def _fingerprint(request: Request) -> str:
    """Django masks the CSRF token anew whenever it draws a page, so the token tells one copy of a form from another."""
    files = [(file.name, file.size) for _, each in request.FILES.lists() for file in each]
    return digest_of(repr([request.get_full_path(), sorted(request.POST.lists()), files]))
