from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.list_files import Entry, Unreadable, as_csv, as_text, decode, read
from policies.policy import Policy

IDS = ["-1001234567890", "777"]
LABELLED = [Entry("-1001234567890", "Ops team"), Entry("777", "Zoë")]


@pytest.mark.parametrize(
    "text",
    [
        "-1001234567890\n777",
        "\r\n  -1001234567890 \r\n\r\n777\r\n777\r\n",
        "-1001234567890\r777\r",
        "-1001234567890, 777",
        "-1001234567890;777;",
        "# Our chats\n−1001234567890\n\u200e777",
        '["-1001234567890", 777,]',
        '"-1001234567890",\n"777",\n',
        "'-1001234567890\n'777'",
        "```text\n-1001234567890\n777\n```\n",
        "Groups\n-1001234567890\n777",
        "user_id\n-1001234567890\n777",
        "Telegram Chat ID\n-1001234567890\n777",
        "ID, Group ID\n1,-1001234567890\n2,777",
        "user_id,group_id\n55555,-1001234567890\n66666,777",
        "Chat ID\n-1001234567890\n777",
        'id\n="-1001234567890"\n="777"',
    ],
)
def test_ids_are_read_as_people_type_them(text):
    assert read(text) == [Entry(each) for each in IDS]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        "id,label\n-1001234567890,Ops team\n777,Zoë\n",
        "Allowed chats, March;;\n;;\nName;CHAT_ID;Owner\nOps team;-1001234567890;x\n;;\nZoë;777\n",
        'sep=;\r\n"ID";"Label"\r\n"-1001234567890";"Ops team"\r\n"777";"Zoë"\r\n',
        "Chat IDs\nid,label\n-1001234567890,Ops team\n777,Zoë\n",
        "-1001234567890\tOps team\n777\tZoë",
        "-1001234567890 # Ops team\n777 # Zoë",
    ],
)
def test_labels_are_read_as_spreadsheets_save_them(text, encoding):
    assert read(decode(text.encode(encoding))) == LABELLED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("777\n-1.00123E+12", "Line 2.*spreadsheet drops digits"),
        ("-1,00123E+12", "spreadsheet drops digits"),
        ("id;label\n-1,00123E+12;Ops", "Line 2.*spreadsheet drops digits"),
        ("-1,001,234,567,890", "formatted number"),
        ("id\n777.0", "formatted number"),
        ("id\n112233445566778000\n998877665544332000", "rounds a long id"),
        ("Our best chats\n777", "Line 1.*not one id"),
        ("ops\nid\nsales", "above the header"),
        ("ops,all\ndev,sales", "not clear which are ids"),
        ("id,label\n777,Ops, the team", "more cells than the header"),
        ("ID,Group\n1,-1001234567890\n2,777", "row numbers"),
        ("Group ID,Channel ID\n-1001234567890,777", "several columns"),
        ("bot_target_id\n777", "looks like a header"),
        ("id,label\n,Ops", "no id"),
        ('id,label\n777,"Ops\n888,All', "never closed"),
        ("[1.00123e12]", "no exact id"),
        ("x" * 600, "at most 512"),
        ("\n".join(map(str, range(50_001))), "at most 50,000"),
    ],
    ids=lambda text: text[:30],
)
def test_what_could_be_misread_is_refused_with_its_cause(text, cause):
    with pytest.raises(Unreadable, match=cause):
        read(text)


def test_a_name_that_starts_like_a_remark_keeps_its_row():
    text = "Name,Chat ID\n# Our chats\n# 1 fans,111\n#,222\n// ops,333\n#general,444"
    assert read(text) == [("111", "# 1 fans"), ("222", "#"), ("333", "// ops"), ("444", "#general")]


def test_ids_that_look_like_something_else_stay_exact():
    ids = ["007", "+4915112345678", "#general", "!AbC:matrix.org", "1203@g.us", "-100:topic:7", "1e5f"]
    assert [entry.id for entry in read("\n".join(ids))] == ids


@given(st.lists(st.text("-+=@|'\"\\#,;. \t\n01Eeidé[", min_size=1, max_size=7) | st.sampled_from(["id", "ID", "=A|B"])))
def test_a_downloaded_list_reads_back_unchanged(entries):
    try:
        ids = list(Policy(denied_chat_ids=entries).denied_chat_ids)
    except ValueError:
        return
    assert [entry.id for entry in read(as_text(ids))] == ids
    assert read(as_csv(["id", "label"], [[each, "=SUM(1|2)"] for each in ids])) == [Entry(e, "=SUM(1|2)") for e in ids]


@given(st.text("-=|'\"\\#,;[] \t\r\n01Eidu"))
def test_any_text_is_read_or_refused(text):
    with suppress(Unreadable):
        ids = [entry.id for entry in read(text)]
        assert list(Policy(denied_chat_ids=ids).denied_chat_ids) == ids
