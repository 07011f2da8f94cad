"""Other products' exports."""

import json

import pytest

from recall.models import Observation
from recall.transfer.importers.records import LeftOut
from tests.console import chat, group
from tests.importers import products
from tests.importers.products import ANSWERED, ASKED, chatgpt_row, claude_row, mem0_row, telegram_chat, telegram_row
from tests.importers.samples import jsonl

ANA = {"agent": "main", "person": "telegram:777"}
FILES = {
    "ChatGPT export": [
        "\ufeff" + json.dumps(products.chatgpt()),
        json.dumps(products.chatgpt(), indent=2),
        products.zipped(**{"user.json": {}, "chat.html": "<html>", "conversations.json": products.chatgpt()}),
        products.zipped(**{"export/conversations-000.json": [], "export/conversations-001.json": products.chatgpt()}),
    ],
    "Claude export": [
        json.dumps(products.claude()),
        products.zipped(**{"users.json": [], "conversations.json": products.claude()}),
    ],
    "OpenAI-style messages": [
        jsonl({"messages": [{"role": "system", "content": "Be brief"}, *products.openai()]}),
        json.dumps({"model": "m", "messages": products.openai()}, indent=2),
        json.dumps(products.openai(), indent=2),
        json.dumps([products.openai()]),
        jsonl(*products.openai()),
    ],
    "Mem0 memories": [json.dumps(products.mem0(), indent=2), json.dumps(products.mem0()["results"])],
    "Telegram Desktop export": [
        json.dumps(products.telegram(), indent=1),
        json.dumps({"about": "", "contacts": {"list": []}, "chats": {"about": "", "list": [products.telegram()]}}),
    ],
    "CSV": [products.TABLE],
}


@pytest.mark.parametrize(("format", "number"), [(name, n) for name in FILES for n in range(len(FILES[name]))])
def test_each_is_told_from_its_content_stored_once_and_recalled_for_its_person_alone(load, api, stored, format, number):
    report = load(FILES[format][number], **ANA)
    assert (report.formats, report.problems) == ({"file": format}, [])
    assert [load(each, **ANA).repeats for each in FILES[format]] == [2] * len(FILES[format])
    assert stored("content", "person") == [(ASKED, "telegram:777"), (ANSWERED, "telegram:777")]
    assert api.search("peanuts", chat("777")) and not api.search("peanuts", chat("tom"))


@pytest.mark.parametrize("format", FILES)
def test_each_obeys_a_denial_and_an_erasure_of_its_person(load, api, stored, format):
    api.policy(denied_chat_ids=["telegram:777"])
    assert load(FILES[format][0], **ANA).left_out[LeftOut.DENIED] == 2
    api.policy(denied_chat_ids=[])
    load(FILES[format][0], **ANA)
    api.call("/erasures", ANA)
    assert (load(FILES[format][0], **ANA).left_out[LeftOut.ERASED], stored()) == (2, [])


@pytest.mark.parametrize("format", FILES)
def test_each_asks_once_for_its_agent(load, format):
    [(_, cause)] = load(FILES[format][0], person="telegram:777").problems
    assert "--agent" in cause


def test_chatgpt_gives_what_the_person_saw_on_the_branch_that_they_kept(load, stored):
    cited = 'Try \ue200entity\ue202["city","Porto",0]\ue201【3†source】. \ue200cite\ue202turn0search1\ue201 【重要】'
    rows = [
        chatgpt_row("system", ""),
        {"author": {"role": "user"}, "content": {"content_type": "user_editable_context", "user_profile": "An SRE"}},
        chatgpt_row("user", "Hidden", metadata={"is_visually_hidden_from_conversation": True}),
        chatgpt_row("user", {"asset_pointer": "file-1"}, "Where to?", kind="multimodal_text", create_time=None),
        chatgpt_row("assistant", 'search("trips")', recipient="browser"),
        chatgpt_row("tool", "Results"),
        chatgpt_row("assistant", kind="thoughts"),
        chatgpt_row("assistant", cited),
        chatgpt_row("user", {"content_type": "audio_transcription", "text": "Said aloud"}, kind="multimodal_text"),
    ]
    talk = products.chatgpt_talk("c", rows)
    talk["mapping"]["other"] = {"parent": "c-3", "message": chatgpt_row("assistant", "Regenerated away")}
    private = products.chatgpt_talk("d", [chatgpt_row("user", "A secret")], is_do_not_remember=True)
    report = load(json.dumps([talk, {"title": "Damaged"}, private]), **ANA)
    assert stored() == ["Where to?", "Try Porto. 【重要】", "Said aloud"]
    assert [at.timestamp() - products.START for at in stored("at")] == [0, 7.5, 8.5]
    assert report.left_out == {LeftOut.NO_CONVERSATION: 6, LeftOut.REPLACED: 1, LeftOut.NOT_TO_REMEMBER: 1}
    assert [place for place, _ in report.problems] == ["file, line 1, item 2"]


