import json
import re
from contextlib import ExitStack

import pytest
from anyio.from_thread import start_blocking_portal
from channels.testing import WebsocketCommunicator
from django.contrib.auth.models import User
from django.core.cache import cache
from django.db import connection

from memoryconsole.access.roles import Role
from memoryconsole.asgi import application
from memoryconsole.playground import demo
from recall import capacity
from tests.model_server import ModelServer


class Tab:
    """A signed-in user with the playground's page and its socket open."""

    def __init__(self, portal, client):
        self.portal, self.client, self.frames = portal, client, []
        self.user = User.objects.get(pk=client.session["_auth_user_id"])
        self.page()
        cookie = "; ".join(f"{name}={each.value}" for name, each in client.cookies.items()).encode()
        headers = [(b"host", b"localhost"), (b"origin", b"http://localhost"), (b"cookie", cookie)]
        self.socket = WebsocketCommunicator(application, "/ws/playground/", headers)
        assert portal.call(self.socket.connect, 30)[0]

    def page(self, query=""):
        return self.client.get(f"/playground/{query}").text

    def send(self, **order):
        self.portal.call(self.socket.send_to, json.dumps({"session": "one"} | order))

    def event(self):
        return self.portal.call(self.socket.receive_output, 30)

    def until(self, pattern):
        """The first frame from now on that matches."""
        while not re.search(pattern, frame := self.event()["text"]):
            self.frames.append(frame)
        return frame

    def end(self):
        """The frame that ends an exchange, or refuses it."""
        return self.until(r'aria-busy="false"|id="notice" class')

    def say(self, text, **setup):
        self.send(action="say", text=text, **setup)
        return self.end()

    def leave(self):
        self.portal.call(self.socket.disconnect, 1000, 30)


@pytest.fixture
def visit(transactional_db, signed_in, monkeypatch):
    """Gives a Tab of a role, on a console with the demo agent."""
    # The worker threads outlive the test database, so they must keep no connection to it.
    monkeypatch.setattr(capacity, "return_connection", lambda: connection.close())
    cache.clear()
    demo.install()
    with start_blocking_portal() as portal, ExitStack() as stack:

        def open_tab(role=Role.GUEST, name=None):
            made = Tab(portal, signed_in(role, name))
            stack.callback(made.leave)
            return made

        yield open_tab


@pytest.fixture
def model(settings):
    with ModelServer() as server:
        settings.MODEL_URL, settings.MODEL = server.url, "small-model"
        yield server
