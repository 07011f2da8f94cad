import threading

import pytest
from django.contrib.auth.models import User

from memoryconsole.access.roles import Role, assign
from memoryconsole.models import Activity
from memoryconsole.playground import picture, visitor
from policies.models import Agent, Chat
from recall.models import SHARED, Observation, Passage, Session, Turn
from recall.store import capture
from tests.console import chat

FACT, QUESTION = "My locker code at the climbing gym is 44-17.", "What did I tell you about my locker code?"
MARKUP = "<img src=x onerror=alert(1)>"


def test_a_fact_comes_back_in_a_new_session_and_a_reload_keeps_the_conversation(visit):
    ana = visit()
    ana.say(FACT, person="Zoe")
    frame = ana.say(QUESTION, person="Zoe", session="two")
    assert 'data-outcome="deep_hit"' in frame
    assert f'<blockquote><p class="words">{FACT}' in frame
    assert "Built-in responder" in frame
    page = ana.page()
    assert f'<blockquote><p class="words">{FACT}' in page
    assert 'name="person" value="Zoe"' in page
    assert 'name="session" value="two"' in page


def test_pretend_chats_reach_neither_another_user_nor_a_real_chat_nor_the_other_way(visit, api):
    real = chat("ana", agent="demo", provider="webchat", session_key="agent:demo:webchat:direct:ana:thread:one")
    real_id = api.tell("My locker code at the pool is 90-52.", real)
    first, second = visit(name="first"), visit(name="second")
    first.say(FACT)
    pretend = Turn.objects.get().message_id
    frame = second.say(QUESTION)
    assert "44-17" not in frame
    assert "90-52" not in frame
    assert api.get(pretend, real) is None
    assert [found["id"] for found in api.search("locker code", real)] == [real_id]
    assert "44-17" in first.client.get(f"/playground/memories/{pretend}/").text
    for client in (second.client, visit(Role.ADMIN).client):
        assert client.get(f"/playground/memories/{pretend}/").status_code == 404
        assert client.get(f"/playground/turns/{Turn.objects.earliest('pk').pk}/").status_code == 404
        assert "44-17" not in client.get("/playground/agents/demo/stored/").text
    assert first.client.get(f"/playground/memories/{real_id}/").status_code == 404


def test_a_guest_gets_only_the_demo_agent(visit, api):
    api.tell(FACT)
    note = capture.shared_note(Agent.objects.get(name="main"), type="config", content="The door code is 1234")
    guest, real = visit(), Chat.objects.get(realm="")
    assert "only the demo" in guest.say("hello", agent="main")
    assert "needs the Support role" in guest.say(QUESTION, chat=real.pk)
    assert "needs the Support role" in guest.page(f"?chat={real.pk}")
    assert guest.client.get(f"/playground/memories/{note.pk}/").status_code == 404
    assert guest.client.post("/playground/agents/main/reset/").status_code == 404
    assert not Turn.objects.exists()


def test_a_guest_reads_a_shared_note_but_not_which_real_chat_it_came_from(visit, api):
    note = Observation.objects.get(pk=api.save("Deploy on Tuesdays", chat("4915112345", agent="demo")))
    guest, support, url = visit(), visit(Role.SUPPORT), f"/playground/memories/{note.pk}/"
    assert guest.client.get(url).status_code == 404
    capture.revise(note, pool=SHARED)
    assert "Deploy on Tuesdays" in (shown := guest.client.get(url).text) and "4915112345" not in shown
    assert "4915112345" in support.client.get(url).text
    capture.revise(note, muted=True)
    assert guest.client.get(url).status_code == 404


def test_posing_is_a_logged_dry_run_commands_included(visit, api):
    api.tell(FACT)
    support, real = visit(Role.SUPPORT), Chat.objects.get(realm="")
    before = Observation.objects.count()
    assert "Dry run" in support.page(f"?chat={real.pk}")
    assert FACT in support.say(QUESTION, chat=real.pk)
    assert "Memory is off for this session" in support.say("/active-memory off", chat=real.pk)
    assert (Observation.objects.count(), Turn.objects.count()) == (before, 0)
    assert not Session.objects.filter(paused=True).exists()
    logged = Activity.objects.filter(action="Posed as a chat").values_list("actor", "detail")
    assert list(logged) == [("support", f"Chat {real.pk}")] * 2
    pretend = Chat.objects.exclude(realm="").first()
    assert "no chat" in support.say(QUESTION, chat=pretend.pk)


def test_the_mode_switch_changes_one_conversation_only(visit, api, embed):
    guest = visit()
    embed()
    assert 'data-outcome="deep_off"' in guest.say("Which seat do I like on a flight?", mode="off")
    assert 'data-outcome="deep_hit"' in guest.say("Why did we reject Coolify?", session="two")
    assert api.policy("demo")["mode"] == "escalate"


def test_the_controls_reach_the_gate_and_a_skipped_message_is_kept_nowhere(visit, api):
    api.policy("demo", denied_chat_ids=["Telegram:-100"])
    guest = visit()
    assert "The chat is denied" in guest.say(FACT, type="group", chat_id="telegram:-100")
    assert "This type of chat is not allowed" in guest.say(FACT, type="channel")
    assert "No person wrote this" in guest.say(FACT, origin="cron")
    assert "The chat is incognito" in guest.say(FACT, chat_id="incognito-1")
    page = guest.page()
    assert page.count("This message was not stored</p>") == 3
    assert "44-17" not in page


