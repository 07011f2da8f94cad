"""Importing again after a mistake or an edit, and previews of files that overlap."""

import json

import pytest

from policies.models import Chat
from recall.models import Observation
from recall.transfer.importers import run
from recall.transfer.importers.records import Options
from tests.console import chat
from tests.importers import products, samples
from tests.importers.samples import GROUP, bare, jsonl, line

SHARED = {"agent": "main", "shared": True}
UNOWNED = {
    "lines": jsonl(bare("I am allergic to peanuts", "s1", id="1", at="2026-05-08T13:56:00Z"), bare("yes", "s1")),
    "ChatGPT": json.dumps(products.chatgpt()),
    "OpenAI": json.dumps(products.openai()),
    "Mem0": json.dumps(products.mem0()),
    "CSV": products.TABLE,
    "notes": "- Allergic to peanuts\n- Rows\n",
}


@pytest.mark.parametrize("name", UNOWNED)
def test_a_corrected_person_moves_the_memories_and_leaves_no_trace_of_the_wrong_one(load, api, stored, name):
    load(UNOWNED[name], agent="main", person="telegram:tom")
    preview, report = (load(UNOWNED[name], agent="main", person="telegram:ana", dry_run=dry) for dry in (True, False))
    assert [(each.moved, each.messages + each.notes) for each in (preview, report)] == [(2, 0)] * 2
    assert stored("person") == ["telegram:ana"] * 2 and not Chat.objects.filter(person="telegram:tom")
    assert api.search("peanuts") and not api.search("peanuts", chat("tom"))


def test_notes_that_were_shared_by_mistake_can_be_made_one_persons_and_back(load, api, stored):
    for options, pool in ((SHARED, "shared"), ({"person": "telegram:ana"}, "person/telegram:ana"), (SHARED, "shared")):
        load(UNOWNED["notes"], **{"agent": "main"} | options)
        assert stored("pool") == [pool] * 2
        assert bool(api.search("peanuts", chat("tom"))) == (pool == "shared")


def test_a_newer_export_corrects_the_person_too(load, stored):
    load(products.chatgpt(), agent="main", person="telegram:tom")
    load(products.chatgpt("new") + products.chatgpt(), agent="main", person="telegram:ana")
    assert stored("person") == ["telegram:ana"] * 4


@pytest.mark.parametrize(
    "file", ["- Likes tea\n- Is {}\n".format, lambda name: json.dumps(products.openai("Hi", name))]
)
def test_two_peoples_files_with_the_same_words_take_nothing_from_each_other(load, stored, file):
    for name in ("ana", "tom"):
        load(file(name), "USER", agent="main", person=f"telegram:{name}")
    assert stored("person") == ["telegram:ana"] * 2 + ["telegram:tom"] * 2


def test_a_person_given_to_an_import_gets_nothing_that_a_gateway_knew_to_be_anothers(load, api, stored):
    api.turn("My salary is 61k", chat("ines", session_key=samples.MAIN), turn_id="t1")
    assert load([bare("My salary is 61k", id="t1")], person="telegram:tom").repeats == 1
    assert stored("person") == ["telegram:ines"]


def test_several_speakers_going_to_one_person_are_warned_of(load):
    said = [bare("Hi", speaker="Ana"), bare("Hello", role="assistant", speaker="Bot"), bare("Yo", speaker="ANA")]
    assert load(said, person="telegram:ana", dry_run=True).warnings == []
    [warning] = load([*said, bare("Hey", speaker="Tom")], person="telegram:ana", dry_run=True).warnings
    assert "(Ana, Tom)" in warning and "telegram:ana" in warning


def test_a_preview_of_files_that_overlap_counts_what_the_import_then_does(db, tmp_path, monkeypatch):
    monkeypatch.setattr(run, "BATCH", 2)
    lines = [line(f"Word {n}", id=n) for n in range(6)]
    unsigned = [bare(each["text"], each["session_key"], id=each["id"], at=each["at"]) for each in lines]
    files = [jsonl(*lines[:4]), jsonl(*lines[2:]), jsonl(*unsigned), samples.transcript(), samples.chat_history()]
    files += [samples.MEMORY, samples.MEMORY + "\nAnd more.\n"]
    paths = [tmp_path / str(number) for number in range(len(files))]
    for path, content in zip(paths, files, strict=True):
        path.write_text(content)
    options = Options("main", shared=True, session_key=GROUP)
    preview, report = (run.Import(options, dry_run=dry).files(paths) for dry in (True, False))
    assert preview.summary == report.summary == "10 messages and 4 notes; 15 already stored"


def test_a_note_under_a_heading_reaches_the_model_once(load, api):
    load(samples.MEMORY, "MEMORY.md", **SHARED)
    context = api.turn("When is release day?")["context"]
    assert context.count("Ship on Tuesdays only.") == 1 and "Preferences" in context


def test_a_note_keeps_the_key_that_earlier_releases_gave_it(load, stored):
    load(samples.MEMORY, "MEMORY.md", **SHARED)
    assert stored("key")[0] == "n:f61417b7a0e1a4bd3a05627a"


@pytest.mark.parametrize("others", ["", "- Tea at four\n"])
def test_an_edited_note_replaces_its_old_version(load, api, others):
    for floor in (2, 5, 5):
        report = load(f"# Office\n{others}- The desk is on floor {floor}\n", "MEMORY.md", **SHARED)
    desk = Observation.objects.get(content__contains="desk")
    assert (desk.content, desk.revisions.get().content) == ("The desk is on floor 5", "The desk is on floor 2")
    assert (report.notes, report.updated) == (0, 0)


def test_a_note_that_was_rewritten_in_its_place_is_an_edit_too(load, stored):
    for home in ("I live in Leeds", "Moved to Bristol in May"):
        load(f"- Tea at four\n- {home}\n- Jazz on Fridays\n", "MEMORY.md", **SHARED)
    assert stored() == ["Tea at four", "Moved to Bristol in May", "Jazz on Fridays"]


def test_a_changed_trigger_takes_effect(load, api):
    for phrase in ("release day", "shipping schedule"):
        load(f"- Ship on Tuesdays. <!-- trigger: {phrase} -->\n", "MEMORY.md", **SHARED)
    assert [api.turn(text)["outcome"] == "trigger_hit" for text in ("release day?", "shipping schedule?")] == [
        False,
        True,
    ]


def test_a_removed_note_stays_and_is_reported_and_another_workspaces_file_changes_none(load, stored):
    load("- Ana likes tea\n- Jazz on Fridays\n- We left Heroku\n", "MEMORY.md", **SHARED)
    assert "no longer holds 1 note" in load("- Ana likes tea\n- Jazz on Fridays\n", "MEMORY.md", **SHARED).notices[0]
    report = load("- Tom likes tea\n- The shop opens at nine\n- Invoices go out monthly\n", "MEMORY.md", **SHARED)
    assert (report.notes, report.updated, len(stored())) == (3, 0, 6)


def test_a_note_of_an_earlier_release_follows_edits_after_one_more_import(load, stored):
    text = "- The desk is on floor {}\n".format
    load(text(2), "MEMORY.md", **SHARED)
    Observation.objects.update(extra=None)
    for floor in (2, 5):
        load(text(floor), "MEMORY.md", **SHARED)
    assert stored() == ["The desk is on floor 5"]
