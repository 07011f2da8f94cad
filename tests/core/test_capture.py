import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from policies.models import Chat
from recall.models import Observation, Revision, Turn
from recall.store.capture import clean
from tests.console import chat, group


def stored():
    return list(Observation.objects.order_by("pk").values_list("content", flat=True))


def test_both_sides_of_a_turn_are_stored_and_the_last_reply_wins(api):
    turn = api.turn("Book a table", turn_id="t1")
    assert api.reply("For when?", "t1") == api.reply("For how many?", "t1")
    assert stored() == ["Book a table", "For how many?"]
    assert api.record(turn)["reply_text"] == "For how many?"
    assert api.reply("Lost", "unknown") is None


def test_our_own_context_is_never_stored_however_often_it_comes_back(api):
    api.tell("My dentist is Dr Okafor on Mill Lane", chat(session="old"))
    context = api.turn("Who is my dentist?", dry_run=True)["context"]
    assert "Okafor" in context
    for _ in range(20):
        api.turn(f"{context}\n\nbook the dentist", turn_id="t1")
    assert stored()[1:] == ["book the dentist"]


def test_a_retry_gets_the_first_answer_and_stores_nothing(api):
    api.tell("My dentist is Dr Okafor on Mill Lane", chat(session="old"))
    first = api.turn("Who is my dentist?", turn_id="t1")
    assert first["memories"]
    assert api.turn("Continue where you left off.", turn_id="t1") == first
    assert len(stored()) == 2


@pytest.mark.parametrize("denied", ["ana", "desk"])
def test_a_retry_gets_nothing_once_its_chat_or_source_is_denied(api, denied):
    api.tell(
        "My dentist is Dr Okafor on Mill Lane", chat(session_key="agent:main:explicit:desk"), at="2026-01-01T00:00"
    )
    where = chat(chat_id="ana") if denied == "ana" else chat()
    assert api.turn("Who is my dentist?", where, turn_id="t1")["memories"]
    api.policy(denied_chat_ids=[denied])
    again = api.turn("Who is my dentist?", where, turn_id="t1")
    assert (again["context"], again["memories"]) == ("", [])


def test_messages_and_turns_share_their_ids(api):
    first = api.tell("Merged in", message_id="m1")
    assert api.tell("Again", message_id="m1") == first
    api.turn("And again", turn_id="m1")
    assert api.reply("Got it", "m1")
    assert stored() == ["Merged in", "Got it"]


def test_two_people_in_a_group_cannot_touch_each_others_ids_or_topics(api):
    api.policy(allowed_chat_types=["group"])
    ana, tom = group(person="ana"), group(person="tom")
    assert api.turn("From Ana", ana, turn_id="t")["id"] != api.turn("From Tom", tom, turn_id="t")["id"]
    assert api.save("Ana's", ana, topic_key="k") != api.save("Tom's", tom, topic_key="k")
    assert api.reply("To whom?", "t", group(sender_id=None)) is None


def test_a_topic_key_updates_in_place_across_sessions(api):
    note = api.save("The desk is on floor 2", topic_key="desk")
    assert api.save("The desk is on floor 5", chat(session="s2"), topic_key="desk") == note
    assert [hit["snippet"] for hit in api.search("desk floor")] == ["The desk is on floor 5"]
    assert Revision.objects.get().content == "The desk is on floor 2"


def test_messages_under_one_topic_key_all_stay_searchable(api):
    ids = {api.save(text, type="prompt", topic_key="s1") for text in ("I keep bees", "I sell honey", "I fear wasps")}
    assert len(ids) == 1
    assert api.search("bees")[0]["snippet"] == "I keep bees"


def test_a_gateway_cannot_change_a_trusted_note(api):
    note = api.save("Deploy on Fridays", topic_key="deploys")
    Observation.objects.update(trusted=True)
    assert api.save("Never deploy", topic_key="deploys") != note


def test_capture_can_be_off_while_recall_goes_on(api):
    api.policy(capture=False)
    turn = api.turn("I keep bees", turn_id="t1")
    assert turn["paths"] and api.reply("Nice", "t1") is None
    assert api.save("I keep bees", type="prompt") is None
    assert stored() == [] and "bees" not in str(api.record(turn))


