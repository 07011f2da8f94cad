from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryconsole.access import links, users
from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity, SignInLink


@requires(Role.GUEST)
def account(request: Request) -> HttpResponse:
    if not users.members().contains(request.user):
        return render(request, "access/account.html", {"link": SignInLink.objects.filter(guests=request.user).first()})
    kind = (
        PasswordChangeForm if request.user.has_usable_password() and not links.just_used(request) else SetPasswordForm
    )
    form = kind(request.user, request.POST or None)
    form.fields["new_password1"].help_text = "At least 8 characters, and not a common password."
    form.fields["new_password2"].help_text = ""
    if "old_password" in form.fields:
        form.fields["old_password"].help_text = "Forgotten it? After a new sign-in link, you are not asked for it."
    if form.is_valid():
        request.session.pop(links.USED_AT, None)
        update_session_auth_hash(request, form.save())
        Activity.log(request.user, "Set their password")
        messages.success(request, "Your password is set.")
        return redirect("account")
    return render(request, "access/account.html", {"form": form})
