"""Messages in a CSV, as spreadsheets save it."""

import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recall.transfer.importers.files import Source
from recall.transfer.importers.records import Message, Options
from tests.importers.products import ANSWERED, ASKED, TABLE

HEADER, *ROWS = TABLE.splitlines()
SAVED = {
    "semicolons": TABLE.replace(",", ";").replace("; ", ", "),
    "Unicode text": TABLE.replace(",", "\t").replace("\t ", ", ").replace("\n", "\r\n").encode("utf-16"),
    "a hint for Excel": f"\ufeffsep=,\r\n{TABLE}",
    "a title": f'Messages,,,,\n"Exported on 1 July, by Sue",,,,\n,,,,\n{TABLE}',
    "empty rows and columns": "\n".join(f",{row},," for row in [HEADER, ",,,,", ROWS[0], "", ROWS[1]]),
    "the header again": "\n".join([HEADER, ROWS[0], HEADER, ROWS[1]]),
    "other names": "\n".join([" Conversation ID,Created At,ROLE,Name, Message ", *ROWS]).replace("user", "User "),
    "roles as senders": "\n".join(["thread,date,from,name,body", *ROWS]).replace("assistant", "Bot"),
    "day first": TABLE.replace("2026-05-13", "13/05/2026").replace("2026-06-02", "02/06/2026"),
    "month first": TABLE.replace("2026-05-13 13:56:00", "5/13/26 1:56 PM").replace("2026-06-02 09", "6/2/26 9"),
    "dates as numbers": TABLE.replace("2026-05-13 13:56:00", "46155.5805555556").replace(
        "2026-06-02 09:00:00", "46175.375"
    ),
    "pasted from a chat": f"```csv\n{TABLE}```\n",
    "a column for the time": TABLE.replace(",at,", ",Date,Time,").replace("13 13", "13,13").replace("02 09", "02,09"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_table_gives_the_same_however_it_was_saved(load, stored, saved):
    assert load(SAVED[saved], agent="main").problems == []
    assert stored("content", "type", "speaker") == [(ASKED, "prompt", "Zoë"), (ANSWERED, "conversation", "")]
    assert [f"{at:%Y-%m-%d %H:%M}" for at in stored("at")] == ["2026-05-13 13:56", "2026-06-02 09:00"]
    assert load(TABLE, agent="main").messages == 0


@pytest.mark.parametrize(
    ("content", "place", "cause"),
    [
        ("at,text\n05/08/2026,Hi\n", "line 2", "day or the month first"),
        ("sender_id,text\n1.23457E+11,Hi\n", "line 2", "rounded number"),
        ("sender_id,text\n1234567890123450000,Hi\n", "line 2", "rounded number"),
        ("role,text\nuser,Hi, there\n", "line 2", "more cells"),
        ('sender_id,text\nana,"Hi\ntom,I earn 61k\n', "line 2", "quotation marks"),
        ("role,text\nuser,Hi\nuser,Café\n".encode("cp1252"), "line 3", "CSV UTF-8"),
        ("question,answer\nHi,Hello\n", "", "no row names a column"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_line_and_cause(load, stored, content, place, cause):
    [problem] = load(content, "chat.csv", agent="main").problems
    assert place in str(problem) and cause in problem[1] and stored() == []


@pytest.mark.parametrize("spelling", ["7770001", "7770001.0", '"7,770,001"', "'7770001", '"=""7770001"""'])
def test_an_id_that_a_spreadsheet_formatted_is_the_same_person(load, stored, spelling):
    load(f"provider,sender_id,text\ntelegram,{spelling},Hi\n", agent="main")
    assert stored("pool") == ["person/telegram:7770001"]


def test_people_stay_apart_a_reply_goes_to_its_asker_and_a_group_stays_a_group(load, stored):
    rows = ["5,5,user,I earn 61k", "5,bot,assistant,Noted", "6,6,user,Hi", "ops,5,user,Teal?", "ops,6,user,Ochre"]
    table = "\n".join(["provider,chat_id,sender_id,role,text", *(f"slack,{row}" for row in rows)])
    load(table, agent="main", person="slack:9")
    assert stored("pool") == ["person/slack:5", "person/slack:5", "person/slack:6", *["group/slack:ops"] * 2]


def test_two_tables_that_number_their_rows_alike_both_come_in(load, stored):
    for text in ("January", "February", "January"):
        load(f"id,text\n1,{text}\n", agent="main")
    assert stored("content", "external_id") == [("January", "1"), ("February", "1")]


def test_columns_that_are_not_read_are_named(load):
    assert load("text,Mood,at\nHi,glad,\n", agent="main").notices == ["Columns that are not read: Mood."]


CELLS = st.text(st.sampled_from([*'ab ,;|\t"\n=#-é京', "\u2028"]), max_size=12).map(lambda text: f"x{text}x")


@settings(max_examples=80)
@given(
    st.lists(CELLS, min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
)
def test_any_text_comes_back_from_any_dialect(tmp_path, texts, delimiter, quoting):
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter, quoting=quoting).writerows(
        [["Text", "Role"], *([t, "user"] for t in texts)]
    )
    (path := tmp_path / "table").write_bytes(written.getvalue().encode())
    assert [record.text for _, record in Source(path, Options("main")).records() if type(record) is Message] == texts
