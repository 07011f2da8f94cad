"""Signing in, by password or by link."""

from django.contrib.auth import login
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from memoryconsole.access import guests
from memoryconsole.models import SignInLink, digest_of


@never_cache
@require_GET
def by_link(request: HttpRequest, token: str) -> HttpResponse:
    link = SignInLink.objects.filter(digest=digest_of(token), expires_at__gt=timezone.now()).first()
    if link and link.user:
        # Of two requests with one link, only one deletes it.
        user = link.user if link.delete()[0] and link.user.is_active else None
    elif request.user.is_authenticated:
        return redirect("home")
    else:
        user = guests.admit(link) if link else None
    if not (link and user):
        return render(request, "sign_in.html", {"expired": True}, status=403)
    login(request, user, backend="django.contrib.auth.backends.ModelBackend")
    if link.user is None:
        request.session.set_expiry(link.expires_at)
    return redirect("home")


urlpatterns = [
    path("sign-in/", LoginView.as_view(template_name="sign_in.html"), name="sign_in"),
    path("sign-in/<str:token>/", by_link, name="sign_in_link"),
    path("sign-out/", LogoutView.as_view(), name="sign_out"),
]
