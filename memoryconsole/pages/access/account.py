from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpResponse
from django.shortcuts import redirect, render

from memoryconsole.access.roles import Request, Role, requires
from memoryconsole.models import Activity


@requires(Role.SUPPORT)
def account(request: Request) -> HttpResponse:
    kind = PasswordChangeForm if request.user.has_usable_password() else SetPasswordForm
    form = kind(request.user, request.POST or None)
    form.fields["new_password1"].help_text = "At least 8 characters, and not a common password."
    form.fields["new_password2"].help_text = ""
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        Activity.log(request.user, "Set their password")
        messages.success(request, "Your password is set.")
        return redirect("account")
    return render(request, "access/account.html", {"form": form})
