"""Signing in, by password or by link."""

from django.contrib.auth import login
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils import timezone

from memoryconsole.models import SignInLink, digest_of


def by_link(request: HttpRequest, token: str) -> HttpResponse:
    link = SignInLink.objects.filter(digest=digest_of(token), expires_at__gt=timezone.now()).first()
    if not (link and link.user and link.user.is_active and link.delete()[0]):
        return render(request, "sign_in.html", {"expired": True}, status=403)
    login(request, link.user, backend="django.contrib.auth.backends.ModelBackend")
    return redirect("home")


urlpatterns = [
    path("sign-in/", LoginView.as_view(template_name="sign_in.html"), name="sign_in"),
    path("sign-in/<str:token>/", by_link, name="sign_in_link"),
    path("sign-out/", LogoutView.as_view(), name="sign_out"),
]
