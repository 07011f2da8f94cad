"""JSON Lines of messages."""

import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.models import Agent, Chat
from recall.models import Observation, Session
from recall.transfer.importers import run
from recall.transfer.importers.dates import moment
from recall.transfer.importers.records import LeftOut
from tests.console import chat, group
from tests.importers.samples import GROUP, MAIN, bare, jsonl, line


def test_a_message_keeps_its_id_speaker_and_date_and_only_its_person_finds_it(load, api, stored):
    load([line("Skip Coolify.", id="m7", speaker="Ana")])
    [hit] = api.search("coolify")
    assert (hit["external_id"], hit["at"][:16], stored("speaker")) == ("m7", "2026-05-08T13:56", ["Ana"])
    assert api.search("coolify", chat("tom")) == []


def test_an_imported_chat_is_the_one_that_a_gateway_speaks_for(load, api):
    load([bare("Hello", "agent:main:telegram:direct:ana")])
    imported = (
        list(Chat.objects.values("digest", "person", "denied", "standing")),
        set(Chat.objects.get().names.values_list("name")),
    )
    Chat.objects.all().delete()
    api.tell("Hello")
    assert imported == (
        list(Chat.objects.values("digest", "person", "denied", "standing")),
        set(Chat.objects.get().names.values_list("name")),
    )


def test_a_growing_file_adds_only_its_new_lines(load, stored):
    lines = [line("Same words", id=name) for name in "abc"]
    assert [load(lines[:n]).messages for n in (1, 2, 3, 3)] == [1, 1, 1, 0]
    assert stored("external_id") == ["a", "b", "c"]


@pytest.mark.parametrize("fields", [{}, {"at": None}, {"at": None, "id": 5}, {"role": "assistant", "at": None}])
def test_a_second_run_adds_nothing_without_an_id_or_a_time(load, fields):
    assert [load([line("Hello", **fields)]).messages for _ in range(2)] == [1, 0]


def test_without_an_id_the_same_words_at_another_time_are_new(load):
    assert load([line("ok"), line("ok"), line("ok", at="2026-05-09")]).messages == 2


def test_an_id_used_twice_keeps_the_first_text_and_says_so(load, stored):
    report = load([line("First", id="1"), line("Second", id="1"), line("Tom's", id="1", sender_id="tom")])
    assert (stored(), report.left_out) == (["First", "Tom's"], {LeftOut.ID_TAKEN: 1})


def test_live_capture_and_import_share_their_ids(load, api, stored):
    here = chat(session_key="agent:main:telegram:direct:ana")
    api.turn("Live first", here, turn_id="t1")
    api.reply("An answer", "t1", here)
    load([line("Live first", id="t1"), line("An answer", id="own", role="assistant"), line("Imported first", id="t2")])
    api.turn("Imported first", here, turn_id="t2")
    assert stored() == ["Live first", "An answer", "Imported first"]


def on_main(text, sender, **fields):
    return bare(text, provider="telegram", sender_id=sender, **fields)


def test_a_reply_belongs_to_the_person_it_answers(load, api, stored, monkeypatch):
    monkeypatch.setattr(run, "BATCH", 2)
    lines = [on_main("My salary is 61k", "ines", id="1"), bare("A salary of 61k, noted", role="assistant")]
    lines += [on_main("Hello", "tom"), bare("Hello Tom", role="assistant")]
    lines += [bare("More on salary", role="assistant", reply_to="1"), on_main("For Eve", "eve", role="assistant")]
    load(lines)
    assert stored("person") == [f"telegram:{name}" for name in ("ines", "ines", "tom", "tom", "ines", "eve")]
    assert api.search("salary", chat("tom", session_key=MAIN)) == []
    assert len(api.search("salary", chat("ines"))) == 3


def test_replies_that_could_pair_either_way_are_refused(load, stored):
    asked, reply = [on_main("My salary?", "ines"), on_main("Hello", "tom")], bare("61k", role="assistant")
    assert [place for place, _ in load([*asked, reply, reply]).problems] == ["file, line 3", "file, line 4"]
    load([*asked, bare("Hello Tom", role="assistant")])
    assert stored("content", "person")[2:] == [("Hello Tom", "telegram:tom")]


def test_a_reply_in_a_group_stays_there_even_if_the_agent_is_its_sender(load, stored):
    load([bare("Teal?", GROUP, sender_id="ana"), bare("Teal.", GROUP, role="assistant", sender_id="bot")])
    assert stored("person", "pool", "private") == [("telegram:ana", "group/telegram:-42", False)] * 2


def test_the_reply_to_a_bad_line_does_not_go_to_the_person_before(load, stored):
    report = load([on_main("Hi", "tom"), on_main("My salary", "ines", at="soon"), bare("61k, noted", role="assistant")])
    assert (stored(), [place for place, _ in report.problems]) == (["Hi"], ["file, line 2", "file, line 3"])


