from argparse import Namespace

from django.contrib.auth.models import User

from memoryconsole.access import links
from memoryconsole.commands import Refusal


def run(arguments: Namespace) -> None:
    users = User.objects.filter(is_active=True)
    user = users.filter(username=arguments.user).first() if arguments.user else links.first_admin()
    if user is None:
        raise Refusal(f"there is no active user called {arguments.user!r}")
    print(links.server_url() + links.sign_in_path(user))