def test_a_chatgpt_tree_with_no_current_node_or_with_a_loop_is_read(load, stored):
    [talk], [loop] = products.chatgpt("a"), products.chatgpt("b")
    loop["mapping"]["b-root"]["parent"] = "b-1"
    assert load([talk | {"current_node": None}, loop], **ANA).problems == []
    assert stored() == [ASKED, ANSWERED] * 2


def test_claude_gives_every_text_block_of_the_last_branch_and_no_tool_use(load, stored):
    blocks = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Let me look."}]
    blocks += [
        {"type": "tool_use", "input": {}},
        {"type": "tool_result", "text": "x"},
        {"type": "text", "text": "Porto."},
    ]
    rows = [
        claude_row("1", "human", "Where to?", content=[], parent_message_uuid="0"),
        claude_row("2", "assistant", "Retried", parent_message_uuid="1"),
        claude_row("3", "assistant", "Let me look.", content=blocks, parent_message_uuid="1"),
    ]
    load(products.claude(chat_messages=rows), **ANA)
    assert stored("content", "type") == [("Where to?", "prompt"), ("Let me look.\n\nPorto.", "conversation")]


def test_a_teams_claude_export_does_not_all_go_to_one_person(load):
    report = load([*products.claude("a", account={"uuid": "1"}), *products.claude("b", account={"uuid": "2"})], **ANA)
    assert report.messages == 2 and "another account" in report.problems[0][1]


def test_openai_messages_leave_out_tools_and_images(load, stored):
    rows = [
        {
            "role": "user",
            "content": [{"type": "text", "text": "What is this?"}, {"type": "image_url", "image_url": {}}],
        },
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]},
        {"role": "tool", "content": "{}", "tool_call_id": "1"},
        {"role": "assistant", "content": "A heron."},
    ]
    assert load([{"messages": rows}], **ANA).left_out == {LeftOut.NO_CONVERSATION: 2}
    assert stored() == ["What is this?", "A heron."]


def test_a_log_of_requests_adds_each_message_once_and_conversations_that_open_alike_stay_two(load, stored):
    texts = ["Hi", "Tea?", "yes", "Milk?", "yes"]
    log = [{"messages": products.openai(*said)} for said in (texts[:2], texts[:3], ["Hi", "Hello"], texts)]
    load(log, **ANA)
    assert stored() == [*texts[:3], "Hi", "Hello", *texts[3:]] and len(set(stored("session_key"))) == 2
    assert load(log, **ANA).messages == 0


def test_openai_conversations_go_to_the_user_that_they_name_unless_that_one_is_denied(load, api, stored):
    api.policy(denied_chat_ids=["eve"])
    load([{"messages": products.openai(), "user": name} for name in ("ai", "tom", "eve")], **ANA)
    assert stored("person") == ["webchat:ai"] * 2 + ["webchat:tom"] * 2


@pytest.mark.parametrize("owner", [{}, {"person": "telegram:777"}, {"shared": True}])
def test_mem0s_users_stay_apart_whatever_the_options(load, stored, owner):
    rows = [mem0_row("a", "Is vegan", "ana"), mem0_row("b", "Is vegan", "tom"), mem0_row("c", "Rows", "telegram:5")]
    load([{"results": rows}], agent="main", **owner)
    assert stored("pool") == ["person/webchat:ana", "person/webchat:tom", "person/telegram:5"]
    assert {f"{at:%H:%M}" for at in stored("at")} == {"13:56"}