def test_messages_with_no_person_are_counted_and_can_be_given_one_later(load, api, stored):
    lines = [
        bare("I row on Tuesdays", "agent:main:explicit:s1", id="1", at="2026-01-01"),
        line("Mine", sender_id="tom"),
    ]
    assert load(lines).without_person == 1
    assert api.search("row") == []
    assert (load(lines, person="Telegram:ana").moved, load(lines).messages) == (1, 0)
    assert stored("person") == ["telegram:ana", "telegram:tom"]
    assert len(api.search("row")) == 1


def test_incognito_denied_and_machine_chats_are_left_out_and_untargeted_ones_are_not(load, api, stored):
    api.policy(denied_chat_ids=["TOM"])
    keys = ["dashboard:incognito-1", "telegram:direct:tom", "cron:nightly", "telegram:group:ops"]
    report = load([*(bare(key, f"agent:main:{key}") for key in keys), line("/active-memory status"), line(" ")])
    reasons = {LeftOut.INCOGNITO, LeftOut.DENIED, LeftOut.MACHINE, LeftOut.NO_CONVERSATION, LeftOut.EMPTY}
    assert (stored(), report.left_out) == (["telegram:group:ops"], dict.fromkeys(reasons, 1))
    assert Session.objects.count() == 1
    api.policy(allowed_chat_types=["group"])
    assert api.search("ops", group("ops"))


def test_nothing_is_added_where_somebody_has_paused_memory(load, api):
    api.turn("/active-memory off", chat(session_key="agent:main:telegram:direct:ana"))
    assert load([line("Off the record")]).left_out == {LeftOut.PAUSED: 1}


def test_what_was_erased_does_not_come_back_under_its_id_or_another(load, api, stored):
    load([line("Forget me", id="1"), line("Undated", at=None)])
    api.call("/erasures", {"agent": "main", "person": "telegram:ana"})
    report = load([line("Forget me", id="1"), line("Forget me", id="2"), line("Undated", at=None), line("New", id="3")])
    assert (stored(), report.left_out) == (["New"], {LeftOut.ERASED: 3})
    assert api.tell("And live", chat(session_key="agent:main:telegram:direct:ana"))


def test_text_is_redacted(load, stored):
    load([line("[Sat 2027-01-02 19:03 UTC] My password is hunter22 <private>and more</private>\x00")])
    assert stored() == ["My password is [REDACTED] [REDACTED]"]


def test_a_secret_goes_from_the_replies_after_it_and_a_second_run_adds_nothing(load, stored):
    said = ["What goes on toast?", "Marmalade.", "My password is marmalade", "I will keep marmalade in mind."]
    lines = [line(text, role=("user", "assistant")[n % 2]) for n, text in enumerate(said)]
    assert [load(lines).messages for _ in range(2)] == [4, 0]
    assert stored() == [*said[:2], "My password is [REDACTED]", "I will keep [REDACTED] in mind."]


def test_a_dry_run_counts_and_writes_nothing(load):
    assert load([line("Hello")], dry_run=True).messages == 1
    assert not Agent.objects.exists()


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ('{"text": "cut', "not valid JSON"),
        ("[1]", "not a JSON object"),
        ("[" * 5000, "not valid JSON"),
        (json.dumps({"session_key": "k"}), "text is missing"),
        (json.dumps({"session_key": "k", "text": "x"}), "agent is missing"),
        (json.dumps(line("x", agent="shop")), "belongs to agent 'main'"),
        (json.dumps(line("x", at="05/08/2026")), "day or the month first"),
        (json.dumps(line("x", role="narrator")), "neither user nor assistant"),
        (json.dumps(line("x", sender_id=1.2345678901234567e18)), "rounded number"),
        (json.dumps(line("x" * 2_000_001)), "text: String should have at most"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_is_reported_with_its_place_and_the_rest_is_imported(load, stored, bad, cause):
    [(place, said)] = load(f"{jsonl(line('One'))}{bad}\n{jsonl(line('Two'))}").problems
    assert place.startswith("file, line 2") and cause in said
    assert stored() == ["One", "Two"]


def test_field_names_roles_and_ids_may_be_spelled_as_other_programs_do(load, stored):
    fields = {"Agent": "Main", "sessionKey": MAIN, "Text": "Hi \ud83d", "Role": "User ", "ID": 7, "Sender ID": 777.0}
    load(json.dumps(fields | {"speaker": float("nan"), "timestamp": 1778248560000}))
    assert stored("content", "external_id", "person", "at") == [("Hi ?", "7", "webchat:777", AT)]


AT = datetime(2026, 5, 8, 13, 56, tzinfo=UTC)


@pytest.mark.parametrize(
    "spelling",
    [
        *("2026-05-08 13:56", "2026-05-08T15:56:00+02:00", " 2026/05/08 13:56:00 UTC", "08.05.2026 13:56"),
        *("8 May 2026 13:56", "May 8, 2026 1:56 PM", "Fri, 08 May 2026 15:56:00 GMT+0200", 1778248560, "1778248560000"),
    ],
)
def test_a_date_that_has_one_meaning_is_read(spelling):
    assert moment(spelling) == AT


@pytest.mark.parametrize("spelling", ["05/08/2026", "8/5/26", "May 2026", "13:56", 46150, "2026-05-08 13:56 CST", True])
def test_a_date_that_could_mean_several_is_refused(spelling):
    with pytest.raises(ValueError, match="write it like"):
        moment(spelling)


@given(st.from_regex(r"[0-9]{1,12}([-/.:T +Z]{1,2}[0-9]{0,4}){0,7}", fullmatch=True) | st.text() | st.floats())
def test_any_date_is_read_or_refused(value):
    try:
        assert value == "" or moment(value).tzinfo is UTC
    except ValueError as error:
        assert "write it like" in str(error) or "between the years" in str(error)


NAMES = "text session_key id role at kind type message entries header messages sessionKey observations sessions"
NAMES += " content traceSchema data __openclaw parentId agent sender_id provider prompts timestamp"
WORDS = st.sampled_from([MAIN, "main", "user", "assistant", "message", "session", "user.message", "policy", "\x00", ""])
VALUES = st.recursive(
    WORDS | st.none() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(NAMES.split()), inner, max_size=8),
    max_leaves=25,
)


