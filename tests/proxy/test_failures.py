"""The proxy when something is wrong. `say` runs it in this process, where memory can be made to fail."""

import json
import socket
import sqlite3
import threading
from contextlib import closing

import httpx
import pytest
from anyio.from_thread import start_blocking_portal
from django.db import OperationalError, connection

from memoryconsole import turn_loop
from memoryconsole.api import keys
from memoryconsole.asgi import application
from memoryconsole.models import ApiKey
from recall import capacity
from recall.models import Observation, Turn
from recall.store import capture
from tests.console import free_port
from tests.model_server import ModelServer


@pytest.fixture
def say(transactional_db, monkeypatch):
    # The worker threads outlive the test database, so they must keep no connection to it.
    monkeypatch.setattr(capacity, "return_connection", lambda: connection.close())
    headers = {"Authorization": f"Bearer {ApiKey.issue('app', 'proxy', 'main')[1]}"}
    client = httpx.AsyncClient(transport=httpx.ASGITransport(application), base_url="http://localhost", headers=headers)

    async def post(text):
        body = {"model": "m", "user": "ana", "messages": [{"role": "user", "content": text}]}
        return await client.post("/v1/chat/completions", content=json.dumps(body))

    with start_blocking_portal() as portal:
        yield lambda text: portal.call(post, text)


@pytest.fixture
def model(settings):
    with ModelServer("Noted.") as server:
        settings.MODEL_URL = server.url
        yield server


def raising(error):
    def fail(*arguments, **named):
        raise error

    return fail


@pytest.mark.parametrize("error", [ValueError(), OperationalError()], ids=["fault", "outage"])
@pytest.mark.parametrize("where", [(turn_loop, "take_turn"), (capture, "reply")], ids=["turn", "reply"])
def test_when_memory_fails_the_call_goes_on(say, model, monkeypatch, where, error):
    monkeypatch.setattr(*where, raising(error))
    assert "Noted." in say("I row on Tuesdays.").text


def test_a_command_that_was_not_carried_out_says_so(say, model, monkeypatch):
    monkeypatch.setattr(turn_loop, "take_turn", raising(OperationalError()))
    response = say("/active-memory off")
    assert (response.status_code, "not carried out" in response.text, model.requests) == (503, True, [])


def test_while_the_database_is_away_only_a_key_that_was_last_accepted_goes_on(say, model, monkeypatch):
    def in_an_outage():
        with monkeypatch.context() as patch:
            patch.setattr(keys, "accept", raising(OperationalError()))
            return say("Hello").status_code

    assert [in_an_outage(), say("I row.").status_code, in_an_outage()] == [503, 200, 200]
    assert Turn.objects.count() == 1
    ApiKey.objects.update(revoked_at=Turn.objects.get().at)
    assert [say("Hello").status_code, in_an_outage()] == [401, 503]


def test_with_no_model_the_error_says_where_to_set_one_and_commands_still_work(say):
    response = say("I row on Tuesdays.")
    assert response.status_code == 503 and "Model page" in response.text and "MEMORYCONSOLE_MODEL_URL" in response.text
    assert not Observation.objects.exists()
    assert "Memory is on" in say("/active-memory status").text


def test_a_model_server_that_is_down_is_a_502(say, settings):
    settings.MODEL_URL = f"http://127.0.0.1:{free_port()}/v1"
    response = say("I row on Tuesdays.")
    assert (response.status_code, "could not be reached" in response.json()["error"]["message"]) == (502, True)


@pytest.mark.parametrize(
    "sent",
    [b"Content-Length: 30000000\r\n\r\n", b"Transfer-Encoding: chunked\r\n\r\n1000000\r\n" + b" " * 2_200_000],
    ids=["stated", "chunked"],
)
def test_a_large_body_is_read_only_for_a_valid_key(proxy, sent):
    with socket.create_connection(("127.0.0.1", httpx.URL(proxy.url).port), timeout=30) as wire:
        wire.sendall(b"POST /v1/chat/completions HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer no\r\n" + sent)
        assert wire.recv(4096).startswith(b"HTTP/1.1 401")
    assert "Noted." in proxy.post("Hello", padding=" " * 5_000_000).text


@pytest.mark.sqlite_only
def test_a_locked_file_holds_a_call_up_only_briefly(say, model, monkeypatch):
    monkeypatch.setattr(capacity, "HURRIED_SECONDS", 0.01)
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 3600)
    with closing(sqlite3.connect(connection.settings_dict["NAME"], check_same_thread=False)) as other:
        other.execute("BEGIN IMMEDIATE")
        (release := threading.Timer(60, other.rollback)).start()
        assert "Noted." in say("I row on Tuesdays.").text and other.in_transaction
        release.cancel()
