from argparse import Namespace

from memoryconsole.access import links, users
from memoryconsole.commands import Refusal


def run(arguments: Namespace) -> None:
    user = users.named(arguments.user) if arguments.user else users.first_admin()
    if not (user and user.is_active):
        raise Refusal(f"there is no active user called {arguments.user!r}")
    print(links.server_url() + links.for_user(user, by=None))
