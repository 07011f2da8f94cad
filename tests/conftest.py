import json
import os
import shutil
import sqlite3

import pytest
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.test import Client
from hypothesis import HealthCheck, settings

from memoryconsole.access.roles import Role, assign
from memoryconsole.models import ApiKey
from recall.search import backlog, caches, embedding
from recall.text import recent_secrets
from tests.browser import Browser
from tests.console import Api, Console
from tests.program import Program

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_report_header():
    return f"SQLite {sqlite3.sqlite_version}"


@pytest.fixture(autouse=True)
def _fresh_caches():
    caches.reset()
    recent_secrets.forget()


@pytest.fixture
def api(db):
    """The HTTP API in this process."""
    client = Program(ApiKey.issue("tests", "admin")[1])
    return Api(lambda method, path, body: client.generic(method, path, json.dumps(body), "application/json"))


@pytest.fixture
def embed(db):
    """Loads the embedding model. Call it to embed what has been stored, as a running server would."""
    embedding.load()
    if embedding.status() != "ready":
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("The embedding model could not be downloaded; connect to the network once")

    def embed_all():
        while backlog.embed_some():
            pass

    return embed_all


@pytest.fixture
def signed_in(db):
    """Gives a Django test client for a new user of a role."""

    def client_for(role=Role.ADMIN, name=None):
        user = User.objects.get_or_create({"password": make_password(None)}, username=name or role.label.lower())[0]
        assign(user, role)
        client = Client()
        client.force_login(user, backend="django.contrib.auth.backends.ModelBackend")
        return client

    return client_for


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """A real server with the demo agent, shared by one file's tests."""
    with Console(tmp_path_factory.mktemp("console") / "data").start("--demo") as running:
        yield running


@pytest.fixture
def page(console):
    """A Chromium page, signed in to `console` as the admin. Any error in the browser's console fails the test."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("Install Chromium (for example: apt-get install chromium) to run the browser tests")
    with Browser(chromium, console.url) as browser:
        browser.page.goto(console.sign_in_link())
        browser.page.get_by_role("button", name="Sign in").click()
        browser.page.wait_for_url("**/playground/")
        yield browser.page
        assert browser.errors == []
