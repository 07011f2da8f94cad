import pytest

from memoryconsole.models import Activity, ApiKey
from policies import people
from policies.agents import agent_named
from policies.chats import Address
from policies.models import Chat, PersonLink
from recall import erasure
from recall.audit import corrections, reviews
from recall.erasure import files, removal
from recall.models import Erasure, ErasureMark, Observation, Review, Turn
from recall.search.results import Hit
from recall.store import capture
from recall.store.caller import identify, identify_key
from recall.store.scope import key_person
from recall.turn import record
from recall.turn.lanes import deep
from recall.turn.lanes.findings import Deep
from recall.turn.record import Record
from tests.audit.traces import in_tables
from tests.console import chat, group

FACT = "My locker at the quokkagym is the one by the sauna"
QUESTION = "What did I say about my locker by the sauna?"


def contents():
    return set(Observation.objects.values_list("content", flat=True))


@pytest.fixture
def recalled(api, ask):
    """A fact, and a later turn that recalled it and whose reply repeats it."""
    fact = api.tell(FACT)
    turn = ask(QUESTION, chat(session="s2"), turn_id="t2")
    assert "quokkagym" in Record.of(turn).context
    return fact, turn, api.reply("Your locker is at the quokkagym, by the sauna.", "t2", chat(session="s2"))


def test_a_memory_goes_with_its_copies_and_the_replies_that_drew_on_it(api, erase, recalled):
    fact, turn, reply = recalled
    capture.revise(Observation.objects.get(pk=fact), content=FACT + " now")
    reviews.give(turn, "privacy", author="sam", comment="It gave away the quokkagym")
    counts = erase(memory_id=fact)
    assert in_tables("quokkagym") == set()
    assert [counts[name] for name in ("memories", "revisions", "replies", "turns", "reviews")] == [1, 1, 1, 1, 1]
    assert counts["reply_ids"] == [reply]
    kept = api.record({"id": turn.pk})
    assert (kept["outcome"], kept["erased"], kept["text"]) == (turn.outcome, True, QUESTION)
    assert Review.objects.get().verdict == "privacy"


def test_a_dry_run_gives_the_same_counts_and_touches_nothing(erase, recalled):
    before = in_tables("quokkagym", "telegram:ana")
    counted = erase(person="telegram:ana", dry_run=True)
    assert in_tables("quokkagym", "telegram:ana") == before
    assert not Erasure.objects.exists()
    assert erase(person="telegram:ana") | {"id": None, "dry_run": True} == counted


def test_keep_replies_spares_the_reply_but_not_the_context(erase, recalled):
    fact, turn, reply = recalled
    assert erase(memory_id=fact, keep_replies=True)["replies"] == 1
    turn.refresh_from_db()
    assert turn.reply_id == reply
    assert "quokkagym" not in f"{Record.of(turn).context} {turn.detail}"


def test_copies_of_an_erased_reply_go_too(api, ask, erase, recalled):
    fact, _, reply = recalled
    later = ask("hello again", chat(session="s3"), turn_id="t3")
    api.get(reply, chat(session="s3"))
    second = api.reply("As I said: the quokkagym.", "t3", chat(session="s3"))
    assert erase(memory_id=fact)["reply_ids"] == [reply, second]
    assert in_tables("quokkagym") == set()
    assert Turn.objects.get(pk=later.pk).erased


def test_a_shared_note_takes_only_the_replies_that_repeat_it(api, ask, erase):
    note = capture.shared_note(
        agent_named("main"),
        type="note",
        content="The door opens with a wombatfob",
        trusted=True,
        triggers="office door",
    )
    replies = {"ana": "You need a wombatfob, which opens it.", "tom": "Painters are coming on Monday."}
    for person, text in replies.items():
        assert ask("Tell me about the office door", chat(person), turn_id="t").outcome == "trigger_hit"
        api.reply(text, "t", chat(person))
    assert erase(memory_id=note.pk)["replies"] == 1
    assert replies["tom"] in contents() and in_tables("wombatfob") == set()


