"""The plugin inside the real OpenClaw, against a real console."""

import json
import threading
import time

import pytest

from tests.console import Console, chat, group, wait_for
from tests.gateways.openclaw import Gateway, needs_openclaw
from tests.model_server import ModelServer, calls, depending, fails

pytestmark = needs_openclaw


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    with Console(tmp_path_factory.mktemp("console") / "data") as running:
        running.api.policy(allowed_chat_types=["direct", "group"], denied_chat_ids=["-100666"])
        yield running


@pytest.fixture(scope="module")
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def gateway(console, model, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    settings = json.loads(console.run("plugin", home / ".openclaw" / "memory-console").stdout)
    settings["plugins"]["load"]["paths"] = ["~/.openclaw/memory-console"]  # As the Connect page writes it.
    with Gateway(home, settings, model.url) as running:
        yield running


@pytest.fixture(autouse=True)
def _plain_answers(model):
    model.script("Noted.")


def prompt(model):
    """All that the model saw in its last request, but for the system prompt."""
    return json.dumps(model.requests[-1]["messages"][1:])


def stored(console, words, where):
    return [hit for hit in console.api.search(words, where) if words in hit["snippet"]]


def on_main(person):
    return chat(str(person), session_key="agent:main:main")


def test_a_fact_told_in_one_session_reaches_the_prompt_in_the_next(gateway, console, model):
    model.script("Basalt is a fine name.")
    assert gateway.telegram.say("My sailing boat is called Basalt.", 11) == "Basalt is a fine name."
    wait_for(lambda: stored(console, "fine name", on_main(11)))
    console.settle()

    gateway.say("Do you remember what my sailing boat is called?", "agent:main:telegram:direct:11", "telegram")
    assert "My sailing boat is called Basalt." in prompt(model)
    gateway.say("Do you remember what my sailing boat is called?", "agent:main:telegram:direct:12", "telegram")
    assert "Basalt" not in prompt(model)


def test_a_denied_group_gets_nothing_and_stores_nothing(gateway, console, model):
    assert gateway.telegram.say("The offsite is in Tromso.", 21, group=-100666) == "Noted."
    assert "active_memory_plugin" not in prompt(model) and "memory_pointers" not in prompt(model)
    gateway.telegram.say("The offsite is in Ghent.", 21, group=-100555)
    assert "active_memory_plugin" in prompt(model)
    assert stored(console, "Ghent", group("-100555", "21"))
    assert "Tromso" not in console.run("export").stdout


def test_a_retry_stores_nothing_twice_and_keeps_its_memory(gateway, console, model):
    where = chat("31")
    console.api.tell("My allotment is plot 47 by the canal.", where)
    console.settle()
    model.script(fails(503), "It is the one by the water.")
    question = "Do you remember where my allotment plot is?"

    assert gateway.say(question, "agent:main:telegram:direct:31", "telegram") == "It is the one by the water."
    assert len(model.requests) == 2 and "plot 47" in prompt(model)
    assert len(wait_for(lambda: stored(console, "by the water", where))) == 1
    own = console.api.call("/memories/list", {"chat": where})
    assert json.dumps(own).count(question) == 1 and "Continue the current task" not in json.dumps(own)


def test_the_tools_speak_for_the_person_whose_turn_it_is(gateway, console, model):
    note = {"type": "preference", "title": "Tea", "content": "Likes smoked lapsang tea."}
    model.script(calls("memory_console_save", note), "Saved.")
    assert gateway.telegram.say("Note my taste.", 41) == "Saved."
    [saved] = stored(console, "lapsang", on_main(41))

    for person, found in [(41, True), (42, False)]:
        search, get = {"query": "smoked tea"}, {"id": saved["id"]}
        model.script(calls("memory_console_search", search), calls("memory_console_get", get), "Done.")
        gateway.telegram.say("Look it up.", person)
        results = [json.dumps(each) for each in model.requests[-1]["messages"] if each["role"] == "tool"][-2:]
        assert ["lapsang" in result for result in results] == [found, found]


def test_the_command_pauses_one_person_only(gateway, console):
    assert "Memory is off" in gateway.telegram.say("/active-memory off", 51)
    gateway.telegram.say("I keep bees in Lund.", 51)
    gateway.telegram.say("I keep goats in Lund.", 52)
    assert "Memory is on" in gateway.telegram.say("/active-memory on", 51)
    assert not stored(console, "bees", on_main(51))
    assert stored(console, "goats", on_main(52))


def test_a_person_sees_and_erases_their_own_memory_by_command_and_through_the_agent(gateway, console, model):
    tea, jam = (console.api.save(text, on_main(55), pinned=True) for text in ("Likes rooibos.", "Likes quince jam."))
    assert "rooibos" in gateway.telegram.say("/active-memory show", 55)
    gateway.telegram.say(f"/active-memory forget {tea}", 55)
    for person, kept in [(56, True), (55, False)]:
        model.script(calls("memory_console_forget", {"id": jam}), "Done.")
        gateway.telegram.say("Please see to it.", person)
        assert bool(console.api.get(jam, on_main(55))) == kept
    assert not console.api.get(tea, on_main(55))


def test_a_message_sent_during_a_turn_is_stored_once(gateway, console, model):
    go_on = threading.Event()
    model.script(lambda wire: go_on.wait(120) and wire.answer(calls("memory_console_search", {"query": "x"})), "Fine.")
    gateway.telegram.write("Book a table for Friday.", 61)
    wait_for(lambda: model.requests)
    gateway.telegram.write("Make it a window seat.", 61)
    time.sleep(5)  # Nothing shows when OpenClaw has taken it in. If it is late, it gets a turn of its own.
    go_on.set()

    wait_for(lambda: stored(console, "window seat", on_main(61)))
    model.script(depending(lambda body: "The end." if "That is all." in str(body) else "Fine."))
    gateway.telegram.write("That is all.", 61)
    wait_for(lambda: gateway.telegram.answers.get(timeout=180) == "The end.")
    assert len(stored(console, "window seat", on_main(61))) == 1


def test_with_the_console_stopped_the_reply_comes_and_is_delivered_later(gateway, console, model):
    model.script("Enjoy the marathon.")
    queue = gateway.log.parent / ".openclaw" / "memory-console-queue"
    console.stop()
    try:
        assert gateway.telegram.say("I run in Rotterdam in April.", 71) == "Enjoy the marathon."
        assert "active_memory_plugin" not in prompt(model)
        wait_for(lambda: len(list(queue.glob("*"))) == 2)
    finally:
        console.start()
    wait_for(lambda: stored(console, "marathon", on_main(71)))
    assert len(stored(console, "Rotterdam", on_main(71))) == 1
    wait_for(lambda: not any(queue.iterdir()))
