import asyncio
from argparse import Namespace

from daphne.endpoints import build_endpoint_description_strings
from daphne.server import Server, twisted_loop
from django.contrib.auth.models import User

from memoryconsole import background, links, live
from memoryconsole.asgi import application


def run(arguments: Namespace) -> None:
    url = f"http://{arguments.host}:{arguments.port}"
    links.remember_server_url(url)
    lines = [f"Memory Console is at {url}"]
    if arguments.demo or not User.objects.exists():
        lines.append(f"Sign in, once, with {url}{links.sign_in_path(links.first_admin())}")
    background.start()
    announcer = asyncio.ensure_future(live.announce_forever(), loop=twisted_loop)
    Server(
        application,
        endpoints=build_endpoint_description_strings(host=arguments.host, port=arguments.port),
        ready_callable=lambda: print(*lines, sep="\n", flush=True),
        verbosity=0,
    ).run()
    announcer.cancel()
