"""Replies from a model. Mode "off" keeps the sub-agent away from the scripted server, and still gives pointers."""

import json
import re
import threading
from html import unescape

import pytest
from django.utils.html import escape

from memoryconsole.access.roles import Role
from policies.models import Chat
from recall.models import Observation, Recalled, Turn
from recall.turn.record import Record
from tests.console import wait_for
from tests.model_server import calls, depending, fails, says, silence

COOLIFY = "What bugs me about Coolify?"


@pytest.fixture
def guest(visit, model):
    return visit()


def test_a_reply_streams_is_stored_and_becomes_history_in_its_session_only(guest, model):
    model.script(says("One two **three**", hold=(seen := threading.Event())), "Again")
    guest.send(action="say", text="Count, please. My password is Tr0ub4dor", mode="off")
    assert "three" not in guest.until("One two")
    seen.set()
    assert "<strong>three</strong>" in guest.end()
    assert "<strong>three</strong>" in guest.page()
    guest.say("Once more", mode="off")
    guest.say("And now?", mode="off", session="two")
    guest.say("And me?", mode="off", person="Tom", chat_id="ana")
    roles = [[message["role"] for message in request["messages"]] for request in model.requests]
    assert roles[1:] == [["system", "user", "assistant", "user"], ["system", "user"], ["system", "user"]]
    assert "Tr0ub4dor" not in json.dumps(model.requests)


def test_stopping_ends_the_request_and_keeps_what_was_written(guest, model):
    model.script(says("So far so", finish="hang"))
    guest.send(action="say", text="Tell me a story", mode="off")
    guest.until("So far so")
    guest.send(action="stop")
    assert "Stopped" in guest.end()
    wait_for(lambda: model.hung_up)
    assert Turn.objects.get().reply.content == "So far so"
    assert "Stopped" in guest.page()


def test_the_model_opens_a_pointer_within_scope_and_the_whole_prompt_is_shown(guest, model):
    own, toms = (
        Observation.objects.get(content__contains=words) for words in ("patch the server ourselves", "surprise picnic")
    )
    get = "memory_get"
    model.script(calls(get, {"id": own.pk}), calls(get, {"id": toms.pk}), calls(get, "{oops"), "Weekend duty.")
    frame = guest.say(COOLIFY, mode="off")
    sent = model.requests[-1]["messages"]
    assert sent[1]["content"] == f"{Record.of(Turn.objects.get()).context}\n\n{COOLIFY}"
    opened, refused, malformed = (message["content"] for message in sent if message["role"] == "tool")
    assert json.loads(opened)["content"] == own.content
    assert (refused, malformed[:15]) == (f"There is no memory {toms.pk}.", "Give the number")
    for shown in (frame, guest.client.get(f"/playground/turns/{Turn.objects.get().pk}/").text):
        assert "Opened by the agent" in shown
        assert "You are a helpful assistant" in shown.partition("What the model saw")[2]


def test_a_model_that_only_calls_tools_is_cut_off(guest, model):
    model.script(calls("delete_everything", {}))
    assert "empty reply" in guest.say(COOLIFY, mode="off")
    assert len(model.requests) == 4


def test_comparing_streams_both_and_stores_only_the_reply_with_memory(guest, model):
    model.script(depending(lambda body: "I recall" if "<memory_pointers>" in str(body) else "No idea"))
    with_memory, without = guest.say(COOLIFY, mode="off", compare="true").split("Without memory")
    assert ("I recall" in with_memory, "No idea" in without) == (True, True)
    assert Turn.objects.get().reply.content == "I recall"
    assert not Observation.objects.filter(content="No idea").exists()