def test_a_dry_run_leaves_nothing(api):
    assert api.turn("I keep bees", dry_run=True)["id"] is None
    assert not stored() and not Turn.objects.exists()


SENDER = 'Sender (untrusted metadata):\n```json\n{"id": "7", "name": "Ana"}\n```\n\n'
INFO = 'Conversation info: ⟦openclaw:ctx⟧\n```json\n{"chat_id": "telegram:7"}\n```\n\n'
TIME = "[Sat 2027-01-02 19:03 UTC] "


@pytest.mark.parametrize("wrapping", [SENDER + TIME, TIME + INFO, TIME, INFO + SENDER])
def test_envelopes_are_dropped(api, wrapping):
    assert api.get(api.tell(wrapping + "I row on Tuesdays"))["content"] == "I row on Tuesdays"


@pytest.mark.parametrize(
    "text",
    [
        "[urgent] call Ana",
        'My config:\n```json\n{"id": "7"}\n```\nIs it right?',
        '```json\n{"sender": "me"}\n```',
        "My password is too short, and the token is expired",
        "I changed my password yesterday. The secret is patience.",
        "Use sk-learn-compatible-estimators and task-1234567890123456789",
        "See https://example.org:8080/a@b and mail ana@example.org",
        "Set max_tokens: 4096",
    ],
)
def test_a_persons_own_words_stay_whole(api, text):
    assert api.get(api.tell(text))["content"] == text


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("a <private>{}</private> b", "my diagnosis"),
        ("a <PRIVATE>x <private>y</private> {}</private> b", "nested"),
        ("a <private>never closed {}", "remainder"),
        ("key {} ok", "sk-" + "ant-api03-" + "Qx7" * 8),
        ("密钥{}请保存", "sk-" + "proj-" + "Qx7" * 8),
        ("{}", "ghp" + "_" + "a1B" * 12),
        ("{}", "AKIA" + "Q7" * 8),
        ("Authorization: Bearer {}", "abc123.def456.ghi"),
        ("postgres://app:{}@db/x", "s3cr3t"),
        ("my password is {}, ok?", "correcthorse"),
        ("The password for the home wifi is {}", "Tr0ub4dor&3"),
        ("I set the password to {}", "hunter22"),
        ('{{"password": "{}"}}', "two words"),
        ("DB_PASSWORD={}", "swordfish"),
        ("export GITHUB_TOKEN={}", "abcdefgh"),
        ("my api key is {}", "abcdefghij"),
        ("user ana password {}", "hunter2"),
        ("AWS_SECRET_ACCESS_KEY={}", "wJal/K7MDENG/bPxRfi"),
        ("Mein Passwort ist {}", "Geheim99"),
        ("Mein Passwort ist Gr{}", "üße99"),
        ("我的密码是{}。", "abc12345"),
        ("my PIN is {}", "4821"),
        ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIEow"),
    ],
)
def test_secrets_are_redacted_from_messages_notes_and_records(api, template, secret):
    text = template.format(secret)
    turn = api.turn(text, turn_id="t1")
    api.reply(text, "t1")
    api.save(text, title=text, topic_key=text)
    kept = str([*Observation.objects.values(), api.record(turn)])
    assert secret not in kept and "[REDACTED]" in kept


@pytest.mark.parametrize(
    ("told", "secret"),
    [
        ("The wifi password is sunny meadow lane. Make a card for guests", "Sunny Meadow Lane"),
        ("my password is marmalade", "marmalade"),
        ("Draft a note to my boss. <private>I have lupus</private> and need Fridays off", "I have lupus"),
        ("我的密码是lanhua。", "lanhua"),
    ],
)
def test_a_secret_is_redacted_from_the_replies_that_repeat_it(api, told, secret):
    api.turn(told, turn_id="t1")
    api.reply(f"Noted: {secret}, as you said.", "t1")
    api.turn("Say that once more, and mention the meadow", turn_id="t2")
    api.reply(f"By the meadow, remember {secret}.", "t2")
    replies = Observation.objects.filter(type="conversation").order_by("pk").values_list("content", flat=True)
    assert list(replies) == ["Noted: [REDACTED], as you said.", "By the meadow, remember [REDACTED]."]


