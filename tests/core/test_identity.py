"""Who a person is: links, signing in during a session, and names."""

import pytest

from policies.models import Agent, Chat
from tests.console import chat


def visitor(person=None, key="visit-1"):
    return {"agent": "main", "session_key": key, "sender_id": person}


def test_linked_identities_recall_each_other(api):
    slack = chat(provider="slack", sender_id="U0ANA", session_key="agent:main:slack:direct:u0ana")
    link = {"agent": "main", "identities": [" Telegram: ana", "slack:U0ANA"]}
    assert api.call("/links", link | {"dry_run": True})["identities"] == ["slack:U0ANA", "telegram:ana"]
    assert not Agent.objects.filter(name="main").exists()
    memory = api.tell("I keep bees")
    assert not api.get(memory, slack)
    api.call("/links", link)
    assert api.get(memory, slack)
    assert len(api.call("/links", link | {"identities": ["webchat:7", "telegram:ana"]})["identities"]) == 3


def test_a_link_needs_identities(api):
    response = api.send("POST", "/api/v1/links", {"agent": "main", "identities": ["telegram:ana", "777"]})
    assert response.status_code == 422 and "identities.1: must be written as provider:id" in response.json()["detail"]


@pytest.mark.parametrize("key", ["visit-1", "agent:main:explicit:visit-1"])
def test_a_visitor_who_signs_in_keeps_what_they_said(api, key):
    api.turn("My dentist is Dr Okafor on Mill Lane", visitor(key=key), turn_id="t1")
    assert "Okafor" in api.turn("Who is my dentist?", visitor("ana", key), history_length=0)["context"]
    assert api.reply("Noted", "t1", visitor(key=key))
    assert api.search("Okafor", visitor("ana", "another"))
    assert not api.search("Okafor", visitor("tom", key)) and not api.search("Okafor", visitor(key=key))
    assert api.call("/erasures", {"agent": "main", "person": "webchat:ana"})["memories"] == 3


def test_a_dry_run_signs_nobody_in(api):
    memory = api.tell("I keep bees", visitor())
    api.turn("hello", visitor("ana"), dry_run=True)
    assert not api.get(memory, visitor("ana", "another"))


@pytest.mark.parametrize("shared_by", ["the main key", "somebody before"])
def test_nobody_inherits_from_a_key_that_people_share(api, shared_by):
    key = "agent:main:main" if shared_by == "the main key" else "kiosk"
    if key == "kiosk":
        api.tell("Hello", visitor("tom", key))
    memory = api.tell("I keep bees", visitor(key=key))
    for person in ("ana", "tom"):
        api.turn("Hello", visitor(person, key))
        assert not api.get(memory, visitor(person, key))


def test_a_visitors_pause_holds_after_they_sign_in(api):
    api.turn("/active-memory off", visitor())
    assert [api.turn("I keep bees", visitor("ana"))["reason"] for _ in range(2)] == ["paused", "paused"]


def test_a_chat_takes_its_latest_name(api):
    for name in ("Ana", "Ana García", None):
        api.turn("hello", chat(sender_name=name))
    assert Chat.objects.get().name == "Ana García"
