import atexit
import gc
import logging
import os
import threading
from argparse import Namespace
from contextlib import closing, suppress

from django.conf import settings
from django.contrib.auth.models import User
from django.db import DatabaseError, connection

from memoryconsole import databases
from memoryconsole.access import links, users
from memoryconsole.asgi import application
from memoryconsole.commands import Refusal
from memoryconsole.playground import demo
from memoryconsole.serving import background, live, server, sockets

log = logging.getLogger(__name__)
_stopped = threading.Event()


def run(arguments: Namespace) -> None:
    if not 0 <= arguments.port <= 65535:
        raise Refusal("--port takes a number up to 65535")
    logging.captureWarnings(True)
    threading.excepthook = lambda failure: log.error("A thread failed", exc_info=failure.exc_value)
    daphne = server.Server(application, arguments.host, arguments.port, lambda port: _begin(arguments, port))
    daphne.run()
    if daphne.failure:
        raise Refusal(
            f"cannot listen on {arguments.host}:{arguments.port} ({daphne.failure}). Choose another --port or --host"
        )
    background.stop()
    with suppress(DatabaseError):
        databases.current().finish()
    _stopped.set()


@atexit.register
def _end() -> None:
    """Python's own teardown can crash in a thread that is loading the model. Later exit handlers have run by now."""
    if _stopped.is_set():
        os._exit(0)


def _begin(arguments: Namespace, port: int) -> None:
    """Runs once the port is ours, so that a start that fails uses up no first sign-in link."""
    everywhere = arguments.host in ("0.0.0.0", "::", "")
    host = "localhost" if everywhere else f"[{arguments.host}]" if ":" in arguments.host else arguments.host
    url = settings.PUBLIC_URL or f"http://{host}:{port}"
    settings.ALLOWED_HOSTS.append(host)
    with suppress(OSError):  # On a full disk, serving still helps.
        links.remember_server_url(url)
    lines = [f"Memory Console is at {url}"]
    if everywhere and not (settings.ENV.ALLOWED_HOSTS or settings.PUBLIC_URL):
        lines.append("To open its pages by another name, put that name in MEMORYCONSOLE_ALLOWED_HOSTS")
    with closing(databases.current().Lock("schema")) as lock:
        lock.take(wait=True)
        if arguments.demo and not demo.install():
            lines.append(demo.NAME_TAKEN)
        if arguments.demo or not User.objects.exists():
            lines.append(f"Sign in, once, with {url}{links.for_user(users.first_admin(), by=None)}")
    connection.close()
    gc.freeze()  # What was loaded so far stays, and every full collection would walk it again.
    background.start()
    server.keep_running(live.announce_forever(), live.exchange_forever(), sockets.watch_forever())
    print(*lines, sep="\n", flush=True)
