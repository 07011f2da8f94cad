"""A person's say in their memories: by command, and through their agent's calls."""

import re

import pytest
from django.utils import timezone

from policies import pauses
from policies.models import Chat
from recall.models import Observation, Turn
from tests.console import chat, group


def say(api, command, where=None, **fields):
    answer = api.turn(f"/active-memory {command}", where, **fields)
    assert (answer["outcome"], answer["context"]) == ("command", "")
    return answer["reply"]


def stored():
    return list(Observation.objects.order_by("pk").values_list("content", flat=True))


def listed(api, where=None, **fields):
    return [each["id"] for each in api.call("/memories/list", {"chat": where or chat()} | fields)["memories"]]


def forget(api, memory_id, where=None):
    return api.send("POST", "/api/v1/memories/forget", {"chat": where or chat(), "id": memory_id}).status_code


@pytest.fixture
def said(api):
    api.policy(allowed_chat_types=["direct", "group"], remember_across="all_private")
    return {
        "ana": api.tell("I keep bees"),
        "tom": api.tell("I keep goats", chat("tom")),
        "ana in the group": api.tell("I bring honey", group()),
        "tom in the group": api.tell("I bring cheese", group(person="tom")),
    }


@pytest.mark.parametrize(("where", "own"), [(chat(session="s2"), "ana"), (group(), "ana in the group")])
def test_show_and_list_give_only_the_askers_own_from_this_scope(api, said, where, own):
    assert re.findall(r"#(\d+)", say(api, "show", where)) == [str(said[own])]
    assert listed(api, where) == [said[own]]


def test_the_list_comes_in_pages_newest_first(api):
    first, second, third = (api.tell(f"Message {n}") for n in range(3))
    assert (listed(api, limit=2), listed(api, before=second)) == ([third, second], [first])


def test_a_pinned_note_is_in_its_persons_profile_alone(api):
    note = api.save("Prefers the window seat", pinned=True)
    [line] = api.call("/profile", {"chat": chat(session="s2")})["lines"]
    assert (line["id"], line["text"]) == (note, "Prefers the window seat")
    assert api.call("/profile", {"chat": chat("tom")}) == {"lines": []}
    api.policy(shadow=True)
    assert api.call("/profile", {"chat": chat()}) == {"lines": []} and listed(api) == []


def test_only_ones_own_memory_can_be_forgotten(api, said):
    for other in ("tom", "tom in the group"):
        for where in (chat(), group()):
            assert forget(api, said[other], where) == 404 and "nothing was erased" in say(
                api, f"forget {said[other]}", where
            )
    assert forget(api, said["ana"], group()) == 404
    assert forget(api, said["ana"]) == 200
    assert say(api, f"forget #{said['ana in the group']}", group()).startswith("Erased")
    assert stored() == ["I keep goats", "I bring cheese"]


@pytest.mark.parametrize("state", ["paused", "never", "shadow", "held out", "denied"])
def test_forgetting_works_where_nothing_is_recalled(api, state):
    memory = api.tell("I keep bees")
    if state in ("paused", "never"):
        say(api, "off" if state == "paused" else "never")
    api.policy(shadow=state == "shadow", rollout_percent=0 if state == "held out" else 100)
    api.policy(denied_chat_ids=["ana"] if state == "denied" else [])
    assert ("bees" in say(api, "show"), forget(api, memory)) == ((False, 404) if state == "denied" else (True, 200))


def test_what_show_quoted_goes_with_the_memory(api):
    memory = api.tell("I keep bees")
    turn = api.turn("/active-memory show")
    say(api, f"forget {memory}")
    assert "bees" in turn["reply"] and "bees" not in str(api.record(turn))


def test_forget_all_asks_first(api, said):
    confirmation = re.search(r"/active-memory (.*)$", say(api, "forget all"))[1]
    say(api, confirmation, dry_run=True)
    say(api, f"{confirmation} nothing")
    assert len(stored()) == 4
    say(api, confirmation)
    assert stored() == ["I keep goats", "I bring cheese"]


def test_never_holds_for_one_person_everywhere_until_on(api, said):
    slack = chat(provider="slack", session_key="agent:main:slack:direct:ana")
    api.call("/links", {"agent": "main", "identities": ["telegram:ana", "slack:ana"]})
    say(api, "never")
    say(api, "forget all confirm")
    say(api, "on", group(person="tom"))
    assert {api.turn("I keep ants", where)["reason"] for where in (chat(session="s2"), group(), slack)} == {"paused"}
    assert api.tell("I keep ants", group()) is None and api.turn("hello", group(person="tom"))["reason"] is None
    assert "every session" in say(api, "status", slack)
    say(api, "on", slack)
    assert api.turn("hello")["reason"] is None and "I keep ants" not in stored()


@pytest.mark.parametrize("pause", ["off", "never", "operator"])
def test_what_was_said_in_a_pause_is_not_stored_later(api, pause):
    def set_paused(paused):
        if pause == "operator":
            return pauses.set_chats(Chat.objects.all(), paused=paused)
        say(api, pause if paused else "on")

    api.tell("Hello")
    before = timezone.now().isoformat()
    set_paused(True)
    during = timezone.now().isoformat()
    set_paused(False)
    assert api.tell("I keep bees", at=during) is None
    assert api.tell("Earlier", at=before) and api.tell("Later", at=timezone.now().isoformat())
    assert api.tell("I keep goats", chat("tom"), at=during)


@pytest.mark.parametrize("command", ["off\nmy salary is 61k", "off, my salary is 61k" + " or so" * 90, "never. 61k"])
def test_a_pause_with_more_text_holds_and_says_what_became_of_the_rest(api, command):
    assert "neither stored nor answered" in say(api, command)
    assert api.turn("hello")["reason"] == "paused" and stored() == []


@pytest.mark.parametrize("command", ["of", "forget my salary of 61k", "on second thought, 61k", "61k\n" * 50])
def test_a_command_that_is_not_understood_says_so_and_is_not_stored(api, command):
    assert re.search("(?i)nothing was", say(api, command))
    late = api.call("/messages", {"chat": chat(), "text": f"/active-memory {command}", "message_id": "m1"})
    assert "command" in late["hint"] and stored() == [] and "61k" not in str(Turn.objects.get().detail)


def test_status_says_when_only_triggers_reach_the_chat(api):
    api.policy(remember_across="off", allowed_chat_types=["group"])
    assert "only an operator's notes" in say(api, "status")