@pytest.mark.parametrize("failure", [fails(401, "server words"), says("Half a", finish="break")], ids=["401", "break"])
def test_a_models_error_is_shown_in_plain_words_and_the_message_is_kept(guest, model, failure):
    model.script(failure)
    frame = guest.say("I row on Tuesdays.", mode="off")
    problem = Turn.objects.get().detail.playground["problem"]
    for shown in (frame, guest.page()):
        assert escape(problem) in shown.partition('class="notice bad')[2]
        assert "I row on Tuesdays." in shown
        assert "Send again" in shown
        assert "server words" not in shown


def test_markdown_loads_nothing_and_runs_nothing(guest, model):
    model.script("![x](https://example.com/a.png) <script>x()</script> [go](javascript:x()) <img src=y>\n\n- `ok`")
    frame = guest.say("Show me", mode="off")
    assert "<li><code>ok</code></li>" in frame
    assert not any(markup in frame for markup in ("<img", "<script", 'href="javascript'))


def test_the_sub_agents_steps_show_and_stopping_ends_its_call_and_says_what_was_stored(guest, model):
    model.script(calls("memory_search", {"query": "weekend duty rota"}), silence)
    guest.send(action="say", text="Why did we reject Coolify?")
    assert "Recalling…" in guest.until("weekend duty rota")
    guest.send(action="stop")
    frame = guest.end()
    assert "Stopped" in frame and "Stored as" in frame
    wait_for(lambda: model.hung_up)
    assert len(model.requests) == 2


def test_sending_again_answers_the_same_turn_once_whatever_the_controls_say(guest, model):
    model.script(fails(401), says("It is safe.", hold=(clicked := threading.Event())))
    guest.say("My salary is 61k.", mode="off", type="group", chat_id="ana")
    again = json.loads(unescape(re.search(r'data-again="(.*?)"', guest.page("?person=Tom"))[1]))
    guest.send(**again)
    guest.send(**again)
    guest.say("", mode="off")  # Its refusal shows that both have been read.
    clicked.set()
    assert "It is safe." in guest.end()
    turn = Turn.objects.get()
    assert (turn.person, turn.reply.content, len(model.requests)) == ("webchat:ana", "It is safe.", 2)
    assert Observation.objects.filter(content__contains="61k").count() == 1
    assert "Send again" not in guest.page()


def test_a_message_sent_during_a_reply_is_stored_at_once_and_answered_after_it(guest, model):
    model.script(says("First reply", hold=(sent := threading.Event())), "Second reply", "Third reply")
    guest.send(action="say", text="One", mode="off")
    guest.until("First")
    guest.send(action="say", text="Two", mode="off")
    guest.until(r"(?s)>Two<.*Stored as")
    assert ">Two<" in guest.page() and len(model.requests) == 1
    sent.set()
    guest.until(r'(?s)aria-busy="false".*Second reply')
    guest.say("Three", mode="off")
    said = [[each["content"].split("\n")[-1] for each in request["messages"][1:]] for request in model.requests]
    assert said[1:] == [["One", "First reply", "Two"], ["One", "First reply", "Two", "Second reply", "Three"]]


def test_a_models_reasoning_is_neither_shown_nor_stored(guest, model):
    model.script("<think>Maybe MongoDB</think>Go with PostgreSQL.")
    shown = [guest.say("Which database?", mode="off"), *guest.frames]
    assert not any("MongoDB" in each for each in shown)
    assert Turn.objects.get().reply.content == "Go with PostgreSQL."


def test_a_posed_reply_and_what_it_opens_leave_no_trace(visit, model, api):
    api.policy(mode="off")
    turn = api.turn("My locker code at the climbing gym is 4417.")
    memory = Turn.objects.get(pk=turn["id"]).message_id
    support = visit(Role.SUPPORT)
    for number in range(20):
        api.tell(f"Filler number {number}")
    before = Observation.objects.count(), Recalled.objects.count()
    model.script(calls("memory_get", {"id": memory}), "It is 4417.")
    frame = support.say("What is my locker code at the climbing gym?", chat=Chat.objects.get(realm="").pk)
    assert "Opened by the agent" in frame
    assert (Observation.objects.count(), Recalled.objects.count()) == before
