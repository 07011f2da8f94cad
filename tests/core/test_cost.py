"""A call's work in the database must not grow with the store. It is counted in SQLite's own steps, not timed."""

import uuid

import pytest
from django.db import connection

from memoryconsole.models import ApiKey
from policies import people
from policies.agents import agent_named
from recall.models import Session
from recall.store import capture
from recall.store.scope import key_person
from tests.console import chat
from tests.model_server import ModelServer, says


def steps(call):
    call()  # The first may fill a cache.
    hundreds = []
    connection.connection.set_progress_handler(lambda: hundreds.append(1), 100)
    try:
        call()
    finally:
        connection.connection.set_progress_handler(None, 0)
    return 100 * len(hundreds)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("remember_across", ["same_person", "all_private"])
def test_no_call_reads_every_message(api, signed_in, settings, remember_across):
    api.policy(remember_across=remember_across)
    client, (key, token) = signed_in(), ApiKey.issue("owner", "gateway", "main")
    people.link(agent_named("main"), key_person(key.pk), "telegram:ana")
    api.tell("We rejected Coolify", chat(session="old"))

    def page(path):
        assert client.get(path).status_code == 200

    def engram_save():
        body = {"session_id": "s", "type": "conversation", "title": "Said", "topic_key": "last"}
        body["content"] = uuid.uuid4().hex
        assert client.post(f"/engram/{token}/observations", body, "application/json").status_code == 201

    def ask_the_model():
        server.script(says("NONE"))
        assert api.turn("Why did we reject Coolify?")["outcome"] == "none"

    calls = {
        "a turn with the sub-agent": ask_the_model,
        "a save under a topic key": lambda: api.save(uuid.uuid4().hex, topic_key="desk"),
        "the same through Engram": engram_save,
        "a project's context": lambda: page(f"/engram/{token}/context?project=home"),
        "a search for a type": lambda: page(f"/engram/{token}/search?q=coolify&type=bugfix"),
        "the list of notes": lambda: page("/memories/?kind=notes"),
    }
    with ModelServer() as server:
        settings.MODEL_URL, settings.MODEL = server.url, "small"
        session, many = Session.objects.get(), 3000
        before = {name: steps(call) for name, call in calls.items()}
        said = {"person": "telegram:ana", "type": "prompt"}
        capture.store([capture.draft(session, key=str(n), content=f"Parcel {n}", **said) for n in range(many)])
        assert {name: more for name in calls if (more := steps(calls[name]) - before[name]) > 2 * many} == {}
