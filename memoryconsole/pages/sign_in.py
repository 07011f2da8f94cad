"""Signing in, by password or by link."""

from datetime import timedelta
from typing import Any

from axes.signals import user_locked_out
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, LogoutView
from django.dispatch import receiver
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.cache import never_cache

from memoryconsole.access import guests, links, users
from memoryconsole.models import Activity, SignInLink, digest_of

GUEST_COOKIE = "guest_link"  # It outlives the guest, so that they can be told why they were signed out.


class PasswordForm(AuthenticationForm):
    def clean_username(self) -> str:
        return str(users.named(self.cleaned_data["username"]) or self.cleaned_data["username"])


class ByPassword(LoginView):
    template_name, form_class = "sign_in.html", PasswordForm

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        digest = self.request.COOKIES.get(GUEST_COOKIE)
        return super().get_context_data(**context, guest_link_ended=digest and not links.live(digest))

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        self.request.session.pop(links.USED_AT, None)
        return _welcome(self.request, form.get_user(), "With a password", super().form_valid(form))


@never_cache
def by_link(request: HttpRequest, token: str) -> HttpResponse:
    """Only the page's button uses the link, because chat apps and mail scanners open whatever they are shown."""
    link = links.live(digest_of(token))
    if request.user.is_authenticated and not (link and link.user):
        if not link:
            messages.info(request, f"That link no longer works. You are still signed in as {request.user}.")
        return redirect("home")
    if link and request.method != "POST":
        return render(request, "sign_in_link.html", {"link": link})
    if link and not link.user:
        return _as_guest(request, link)
    if not (link and link.user and link.delete()[0]):  # Of two requests with one link, only one deletes it.
        return render(request, "sign_in_link.html", status=403)
    _login(request, link.user)
    request.session[links.USED_AT] = timezone.now().timestamp()
    return _welcome(request, link.user, f"With a link made by {link.made_by or 'the command line'}", redirect("home"))


def _as_guest(request: HttpRequest, link: SignInLink) -> HttpResponse:
    if not (guest := guests.admit(link)):
        return render(request, "sign_in_link.html", {"full": True}, status=403)
    _login(request, guest)
    request.session.set_expiry(link.expires_at)
    response = redirect("home")
    response.set_cookie(GUEST_COOKIE, link.digest, httponly=True, samesite="Lax")
    return response


def _login(request: HttpRequest, user: User) -> None:
    login(request, user, backend="django.contrib.auth.backends.ModelBackend")


def _welcome(request: HttpRequest, user: User, how: str, response: HttpResponse) -> HttpResponse:
    Activity.log(user, "Signed in", detail=f"{how}, from {request.META.get('REMOTE_ADDR')}")
    if GUEST_COOKIE in request.COOKIES:
        response.delete_cookie(GUEST_COOKIE, samesite="Lax")
    return response


@receiver(user_locked_out)
def _log_lockout(username: str | None, ip_address: str, **kwargs: Any) -> None:
    """Once for each lockout. A name that is nobody's is left out, since it may be a password in the wrong field."""
    actor, action = str(users.named(username or "") or "an unknown name"), "Was locked out"
    detail = f"After {settings.AXES_FAILURE_LIMIT} wrong passwords from {ip_address}"
    since = timezone.now() - timedelta(hours=settings.AXES_COOLOFF_TIME)
    if not Activity.objects.filter(at__gt=since, actor=actor, action=action, detail=detail).exists():
        Activity.log(actor, action, detail=detail)


urlpatterns = [
    path("sign-in/", ByPassword.as_view(), name="sign_in"),
    path("sign-in/<str:token>/", by_link, name="sign_in_link"),
    path("sign-out/", LogoutView.as_view(), name="sign_out"),
]