def test_words_that_a_search_handed_on_are_followed_from_person_to_person(api, ask, erase):
    api.policy(remember_across="all_private", mode="off", pointers=False, profile=False)
    carrier = fact = api.tell(FACT)
    for person in ("tom", "bo"):
        ask("Look it up, please", chat(person), turn_id="t")
        assert api.search("quokkagym", chat(person)) if person == "tom" else api.get(carrier, chat(person))
        carrier = api.reply(f"Well, {person}: her locker is at the quokkagym, by the sauna.", "t", chat(person))
    assert erase(memory_id=fact)["replies"] == 2
    assert in_tables("quokkagym") == set()


def test_a_reply_that_is_stored_while_the_erasure_runs_goes_too(api, ask, erase, monkeypatch):
    fact, remove = api.tell(FACT), removal.Removal.remove
    ask(QUESTION, chat(session="s2"), turn_id="t")

    def reply_then_remove(self, ids):
        api.reply("Your locker is at the quokkagym.", "t", chat(session="s2"))
        remove(self, ids)

    monkeypatch.setattr(removal.Removal, "remove", reply_then_remove)
    assert erase(memory_id=fact)["replies"] == 0
    assert in_tables("quokkagym") == set()


def test_what_a_command_showed_goes_with_its_memory(api, erase):
    note = api.save("Prefers the quokkagym", pinned=True)
    assert "quokkagym" in api.turn("/active-memory show")["reply"]
    erase(memory_id=note)
    assert in_tables("quokkagym") == set()


def test_a_turn_of_an_earlier_release_shows_its_text_until_a_memory_of_it_is_erased(api, ask, erase):
    gone, kept = api.tell(FACT), api.tell("My bike is a green tandem")
    turn, text = ask("hello"), f"In an old format: {FACT} and a green tandem"
    Turn.objects.update(old_context=text)
    turn.recalled.all().delete()
    for memory, words in [(gone, FACT), (kept, "a green tandem")]:
        turn.recalled.create(observation_id=memory, lane="pointer", text=words)
    assert api.record({"id": turn.pk})["context"] == text
    erase(memory_id=gone)
    assert "a green tandem" in api.record({"id": turn.pk})["context"]
    assert in_tables("quokkagym") == set()


def test_the_answer_to_an_erased_message_goes_too(api, ask, erase):
    turn = ask(FACT, chat(), turn_id="quokkagym-1")
    api.reply("Noted: the quokkagym.", "quokkagym-1")
    assert erase(memory_id=turn.message_id)["replies"] == 1
    assert in_tables("quokkagym") == set()


def test_a_reply_in_shadow_drew_on_nothing(api, ask, erase):
    api.policy(shadow=True)
    fact = api.tell(FACT)
    assert "quokkagym" in Record.of(ask(QUESTION, chat(session="s2"), turn_id="t")).rendered
    api.reply("I do not know.", "t", chat(session="s2"))
    assert erase(memory_id=fact)["replies"] == 0
    assert contents() == {QUESTION, "I do not know."}


def test_a_sub_agents_steps_go_with_a_memory_that_it_only_read(api, ask, erase, monkeypatch):
    read = Hit(Observation.objects.get(pk=api.tell(FACT)), 0.4, FACT)
    found = Deep(steps=[{"kind": "search", "query": "quokkagym"}], consulted=[read])
    monkeypatch.setattr(deep, "recall", lambda *given: found)
    ask(QUESTION, chat(session="s2"), turn_id="t")
    api.reply("I do not know.", "t", chat(session="s2"))
    assert erase(memory_id=read.observation.pk)["replies"] == 0
    assert in_tables("quokkagym") == set()


def test_other_memories_keep_their_lines_in_a_context(ask, erase):
    agent = agent_named("main")
    gone, _ = (
        capture.shared_note(agent, type="note", content=content, trusted=True, triggers="office door")
        for content in ("The door opens with a wombatfob", "The door is blue")
    )
    turn = ask("office door")
    erase(memory_id=gone.pk)
    turn.refresh_from_db()
    assert [line.text for line in Record.of(turn).lines] == ["The door is blue"]
    assert in_tables("wombatfob") == set()


