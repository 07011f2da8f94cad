"""OpenClaw's and Engram's files, each told from its content."""

import json
from contextlib import closing

import pytest

from recall.models import Observation
from recall.transfer.importers.records import LeftOut
from tests.console import chat, group
from tests.importers import samples
from tests.importers.samples import GROUP, GROUP_TEXTS, MAIN, jsonl, line

SESSION_FILES = [samples.transcript(), samples.session_page(), samples.trajectory(), samples.chat_history()]
NOTES = ["Ship on Tuesdays only.", "Zoë likes the crème theme,\n  but not at night.", "We left Heroku. [REDACTED]"]
ENGRAM = ["The desk is on floor 2", "Said in the group", "Where is my desk?", "Moved the café."]
TEXTS = {
    "transcript": (SESSION_FILES[0], GROUP_TEXTS),
    "page": (SESSION_FILES[1], GROUP_TEXTS),
    "trajectory": (SESSION_FILES[2], GROUP_TEXTS),
    "history": (SESSION_FILES[3], GROUP_TEXTS),
    "notes": (samples.MEMORY, NOTES),
    "engram": (samples.engram(), ENGRAM),
    "lines": (jsonl(line("Café\u2028one"), line("Two")), ["Café\u2028one", "Two"]),
}
SAVED = {
    "as it is": str.encode,
    "Notepad": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "trailing spaces": lambda text: text.replace("\n", " \n").encode(),
    "blank lines around": lambda text: f"\n\n{text.rstrip()}\n\n \n".encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", TEXTS)
def test_each_format_imports_once_however_it_was_saved(load, stored, name, saved):
    text, expected = TEXTS[name]
    options = {"agent": "main", "shared": True, "session_key": GROUP}
    assert load(SAVED[saved](text), **options).problems == []
    load(text, **options)
    assert stored() == expected


@pytest.mark.parametrize(
    "reshape",
    [
        lambda values: json.dumps(values, indent=2),
        json.dumps,
        lambda values: f"```json\n// Messages\n{jsonl(*values)}```\n",
        lambda values: "\n".join(json.dumps(value, indent=2) for value in values),
        lambda values: "[" + ",\n".join(map(json.dumps, values)) + "]",
        lambda values: "".join(f"\ufeff{json.dumps(value)},\n" for value in values),
    ],
)
def test_lines_that_an_editor_reshaped_are_read(load, stored, reshape):
    assert load(reshape([line("One"), line("Two")])).problems == []
    assert stored() == ["One", "Two"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Dear diary,\nnothing happened.\n", "no format that can be imported"),
        (b"\x89PNG\r\n\x1a\n\0\0", "no format that can be imported"),
        (jsonl({"level": "info"}), "no format that can be imported"),
        (b"PK\x03\x04...", "zip is damaged"),
        (b"SQLite format 3\0 and no more", "SQLite cannot read it"),
        ("<html><p>Hello</p></html>", "not an OpenClaw session export"),
        (samples.engram()[:300], "not valid JSON"),
        (samples.MEMORY.encode("cp1252"), "line 5: it is not UTF-8"),
        (samples.MEMORY, "--person"),
        (samples.transcript(), "--agent"),
    ],
    ids=range(10),
)
def test_a_file_that_cannot_be_imported_says_why(load, stored, content, cause):
    [(place, said)] = load(content).problems
    assert (place, stored()) == ("file", []) and cause in said


def test_one_session_is_stored_once_through_all_its_formats(load, stored):
    for content in SESSION_FILES:
        load(content, agent="main")
    people = ["telegram:ana"] * 2 + ["telegram:tom"] * 2
    assert stored("content", "person") == list(zip(GROUP_TEXTS, people, strict=True))
    assert set(stored("session_key", "pool")) == {(GROUP, "group/telegram:-42")}
    assert stored("speaker")[0] == "Ana" and stored("at")[0].timestamp() * 1000 == samples.START


def test_a_transcript_that_names_no_session_gives_only_direct_chats_until_it_is_named(load, api, stored):
    api.policy(denied_chat_ids=["-7", "ines"])
    in_the_dashboard = samples.entries([samples.said("A surprise party"), samples.answer("A party!", "r")], "d")
    text = samples.transcript("m", samples.ON_MAIN + in_the_dashboard)
    report = load(text, agent="main", person="telegram:tom")
    assert stored("content", "person") == [("I keep bees", "telegram:tom")]
    assert report.left_out[LeftOut.UNKNOWN_CHAT] == 3 and "--session-key" in report.problems[0][1]
    assert load(text, session_key="agent:main:dashboard:incognito-1").messages == 0
    report = load(samples.transcript("m", samples.ON_MAIN[:3] + in_the_dashboard), session_key=MAIN)
    assert (report.messages, report.moved, set(stored("session_key"))) == (2, 1, {MAIN})


def test_a_list_of_sessions_beside_a_transcript_names_its_chat(load, api, tmp_path, stored):
    api.policy(denied_chat_ids=["-42"])
    (tmp_path / "sessions.json").write_text(json.dumps({GROUP: {"sessionId": "sid"}}))
    assert load(samples.transcript(), agent="main").left_out[LeftOut.DENIED] == 4
    assert stored() == []


def test_what_the_plugin_captured_is_not_imported_again(load, api, stored):
    api.policy(allowed_chat_types=["group"])
    api.turn(GROUP_TEXTS[0], group("-42"), turn_id="r1")
    api.reply(GROUP_TEXTS[1], "r1", group("-42"))
    load(samples.transcript("sid", samples.IN_GROUP[:-2]), session_key=GROUP)  # Tom still waits for his answer.
    load(samples.trajectory())
    assert stored() == GROUP_TEXTS