def test_a_later_mem0_export_updates_a_fact_and_one_with_no_user_needs_an_owner(load):
    load([mem0_row("a", "Lives in Leeds", "ana")], agent="main")
    later = [mem0_row("a", "Lives in Bristol", "ana", updated_at="2026-06-01"), mem0_row("b", "Opens at 9", None)]
    assert "no user_id" in load(later, agent="main").problems[0][1]
    memory = Observation.objects.get()
    assert (memory.content, memory.revisions.get().content) == ("Lives in Bristol", "Lives in Leeds")


@pytest.mark.parametrize(("kind", "id"), [("private_group", "-1234567890"), ("public_supergroup", "-1001234567890")])
def test_a_telegram_group_stays_the_group_that_a_bot_knows(load, api, stored, kind, id):
    rows = [
        {"id": 1, "type": "service", "action": "create_group", "text": ""},
        telegram_row(["Paint it ", {"type": "bold", "text": "teal"}, "!"], 777, 2),
        telegram_row("", 777, 3, photo="photos/1.jpg"),
        telegram_row([{"type": "bot_command", "text": "/start"}], 5, 4),
        telegram_row("I live in Oslo", 5, 5, from_id=5, forwarded_from="Bo"),
    ]
    load([telegram_chat(kind, 1234567890, rows)], agent="main", person="telegram:1")
    forwarded = ("Forwarded from Bo:\n> I live in Oslo", "telegram:5", "No. 5")
    assert stored("content", "person", "speaker") == [("Paint it teal!", "telegram:777", "No. 777"), forwarded]
    api.policy(allowed_chat_types=["direct", "group"])
    assert api.search("teal", group(id)) and not api.search("teal", chat("777"))


def test_in_telegrams_private_chats_a_bot_answers_and_two_people_stay_apart(load, stored):
    with_bot = telegram_chat("bot_chat", 900, [telegram_row("Welcome", 900), telegram_row("Hello", 777, 2)])
    friends = telegram_chat("personal_chat", 5, [telegram_row("I earn 61k", 5), telegram_row("Nice", 777, 2)])
    load([{"chats": {"list": [with_bot]}, "left_chats": {"list": [friends]}}], agent="main")
    people = [f"person/telegram:{id}" for id in (777, 777, 5, 777)]
    assert stored("pool", "type") == list(zip(people, ["conversation", *["prompt"] * 3], strict=True))


def test_an_old_telegram_export_says_how_its_times_are_read(load, stored):
    report = load([telegram_chat("saved_messages", 7, [telegram_row("Milk", 7, date_unixtime=None)])], agent="main")
    assert "UTC" in report.notices[0] and stored("at")[0].hour == 22


SLACK_DAY = [{"type": "message", "user": "U1", "text": "Hello", "ts": "1780000000.0002"}]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (products.zipped(**{"users.json": [], "channels.json": [], "ops/2026-05-08.json": SLACK_DAY}), "Slack"),
        (json.dumps(SLACK_DAY, indent=4), "Slack"),
        ("20/01/19, 11:22 - Messages are encrypted.\n20/01/19, 11:23 - Ana: Hello\n- a list\n", "WhatsApp"),
        ("[1/20/19, 11:23:05\u202fAM] Ana: Hello\n", "WhatsApp"),
        (products.zipped(**{"_chat.txt": ""}), "WhatsApp"),
        (json.dumps({"guild": {}, "channel": {}, "messages": []}), "Discord"),
        (json.dumps({"participants": [], "messages": [], "thread_path": ""}), "Messenger"),
        (json.dumps([{"title": "", "user_id": "u", "chat": {"messages": products.openai()}}]), "Open WebUI"),
        (products.zipped(**{"xl/workbook.xml": ""}), "Excel workbook"),
        ("<!DOCTYPE html><html><head><title>Exported Data</title>", "Telegram"),
        ("<html><head><title>ChatGPT Data Export</title>", "ChatGPT"),
    ],
    ids=range(11),
)
def test_a_format_that_is_not_read_is_refused_by_name(load, stored, content, name):
    [(_, cause)] = load(content, **ANA).problems
    assert name in cause and "which cannot be imported" in cause and stored() == []


def test_a_bad_first_record_is_not_blamed_for_a_field_of_another_format(load):
    report = load([{"role": "user"}, *products.openai()], **ANA)
    assert report.messages == 2 and "OpenAI-style" in report.problems[0][1]