def test_a_note_made_from_a_message_and_earlier_texts_go_with_it(api, erase):
    message = Observation.objects.get(pk=api.tell(FACT))
    corrections.make_note(message, shared=True, type="note", content="Ana uses the quokkagym", triggers="locker")
    api.save("first wombatword", type="prompt", topic_key="k")
    head = api.save("second wombatword", type="prompt", topic_key="k")
    assert erase(memory_id=message.pk)["memories"] == erase(memory_id=head)["memories"] == 2
    assert in_tables("quokkagym", "wombatword") == set()


def test_a_person_includes_links_keys_and_groups_and_leaves_no_id(api, ask, erase):
    api.policy(allowed_chat_types=["direct", "group"])
    agent, key = agent_named("main"), ApiKey.issue("laptop", "gateway", "main")[0]
    slack = chat("u777x", provider="slack", session_key="agent:main:slack:direct:u777x")
    ask("privateword", chat("zelda77", sender_name="Zeldaname"))
    ask("heartbeat", chat("zelda77", origin="heartbeat"))
    ask("slackword", slack)
    ask("groupword", group(person="zelda77", sender_name="Zeldaname"))
    capture.note(identify_key("main", key.pk, "laptop"), type="note", content="keyword1")
    api.search("privateword", chat("zelda77"))
    ask("Tom stays", group(person="tom"))
    for other in ("slack:u777x", key_person(key.pk)):
        people.link(agent, "telegram:zelda77", other)
    api.tell("Another agent keeps this", chat("bo", agent="shop"))
    Activity.log("op", "Posed as a chat", agent="main", detail="Zeldaname, telegram:zelda77 and telegram:tom")

    counts = erase(person="Telegram:zelda77")

    assert (counts["memories"], counts["identities"], counts["turns"]) == (4, 3, 4)
    assert in_tables("privateword", "slackword", "groupword", "keyword1", "zelda", "u777x") == set()
    assert contents() == {"Tom stays", "Another agent keeps this"}
    assert Turn.objects.count() == 5 and not PersonLink.objects.exists()
    assert Activity.objects.get(actor="op").detail == "[erased], [erased] and telegram:tom"
    assert erase(person="telegram:zelda77")["memories"] == 0


def test_a_chat_includes_its_topics_and_no_other_chat(api, erase):
    api.policy(allowed_chat_types=["direct", "group"])
    for where in (group("ops"), group("ops:topic:7", person="tom"), group("ops2"), chat()):
        api.tell(f"said in {where['chat_id']}", where)
    assert erase(chat_id="Telegram:OPS")["chats"] == 2
    assert contents() == {"said in ops2", "said in ana"}


def test_the_playground_is_not_the_real_person(erase):
    pretend = identify(Address(**chat()), realm="user:1")
    capture.message(pretend, "only pretending", "m1")
    assert erase(person="telegram:ana")["memories"] == 0
    assert contents() == {"only pretending"}


def test_an_erased_person_can_start_afresh_but_a_pause_goes_on_holding(api, erase):
    api.tell(FACT)
    api.turn("/active-memory off", chat(session="quiet"))
    erase(person="telegram:ana")
    assert api.turn("secret", chat(session="quiet"))["reason"] == "paused"
    api.tell("My bike is a green tandem")
    assert "tandem" in api.turn("What did I say about my green bike?", chat(session="s2"))["context"]


@pytest.mark.parametrize("subject", ["memory", "person"])
def test_a_retry_brings_nothing_back(api, ask, erase, subject):
    turn = ask(f"{FACT}. Do you remember?", chat(), turn_id="t1")
    erase(**({"memory_id": turn.message_id} if subject == "memory" else {"person": "telegram:ana"}))
    assert api.turn(f"{FACT}. Do you remember?", turn_id="t1")["context"] == ""
    assert api.tell(FACT, message_id="t1") is None
    assert in_tables("quokkagym") == set()


def test_a_reply_that_arrives_after_the_erasure_is_not_stored(api, ask, erase):
    fact = api.tell(FACT)
    ask(QUESTION, chat(session="s2"), turn_id="t2")
    erase(memory_id=fact)
    assert api.reply("At the quokkagym.", "t2", chat(session="s2")) is None


