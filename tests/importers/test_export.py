"""An export, and the import that reads it back."""

import pytest

from memoryconsole.models import ApiKey
from policies import lists, pauses, people
from policies.agents import publish
from policies.chats import Address
from policies.models import DEFAULTS, Agent, Chat
from recall import erasure
from recall.erasure import own
from recall.erasure.subjects import subject_of
from recall.models import Erasure, Observation
from recall.store import capture
from recall.store.caller import identify, identify_key
from recall.transfer.importers.records import LeftOut
from recall.turn import profile
from tests.console import chat, group
from tests.importers.samples import line


def empty_the_store():
    Observation.objects.all().delete()
    Agent.objects.all().delete()


@pytest.fixture
def full_store(api):
    publish(DEFAULTS, {"max_memories": 3}, author="tests")
    api.policy(allowed_chat_types=["direct", "group"], time_zone="Europe/Berlin")
    api.turn("I row on Tuesdays", chat(sender_name="Ana"), turn_id="t1")
    api.reply("Noted", "t1")
    for floor in (2, 5):
        api.save(f"The desk is on floor {floor}", topic_key="desk")
        api.save(f"Said on floor {floor}", type="prompt", topic_key="said")
    api.tell("Teal for the walls", group())
    api.tell("Denied later", chat("dan"))
    api.tell("Another agent's", chat(agent="shop"))
    # Eve's mark by content and time fits Tom's message too.
    for name in ("tom", "eve"):
        api.tell("Good morning", chat(name), at="2026-01-01T08:00:00Z")
    api.call("/erasures", {"agent": "main", "person": "telegram:eve"})
    capture.revise(Observation.objects.get(pk=api.tell("A muted remark")), muted=True, extra={"tool_name": "x"})
    agent = Agent.objects.get(name="main")
    capture.shared_note(agent, type="config", content="Ship on Tuesdays", triggers="release day", trusted=True)
    capture.message(identify(Address(**chat()), realm="7"), "Only pretend", "p1")
    api.turn("/active-memory off", chat("pat"))
    pauses.set_chats(Chat.objects.filter(chat_id="ops"), paused=True)
    api.turn("/active-memory never", chat("nia"))
    api.turn("/active-memory off", chat("sam"), at="2026-02-01T08:00:00Z")
    api.turn("/active-memory on", chat("sam"), at="2026-02-01T09:00:00Z")
    api.save("Call me Annie", pinned=True)
    profile.relabel(Observation.objects.get(content="I row on Tuesdays"), "I row on Tuesdays", "pinned")
    api.turn("My locker code is 4471", chat("kim"), turn_id="k1")
    api.reply("Your locker code is 4471, noted", "k1", chat("kim"))
    own.withhold(identify(Address(**chat("kim"))), [Observation.objects.get(content="My locker code is 4471").pk])
    teal = Observation.objects.get(content="Teal for the walls")
    for kind, name in (("memory", str(teal.pk)), ("person", "telegram:dan")):
        erasure.request(subject_of(agent, kind, name), by="sue", reference="T-7")
    people.link(agent, "telegram:ana", "slack:U1")
    api.policy(denied_chat_ids=["dan"])
    lists.label(agent, "denied_chat_ids", {"dan": "Asked to be left out"})


def test_export_import_export_gives_the_same_lines_and_the_same_behaviour(full_store, exported, load, api, stored):
    fields = [f.name for f in Observation._meta.fields if not (f.is_relation or f.primary_key)]
    fields += ["session__chat__digest", "earlier_of__content", "echo_of__content", "revisions__content"]
    first, rows = exported(), [row for row in stored(*fields) if "Only pretend" not in row]
    kinds = {"export", "policy", "link", "pause", "paused", "observation", "request", "erasures"}
    assert {each["kind"] for each in first} == kinds
    empty_the_store()

    assert load(first).problems == []
    assert exported() == first
    assert sorted(stored(*fields), key=repr) == sorted(rows, key=repr)
    again = load(first)
    assert (again.messages, again.notes, again.settings, again.remarks) == (0, 0, 0, [])

    slack = chat("U1", provider="slack", session_key="agent:main:slack:direct:u1")
    assert api.search("row", slack) and not api.search("row", chat("tom")) and not api.search("muted remark")
    assert api.turn("When is release day?")["outcome"] == "trigger_hit"
    assert {api.turn("Hi", where)["reason"] for where in (chat("pat"), group(), chat("nia", "s9"))} == {"paused"}
    assert load([line("Off the record", **chat("sam"), at="2026-02-01T08:30:00Z")]).left_out == {LeftOut.PAUSED: 1}
    api.policy(remember_across="all_private")
    assert api.search("denied later") == []
    api.policy(denied_chat_ids=[])
    assert api.search("denied later")


