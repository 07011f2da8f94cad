"""Users, their roles and sign-in links, and guest links."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.models import User
from django.core.exceptions import BadRequest, PermissionDenied
from django.db.models import Count
from django.db.models.functions import Lower
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST

from memoryconsole.access import guests, links, users
from memoryconsole.access.roles import Request, Role, requires, role_of
from memoryconsole.models import Activity, SignInLink
from memoryconsole.pages.once import once
from memoryconsole.pages.paging import paginate


class RoleForm(forms.Form):
    role = forms.TypedChoiceField(choices=Role, coerce=lambda value: Role(int(value)), initial=Role.SUPPORT)


class UserForm(RoleForm, forms.ModelForm):
    class Meta:
        model = User
        fields = ["username"]
        labels = {"username": "Name"}
        help_texts = {"username": ""}

    def clean_username(self) -> str:
        if taken := users.named(self.cleaned_data["username"]):
            raise forms.ValidationError(f"There is already a user called {taken}.")
        return self.cleaned_data["username"]


class GuestLinkForm(forms.Form):
    hours = forms.TypedChoiceField(
        label="Works for", coerce=int, choices=[(1, "1 hour"), (4, "4 hours"), (24, "1 day"), (168, "1 week")]
    )


@requires(Role.ADMIN)
@once()
def user_list(request: Request) -> HttpResponse:
    form = UserForm(request.POST or None)
    if not form.is_valid():
        return _page(request, form=form)
    return _page_with_link(
        request, users.add(form.cleaned_data["username"], form.cleaned_data["role"], by=request.user)
    )


@requires(Role.ADMIN)
@require_POST
def change_role(request: Request, pk: int) -> HttpResponse:
    user, role = _other(request, pk), _valid(RoleForm(request.POST))["role"]
    users.change_role(user, role, by=request.user)
    messages.success(request, f"{user} now has the {role.label} role.")
    return redirect("users")


@requires(Role.ADMIN)
@once("users")
def new_link(request: Request, pk: int) -> HttpResponse:
    if request.method != "POST":  # This address stays in the browser's bar and history.
        return redirect("users")
    return _page_with_link(request, get_object_or_404(users.members(), pk=pk))


@requires(Role.ADMIN)
@require_POST
@once("users")
def remove(request: Request, pk: int) -> HttpResponse:
    user = _other(request, pk)
    users.remove(user, by=request.user)
    messages.success(request, f"{user} is removed and signed out.")
    return redirect("users")


@requires(Role.ADMIN)
@once("users")
def new_guest_link(request: Request) -> HttpResponse:
    if request.method != "POST":
        return redirect("users")
    path = links.for_guests(_valid(GuestLinkForm(request.POST))["hours"], by=request.user)
    return _page(request, link=request.build_absolute_uri(path))


@requires(Role.ADMIN)
@require_POST
def end_guest_link(request: Request, pk: int) -> HttpResponse:
    if link := SignInLink.objects.filter(pk=pk, user=None).first():
        guests.end(link)
        Activity.log(request.user, "Ended a guest link")
    messages.success(request, "The link no longer works, and its guests are signed out.")
    return redirect("users")


def _other(request: Request, pk: int) -> User:
    if pk == request.user.pk:
        raise PermissionDenied("Only another admin can remove you or change your role, so that one is always left.")
    return get_object_or_404(users.members(), pk=pk)


def _valid(form: forms.Form) -> dict[str, Any]:
    if not form.is_valid():
        raise BadRequest
    return form.cleaned_data


def _page_with_link(request: Request, user: User) -> HttpResponse:
    return _page(request, link=request.build_absolute_uri(links.for_user(user, by=request.user)), link_for=user)


def _page(request: Request, **extra: Any) -> HttpResponse:
    page = paginate(request, users.members().prefetch_related("groups").order_by(Lower("username")))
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