@pytest.mark.parametrize("subject", ["memory", "person"])
def test_a_turn_in_flight_keeps_nothing_that_was_erased_meanwhile(api, erase, monkeypatch, subject):
    fact, save = api.tell(FACT), record.save

    def erase_then_save(built, *rest, **options):
        assert "quokkagym" in built.context
        erase(**({"memory_id": fact} if subject == "memory" else {"person": "telegram:ana"}))
        return save(built, *rest, **options)

    monkeypatch.setattr(record, "save", erase_then_save)
    assert api.turn(QUESTION, history_length=0)["context"] == ""
    assert in_tables("quokkagym", *["telegram:ana", "sauna"] * (subject == "person")) == set()


def test_a_memory_that_many_turns_recalled_is_erased_in_several_steps(api, ask, erase, monkeypatch):
    monkeypatch.setattr(removal, "BATCH", 2)
    note = capture.shared_note(agent_named("main"), type="note", content="wombatfob", trusted=True, triggers="door key")
    for number in range(7):
        ask("door key", chat(f"p{number}"), turn_id="t")
        api.reply("Use the wombatfob", "t", chat(f"p{number}"))
    assert erase(memory_id=note.pk)["turns"] == 7
    assert in_tables("wombatfob") == set()


@pytest.mark.parametrize("survives", range(4))
def test_an_erasure_that_stops_at_any_step_is_finished_later(api, recalled, monkeypatch, survives):
    monkeypatch.setattr(removal, "BATCH", 1)
    steps, delete = iter(range(survives)), removal.Removal._delete
    with monkeypatch.context() as dying:
        dying.setattr(removal.Removal, "_delete", lambda self, ids: (next(steps), delete(self, ids)))
        dying.setattr(files, "clear", lambda: next(iter(())))
        assert api.send("POST", "/api/v1/erasures", {"agent": "main", "memory_id": recalled[0]}).status_code == 500
    erasure.resume()
    assert Erasure.objects.get().state == "done"
    assert in_tables("quokkagym") == set()


def test_an_agents_own_delete_keeps_replies(recalled):
    fact, _, reply = recalled
    memory = Observation.objects.get(pk=fact)
    erasure.forget(memory, by="key laptop")
    assert {name for name, _ in in_tables("quokkagym")} == {"Observation", "Passage"}
    assert Observation.objects.get(content__contains="quokkagym").pk == reply
    assert ErasureMark.objects.filter(digest=ErasureMark.by_content(FACT, memory.at)).exists()
    assert Erasure.objects.get().state == "done"


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({}, 422, "exactly one"),
        ({"person": "telegram:ana", "memory_id": 1}, 422, "exactly one"),
        ({"person": "ana"}, 422, "person: must be written as provider:id"),
        ({"chat_id": "telegram:"}, 422, "chat_id: must be written as provider:id"),
        ({"person": "telegram:ana", "dryrun": True}, 422, "dryrun"),
        ({"person": "telegram:ana", "agent": "nobody"}, 404, "no agent"),
        ({"memory_id": 2**63 - 1}, 404, "no memory"),
    ],
)
def test_a_bad_request_names_its_cause_and_erases_nothing(api, body, status, words):
    api.tell(FACT)
    response = api.send("POST", "/api/v1/erasures", {"agent": "main"} | body)
    assert (response.status_code, words in response.json()["detail"]) == (status, True)
    assert contents() == {FACT} and Chat.objects.get().person


def test_only_an_admin_key_of_that_agent_may_erase(api, client):
    fact = api.tell(FACT)
    api.policy("shop")
    for role, own, asked, status in [
        ("gateway", "", "main", 403),
        ("admin", "shop", "main", 403),
        ("admin", "shop", "shop", 404),
    ]:
        headers = {"Authorization": f"Bearer {ApiKey.issue('k', role, own)[1]}"}
        response = client.post(
            "/api/v1/erasures", {"agent": asked, "memory_id": fact}, "application/json", headers=headers
        )
        assert response.status_code == status
    assert contents() == {FACT}