def test_requests_still_wait_in_another_store_and_can_be_decided_there(full_store, exported, load, api):
    lines = exported()
    empty_the_store()
    load(lines)
    waiting = {each.kind: each for each in Erasure.objects.filter(state="requested")}
    assert Observation.objects.get(pk=waiting["memory"].subject).content == "Teal for the walls"
    assert (waiting["person"].subject, waiting["person"].reference) == ("telegram:dan", "T-7")
    assert api.search("locker", chat("kim")) == []
    erasure.decline(waiting["own"], by="olga")
    load(lines)
    assert not Observation.objects.filter(person="telegram:kim", muted=True)
    assert Erasure.objects.filter(kind="own").get().state == "declined"


def test_a_persons_export_shows_their_profile_which_an_import_passes_over(full_store, exported, load):
    lines = exported(agent="main", people=["telegram:ana"])
    known = [said["text"] for each in lines if each["kind"] == "profile" for said in each["lines"]]
    assert "Call me Annie" in known and "4471" not in str(lines) and "nia" not in str(lines)
    assert load(lines).problems == []


def test_a_memory_from_the_future_is_dated_when_it_was_stored(api, exported, load, stored):
    api.tell("Hello")
    *others, memory = exported()
    Observation.objects.all().delete()
    load([*others, memory | {"at": "2199-01-01T00:00:00Z"}])
    assert stored("at") == stored("stored_at")


def test_an_export_can_be_of_one_agent_or_one_person(full_store, exported):
    assert {each.get("agent") for each in exported(agent="shop")} == {None, "shop"}
    assert [each["text"] for each in exported(agent="main", people=["telegram:tom"]) if "text" in each] == [
        "Good morning"
    ]


def test_an_older_export_undoes_no_later_decision_and_says_so(full_store, exported, load, api):
    old = exported()
    api.policy(denied_chat_ids=["dan", "ops"])
    api.turn("/active-memory on", chat("pat"))
    api.tell("On Slack", chat("U1", provider="slack", session_key="agent:main:slack:direct:u1"))
    people.unlink(Agent.objects.get(name="main"), "slack:U1")
    api.call("/erasures", {"agent": "main", "person": "telegram:tom"})
    now = exported()
    report = load(old)
    assert exported() == now
    assert report.left_out == {LeftOut.ERASED: 1} and len(report.notices) == 3


def test_an_older_export_does_not_bring_back_an_erased_persons_ids(full_store, exported, load, api):
    old = exported()
    for person in ("telegram:ana", "telegram:pat"):
        api.call("/erasures", {"agent": "main", "person": person})
    now = exported()
    load(old)
    assert exported() == now


def test_a_newer_policy_in_an_export_takes_over(api, exported, load):
    api.policy(mode="off")
    older = exported()
    api.policy(mode="always")
    newer = exported()
    empty_the_store()
    load(older)
    assert "gives way" in load(newer).notices[0]
    assert Agent.objects.get().policy.mode == "always"


def test_a_keys_memories_go_back_to_that_key_and_to_no_other(exported, load):
    def seen():
        return [each.content for each in identify_key("main", key.pk, "Key").scope.observations()]

    key, _ = ApiKey.issue("Key", "gateway", "main")
    capture.note(identify_key("main", key.pk, "Key"), type="decision", content="The key's own")
    lines = exported()
    empty_the_store()
    load(lines)
    assert seen() == ["The key's own"]
    empty_the_store()
    ApiKey.objects.update(digest="another key, with the same id")
    load(lines)
    assert (seen(), exported()) == ([], lines)


def test_an_export_of_a_later_version_is_refused(load):
    assert "upgrade" in load([{"kind": "export", "version": 99}]).problems[0][1]


def test_whatever_the_api_took_is_read_back_the_same(api, exported, load, stored):
    api.tell('{"password": "a b","user":"bob"}', at="1900-01-01T01:00:00+10:00")
    lines = exported()
    before = stored("content", "at")
    Observation.objects.all().delete()
    assert load(lines).bad == 0 and stored("content", "at") == before
    [memory] = [each for each in lines if each["kind"] == "observation"]
    assert load([memory | {"key": "u:long", "text": "x" * 2_050_000}], dry_run=True).messages == 1