def test_a_double_click_plays_a_scene_once(visit, monkeypatch):
    monkeypatch.setattr(picture, "is_learning", lambda visitor: not clicked.is_set())
    guest, clicked = visit(), threading.Event()
    for scene in ("trigger", "trigger", "denied"):
        guest.send(action="scene", scene=scene)
    assert "Let this scene end first" in guest.end()
    clicked.set()
    assert "database snapshot" in guest.end()
    assert Turn.objects.count() == 1


def test_comparing_shows_both_replies(visit):
    with_memory, without = visit().say("I’m about to deploy to production.", compare="true").split("Without memory")
    assert "<blockquote>" in with_memory
    assert "<blockquote>" not in without


def test_markup_stays_text_and_secrets_are_not_shown_back(visit):
    guest, setup = visit(), {"person": MARKUP, "chat_id": MARKUP, "mode": "always"}
    shown = [guest.say(f"My locker code is {MARKUP} <private>hunter2</private>", **setup), guest.say(QUESTION, **setup)]
    memory = Turn.objects.earliest("pk").message_id
    shown += [guest.page(), guest.client.get(f"/playground/memories/{memory}/").text, *guest.frames]
    shown.append(guest.client.get("/playground/agents/demo/stored/").text)
    assert all("&lt;img" in each for each in shown[:4])
    assert not any("<img src=x" in each or "hunter2" in each for each in shown)


def test_bad_frames_are_refused_and_the_socket_goes_on(visit):
    guest = visit()
    frames = ["", "{", "[]", "null", '{"action": "drop"}', '{"action": "say", "text": "\\ud800"}', "[" * 5000]
    for frame in [*frames, "x" * 200_000]:
        guest.portal.call(guest.socket.send_input, {"type": "websocket.receive", "text": frame})
        assert "notice bad" in guest.end()
    guest.portal.call(guest.socket.send_to, None, b"\x00")
    assert "notice bad" in guest.end()
    for setup in [{"person": " "}, {"person": "a\0"}, {"type": "x"}, {"chat": 2**70}, {"session": "a:b"}]:
        assert "notice bad" in guest.say("hello", **setup)
    assert "at most 8,000 characters" in guest.say("x" * 8001)
    assert "Fill in the person’s name first." in guest.say("hello", person="")
    assert "Write a message" in guest.say(" \0 ")
    guest.send(action="scene", scene="nope")
    assert "no such scene" in guest.end()
    assert not Turn.objects.exists()
    assert "Stored as" in guest.say("hello")


@pytest.mark.parametrize("query", ["?chat=x", f"?chat={10**30}", "?chat=7", "?agent=%00", "?agent=none", "?mode=x"])
def test_a_bad_address_is_explained(signed_in, api, query):
    api.policy()
    response = signed_in().get(f"/playground/{query}")
    assert (response.status_code, "cannot open like that" in response.text) == (400, True)


def test_the_rate_is_bounded_over_all_of_a_users_tabs(visit, monkeypatch):
    monkeypatch.setattr(visitor, "ACTIONS_A_MINUTE", 2)
    tabs = visit(), visit()
    answers = [tabs[number % 2].say("hello") for number in range(3)]
    assert ["in a minute" in each for each in answers] == [False, False, True]


@pytest.mark.parametrize(
    "change",
    [
        lambda tab: tab.user.delete(),
        lambda tab: User.objects.update(is_active=False),
        lambda tab: assign(tab.user, Role.GUEST),
        lambda tab: tab.client.logout(),
    ],
    ids=["removed", "inactive", "demoted", "signed out"],
)
def test_an_open_socket_closes_on_a_user_who_lost_access(visit, change):
    support = visit(Role.SUPPORT)
    change(support)
    support.send(action="say", text=FACT)
    assert support.event()["type"] == "websocket.close"
    assert not Turn.objects.exists()


def test_a_reset_renews_ones_own_copy_and_only_an_operators_restores_the_policy(visit, api):
    guest, operator = visit(), visit(Role.OPERATOR)
    fresh = Observation.objects.count()
    guest.say(FACT)
    guest.say("/active-memory never")
    operator.say("I row on Tuesdays.")
    api.policy("demo", mode="off")
    assert "44-17" not in guest.client.post("/playground/agents/demo/reset/", follow=True).text
    assert Observation.objects.count() == fresh + 1
    assert api.policy("demo")["mode"] == "off"
    assert "Stored as" in guest.say(FACT)
    operator.client.post("/playground/agents/demo/reset/")
    assert api.policy("demo")["mode"] == "escalate"

    api.tell("A real chat relies on the policy now.", chat(agent="demo"))
    api.policy("demo", denied_chat_ids=["tom"])
    operator.client.post("/playground/agents/demo/reset/")
    assert api.policy("demo")["denied_chat_ids"] == ["tom"]


def test_a_users_realm_goes_with_the_user(visit):
    guest = visit()
    guest.say(FACT)
    guest.user.delete()
    assert [model.objects.count() for model in (Chat, Turn, Observation, Passage)] == [0, 0, 0, 0]
