"""Users, their roles and sign-in links, and guest links."""

from datetime import timedelta
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Count
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from memoryconsole.access import guests, links
from memoryconsole.access.roles import Request, Role, assign, requires, role_of
from memoryconsole.models import Activity, SignInLink
from memoryconsole.pages.paging import paginate


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(choices=Role, coerce=lambda value: Role(int(value)), initial=Role.SUPPORT)


class UserForm(RoleForm, forms.ModelForm):
    class Meta:
        model = User
        fields = ["username"]
        labels = {"username": "Name"}
        help_texts = {"username": ""}


class GuestLinkForm(forms.Form):
    hours = forms.TypedChoiceField(
        label="Works for", coerce=int, choices=[(1, "1 hour"), (4, "4 hours"), (24, "1 day"), (168, "1 week")]
    )


@requires(Role.ADMIN)
def users(request: Request) -> HttpResponse:
    form = UserForm(request.POST or None)
    if not form.is_valid():
        return _page(request, form=form)
    user = User.objects.create_user(form.cleaned_data["username"])
    assign(user, form.cleaned_data["role"])
    Activity.log(request.user, "Added a user", detail=f"{user}, {form.cleaned_data['role'].label}")
    return _page_with_link(request, user)


@requires(Role.ADMIN)
@require_POST
def change_role(request: Request, pk: int) -> HttpResponse:
    user, role = _other(request, pk), _valid(RoleForm(request.POST))["role"]
    assign(user, role)
    Activity.log(request.user, "Changed a role", detail=f"{user}, {role.label}")
    messages.success(request, f"{user} now has the {role.label} role.")
    return redirect("users")


@requires(Role.ADMIN)
@require_POST
def new_link(request: Request, pk: int) -> HttpResponse:
    user = get_object_or_404(User, pk=pk)
    Activity.log(request.user, "Made a sign-in link", detail=user.username)
    return _page_with_link(request, user)


@requires(Role.ADMIN)
@require_POST
def remove(request: Request, pk: int) -> HttpResponse:
    user = _other(request, pk)
    user.delete()
    Activity.log(request.user, "Removed a user", detail=user.username)
    messages.success(request, f"{user} is removed and signed out.")
    return redirect("users")


@requires(Role.ADMIN)
@require_POST
def new_guest_link(request: Request) -> HttpResponse:
    hours = _valid(GuestLinkForm(request.POST))["hours"]
    Activity.log(request.user, "Made a guest link", detail=f"For {hours} h")
    return _page(request, link=request.build_absolute_uri(links.sign_in_path(None, timedelta(hours=hours))))


@requires(Role.ADMIN)
@require_POST
def end_guest_link(request: Request, pk: int) -> HttpResponse:
    guests.end(get_object_or_404(SignInLink, pk=pk, user=None))
    Activity.log(request.user, "Ended a guest link")
    messages.success(request, "The link no longer works, and its guests are signed out.")
    return redirect("users")


def _other(request: Request, pk: int) -> User:
    if pk == request.user.pk:
        raise PermissionDenied("Only another admin can remove you or change your role, so that one is always left.")
    return get_object_or_404(User, pk=pk)


def _valid(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise BadRequest
    return form.cleaned_data


def _page_with_link(request: Request, user: User) -> HttpResponse:
    return _page(request, link=request.build_absolute_uri(links.sign_in_path(user)), link_for=user)


def _page(request: Request, **extra: Any) -> HttpResponse:
    page = paginate(request, User.objects.filter(admitted_by=None).prefetch_related("groups").order_by("username"))
    open_links = SignInLink.objects.filter(user=None, expires_at__gt=timezone.now())
    context = {
        "page": page,
        "members": [(user, role_of(user)) for user in page.rows],
        "roles": list(Role),
        "guest_links": open_links.annotate(visitors=Count("guests")).order_by("expires_at"),
        "form": UserForm(),
        "guest_form": GuestLinkForm(),
    }
    return render(request, "access/users.html", context | extra)