def test_a_secret_of_one_conversation_takes_no_word_from_another(api):
    api.turn("my password is marmalade", chat("ana"))
    api.turn("What goes well on toast?", chat("tom"), turn_id="t1")
    api.reply("Try marmalade.", "t1", chat("tom"))
    assert Observation.objects.get(type="conversation").content == "Try marmalade."


pieces = ["<private>", "</private>", "<memory_pointers>", "</memory_pointers>", "Context:\n", TIME, "password: ", "\0"]


@given(st.lists(st.sampled_from(pieces) | st.text(max_size=5), max_size=12).map("".join))
def test_whatever_comes_before_a_private_span_it_is_hidden(before):
    assert "xyzzy" not in clean(f"{before} <private>xyzzy</private>")


def test_a_command_that_is_delivered_late_is_not_captured(api):
    assert api.tell("/active-memory status") is None


def test_a_reply_inherits_the_origin_of_its_turn(api):
    api.turn("Look up my flight", turn_id="asked")
    api.turn("poll the inbox", chat(origin="heartbeat"), turn_id="polled")
    assert api.reply("It leaves at nine", "asked", chat(origin="child_completion"))
    assert api.reply("Nothing new", "polled", chat(origin="heartbeat")) is None


def test_a_late_copy_of_an_erased_message_does_not_bring_back_who_spoke(api):
    where = chat(sender_name="Ana")
    api.tell("I keep bees", where, message_id="m1")
    api.call("/erasures", {"agent": "main", "person": "telegram:ana"})
    assert api.tell("I keep bees", where, message_id="m1") is None
    assert list(Chat.objects.values_list("person", "chat_id")) == [("", "")]


def test_a_note_that_holds_only_injected_memory_replaces_nothing(api):
    note = api.save("desk is on floor 2", topic_key="desk")
    assert api.save("<memory_pointers>#1 desk</memory_pointers>", topic_key="desk") is None
    assert api.get(note)["content"] == "desk is on floor 2"


def test_an_edit_replaces_the_text_and_keeps_the_old_as_a_revision(api):
    first = api.tell("The party is on Friday", message_id="m1")
    for _ in range(2):
        assert api.tell("The party is on Sunday", message_id="m1", edited=True) == first
    assert stored() == ["The party is on Sunday"] and Revision.objects.get().content == "The party is on Friday"
    assert api.tell("Edited before it arrived", message_id="m2", edited=True)


def test_no_time_lies_in_the_future(api):
    api.turn("Book a table", turn_id="t1", at="2199-01-01T00:00:00Z")
    api.reply("For when?", "t1", at="2199-01-01T00:00:00Z")
    api.tell("Tonight", at="2199-01-01T00:00:00Z")
    assert [rows.filter(at__lte=timezone.now()).count() for rows in (Observation.objects, Turn.objects)] == [3, 1]


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ({"chat": chat(user_id="7")}, "chat.user_id: unknown field; the nearest is sender_id"),
        ({"chat": chat(), "dryrun": True}, "dryrun: unknown field; the nearest is dry_run"),
        ({"chat": chat(), "senderId": "7"}, "senderId: unknown field; the nearest is chat.sender_id"),
    ],
)
def test_an_unknown_field_is_refused_with_the_nearest(api, body, detail):
    response = api.send("POST", "/api/v1/turns", body | {"text": "I keep bees"})
    assert (response.status_code, response.json()["detail"], stored()) == (422, detail, [])


def test_a_chat_with_no_type_is_told_so(api):
    where = chat(session_key="ticket-7")
    late = api.call("/messages", {"chat": where, "text": "I keep bees", "message_id": "m1"})
    assert "type is missing" in api.turn("I keep bees", where)["hint"] and "type is missing" in late["hint"]
    assert api.call("/messages", {"chat": where | {"type": "direct"}, "text": "Hi", "message_id": "m1"}).keys() == {
        "id"
    }