def test_a_session_can_go_to_an_agent_of_another_name(load, stored):
    load(samples.trajectory(), agent="shop")
    assert set(stored("agent__name", "session_key")) == {("shop", "agent:shop:telegram:group:-42")}


def test_the_reply_to_an_unreadable_message_does_not_go_to_the_person_before(load, stored):
    messages = [
        samples.said("Hi", "tom"),
        samples.said("Salary?", "ines") | {"role": "usr"},
        samples.answer("61k", "r"),
    ]
    assert load(samples.transcript("m", samples.entries(messages, "m")), session_key=MAIN).bad == 2
    assert stored() == ["Hi"]


def test_entries_that_openclaw_cut_out_are_reported(load):
    branch = {"header": samples.header("sid"), "entries": [*samples.IN_GROUP[:2], "[Truncated]"]}
    report = load(json.dumps(branch), session_key=GROUP)
    assert report.messages == 1 and report.problems[0][0] == "file, entry 3" and "events.jsonl" in report.problems[0][1]


def test_a_live_database_is_read_whole_and_left_untouched(load, stored, tmp_path):
    live, folder = tmp_path / "live.sqlite", tmp_path / "agent"
    folder.mkdir()
    with closing(samples.database(live)):
        for suffix in ("", "-wal"):
            (folder / f"openclaw-agent.sqlite{suffix}").write_bytes(live.with_name(live.name + suffix).read_bytes())
    before = {path: path.read_bytes() for path in folder.iterdir()}
    report = load(folder)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    assert stored("content", "pool") == [
        ("Before it was reset", ""),
        *((text, "group/telegram:-42") for text in GROUP_TEXTS),
        ("My salary is 61k", "person/telegram:ines"),
        ("I keep bees", "person/telegram:tom"),
        ("Noted your salary of 61k.", "person/telegram:ines"),
        ("Lunch is at noon", "group/telegram:-7"),
    ]
    assert (report.left_out[LeftOut.INCOGNITO], report.left_out[LeftOut.MACHINE], report.bad) == (1, 2, 0)
    assert load(folder).messages == 0


def test_a_damaged_row_is_reported_and_the_rest_is_read(load, tmp_path):
    with closing(samples.database(tmp_path / "db")) as db:
        db.execute("UPDATE transcript_events SET event_zstd = x'0102' WHERE session_id = 'sid' AND seq = 1")
        report = load(tmp_path / "db")
    assert (report.messages, report.problems[0][0]) == (9, "db, session sid, event 1")


@pytest.mark.parametrize(("owner", "tom_sees"), [({"shared": True}, True), ({"person": "telegram:ana"}, False)])
def test_notes_keep_their_triggers_whoever_owns_them(load, api, owner, tom_sees):
    load(samples.MEMORY, "MEMORY.md", agent="main", **owner)
    turn = api.turn("When is release day?")
    assert turn["outcome"] == "trigger_hit" and "Ship on Tuesdays only." in turn["context"]
    assert "<!--" not in turn["context"]
    assert (api.turn("When is release day?", chat("tom"))["outcome"] == "trigger_hit") == tom_sees


def test_a_workspace_gives_its_notes_and_daily_ones_keep_their_day_but_no_trigger(load, stored, tmp_path):
    (tmp_path / "memory").mkdir()
    files = {"USER.md": "Ana rows.", "SOUL.md": "- Be kind.", "memory/2026-03-09.md": "- Ran. <!-- trigger: run -->"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    load(tmp_path, agent="main", shared=True)
    assert stored("content", "trusted", "triggers") == [("Ana rows.", False, ""), ("Ran.", False, "")]
    assert str(stored("at")[1].date()) == "2026-03-09"


def test_engram_rows_keep_their_fields_and_a_groups_stay_in_the_group(load, api):
    assert load(samples.engram(), agent="main", person="telegram:ana").left_out == {LeftOut.DELETED: 1}
    desk = Observation.objects.get(topic_key="office/desk")
    assert (desk.type, desk.title, desk.project, str(desk.at.date())) == ("decision", "Office", "hq", "2026-02-04")
    assert api.search("floor") and not api.search("floor", chat("tom", session_key=MAIN))
    assert Observation.objects.get(content="Said in the group").pool == "group/telegram:-42"


def test_a_later_engram_export_updates_a_note_and_an_earlier_one_does_not(load):
    later = samples.engram(content="The desk is on floor 5", updated_at="2026-02-09 10:00:00")
    reports = [load(text, agent="main", shared=True) for text in (samples.engram(), later, samples.engram())]
    desk = Observation.objects.get(topic_key="office/desk")
    assert [report.updated for report in reports] == [0, 1, 0]
    assert (desk.content, desk.revisions.get().content) == ("The desk is on floor 5", "The desk is on floor 2")


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ("- Tea\n<!--\n- Coffee\n\n- Cocoa\n-->\n- Jazz\n", ["Tea", "Jazz"]),
        ("---\n- Tea\n---\n- Jazz\n", ["Tea", "Jazz"]),
        ("---\ntitle: Notes\n---\n- Jazz\n", ["Jazz"]),
        ('Config\n{"type": "x"}\n\n- Jazz\n', ['Config\n{"type": "x"}', "Jazz"]),
    ],
)
def test_markdown_gives_the_notes_that_a_reader_sees(load, stored, text, notes):
    load(text, "MEMORY.md", agent="main", shared=True)
    assert stored() == notes


def test_markdown_with_only_headings_says_so(load):
    assert "no notes" in load("# Ana is vegetarian\n", "MEMORY.md", agent="main", shared=True).notices[0]