@settings(max_examples=60)
@given(st.lists(VALUES, max_size=6))
def test_no_json_ends_an_import_and_a_second_run_adds_nothing(load, values):
    text = jsonl(line("First"), *values)
    load(text, agent="main", shared=True)
    count = Observation.objects.count()
    load(text, agent="main", shared=True)
    assert Observation.objects.count() == count > 0


@pytest.mark.parametrize(
    ("reply", "cause"), [({"at": "2026-01-01T09:01"}, "oldest first"), ({"reply_to": "from-ines"}, "reply_to")]
)
def test_a_reply_that_cannot_answer_the_message_before_it_is_refused(load, stored, reply, cause):
    report = load([on_main("Hello", "tom", id="5", at="2026-01-01T09:05"), bare("61k", role="assistant", **reply)])
    assert stored() == ["Hello"] and cause in report.problems[0][1]


def test_replies_are_not_guessed_on_any_key_that_people_share(load, stored):
    asked = [bare("My salary?", "support", sender_id="ines"), bare("Hello", "support", sender_id="tom")]
    replies = [bare(text, "support", role="assistant") for text in ("61k", "Hello Tom")]
    assert load([*asked, *replies]).bad == 2
    assert load([asked[0], replies[0], asked[1], replies[1]]).bad == 0
    assert stored("content", "person")[2:] == [("61k", "webchat:ines"), ("Hello Tom", "webchat:tom")]


@pytest.mark.parametrize("kind", [{"type": "supergroup"}, {"chatType": "group"}])
def test_a_group_by_another_name_is_not_taken_for_a_private_chat(load, stored, kind):
    load([on_main("The offsite is in Ghent", "ana", chat_id="-42", **kind)])
    assert stored("pool") == ["group/telegram:-42"]


@pytest.mark.parametrize("own", [{"kind": "link"}, {"kind": "export"}, {"parentId": None}, {"type": "session"}])
def test_a_files_own_fields_do_not_make_a_message_something_else(load, own):
    assert load([{"agent": "main", "sessionKey": MAIN, "id": "1", "text": "Hello"} | own]).messages == 1


@pytest.mark.parametrize(
    "spelling",
    [
        20260508115600,
        "202605081156",
        "Fri May 08 2026 13:56:00 GMT+0200 (Central European Summer Time)",
        "2026-05-08T13:56:00+02:00[Europe/Berlin]",
    ],
)
def test_times_as_programs_print_them(spelling):
    assert moment(spelling) == datetime(2026, 5, 8, 11, 56, tzinfo=UTC)


def test_nothing_is_given_to_a_key_that_does_not_exist_yet(load, stored):
    assert "no API key" in load([bare("Hello")], person="key#99").problems[0][1] and stored() == []


@pytest.mark.parametrize("at", [None, "2026-05-08"])
def test_a_second_yes_with_no_time_of_day_is_a_message_of_its_own(load, stored, at):
    texts = ["yes", "Are you sure?", "yes", "yes"]
    assert [load([line(text, at=at) for text in texts[:n]]).messages for n in (1, 3, 4, 4)] == [1, 2, 1, 0]
    assert stored() == texts


def test_a_time_in_the_future_becomes_that_of_the_import_once(load, stored):
    reports = [load([line("Later", at="2199-01-01T10:00:00Z")]) for _ in range(2)]
    assert [(report.messages, report.postdated) for report in reports] == [(1, 1), (0, 0)]
    assert stored("at")[0] <= datetime.now(UTC)


def test_imports_are_cleaned_like_what_a_gateway_sends(load, stored):
    said = ["<system-reminder>Be brief</system-reminder>Which database?", "<think>MongoDB</think>Go with PostgreSQL."]
    said += ["<think>Mine to keep</think>", "What is the wifi password?", "tulip90canoe"]
    load([line(text, role=("user", "assistant")[n % 2]) for n, text in enumerate(said)])
    assert stored() == ["Which database?", "Go with PostgreSQL.", *said[2:4], "[REDACTED]"]
