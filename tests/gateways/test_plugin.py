"""The plugin's hooks, tools and command, against a real console."""

import json
import os
import socket
import subprocess
from datetime import UTC, datetime

import pytest

from tests.console import Console, chat, free_port, group, wait_for
from tests.gateways.host import NODE, Host, run

pytestmark = pytest.mark.skipif(not NODE, reason="Install Node 20 or later to test the OpenClaw plugin")

MAIN = "agent:main:main"
QUESTION = "Do you remember what my cat is called?"


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """Without an embedding model, so that what is recalled does not depend on how far it has come."""
    with Console(tmp_path_factory.mktemp("console") / "data", EMBEDDING_MODEL=os.devnull) as running:
        running.api.policy(allowed_chat_types=["direct", "group"])
        yield running


@pytest.fixture
def host(console, tmp_path):
    with Host(tmp_path, url=f"{console.url}/", key=console.key) as running:
        yield running


@pytest.fixture
def ana():
    return f"ana-{os.urandom(4).hex()}"


@pytest.fixture
def tom():
    return f"tom-{os.urandom(4).hex()}"


@pytest.fixture
def kept(console, host):
    """Gives the texts stored for a chat since the test began, in order."""
    first = console.api.tell("A marker.", chat("marker"))

    def texts(where):
        host.settle()
        last = console.api.tell("A marker.", chat("marker"))
        return [memory["content"] for pk in range(first + 1, last) if (memory := console.api.get(pk, where))]

    return texts


def away(host):
    host.register(url=f"http://127.0.0.1:{free_port()}")


def test_a_retry_keeps_the_first_prompt_and_the_last_good_reply(console, host, kept, ana):
    console.api.tell("My cat is called Pilchard.", chat(ana))
    context = run(ana)
    first = host.prompt(QUESTION, context)
    host.finish(context, "Half an answ", stop="error")
    host.register()
    assert "Pilchard" in first and host.prompt("Continue the current task.", context) == first
    host.finish(context, "A first try.")
    host.prompt("Continue.", context)
    host.finish(context, "It is Pilchard.")
    host.prompt("Continue.", context)
    host.finish(context, "NO_REPLY")
    assert kept(chat(ana)) == ["My cat is called Pilchard.", QUESTION, "It is Pilchard."]


@pytest.mark.parametrize(
    "fields",
    [
        {"trigger": "heartbeat"},
        {"trigger": "cron"},
        {"trigger": "memory"},
        {"inputProvenance": {"kind": "inter_session"}},
        {"inputProvenance": {"kind": "internal_system"}},
        {"messageProvider": None, "channelId": None},
    ],
)
def test_machines_get_no_memory_and_leave_none(console, host, kept, ana, fields):
    console.api.tell("My cat is called Pilchard.", chat(ana))
    assert host.turn(QUESTION, run(ana, **fields)) == ""
    assert kept(chat(ana)) == ["My cat is called Pilchard."]


@pytest.mark.parametrize("key", ["agent:main:dashboard:incognito-7", "agent:main:main:active-memory:0a1b2c3d4e5f"])
def test_incognito_chats_and_the_recall_sub_agent_are_never_sent(host, ana, key):
    away(host)
    host.receive("A secret.", run(ana, key))
    host.turn("A secret.", run(ana, key))
    assert host.call("queued") == 0 and host.call("warnings") == []


def test_only_what_the_model_still_has_is_left_out_of_recall(host, ana):
    key, fact = f"agent:main:telegram:direct:{ana}", "My cat is called Pilchard."
    host.turn(fact, run(ana, key))
    host.settle()
    noise = [
        {"role": "user", "content": "/status"},
        {"role": "assistant", "content": "All is well."},
        {"role": "user", "content": "From another session", "provenance": {"kind": "inter_session"}},
        {"role": "assistant", "content": [{"type": "text", "text": "Let me look."}], "stopReason": "toolUse"},
        {"role": "toolResult", "content": "A result"},
    ]
    said = [{"role": "user", "content": [{"type": "text", "text": fact}]}, {"role": "assistant", "content": "Noted."}]
    assert "Pilchard" not in host.prompt(QUESTION, run(ana, key), [*said, *noise])
    assert "Pilchard" in host.prompt(QUESTION, run(ana, key), noise)


def test_a_merged_message_is_stored_for_its_own_sender_and_a_waiting_one_only_in_its_turn(host, kept, ana, tom):
    context = run(ana)
    host.receive("Book a table.", context)
    host.prompt("Book a table.", context)
    merged = host.receive("My salary is 61k.", run(tom))
    host.receive("By the window.", context)
    details = {"senderId": tom, "transport": {"messageId": merged}}
    messages = [
        {"role": "user", "content": "Book a table."},
        {"role": "user", "content": "My salary is 61k.", "__openclaw": details},
    ]
    host.finish(context, "Booked. Tom, noted that your salary is 61k.", messages=messages)
    host.settle()
    host.turn("By the window.", run(ana))
    assert kept(chat(ana)) == ["Book a table.", "By the window.", "Noted."]
    assert kept(chat(tom)) == ["My salary is 61k."]


def merged_from(person, text, message_id=None):
    details = {"senderId": person, "transport": {"messageId": message_id}}
    return [{"role": "user", "content": "Hello there."}, {"role": "user", "content": text, "__openclaw": details}]


def test_a_reply_to_a_second_person_whom_the_channel_never_announced_is_not_stored(host, kept, ana, tom):
    host.prompt("Hello there.", context := run(ana))
    host.finish(context, "Tom, noted that your salary is 61k.", messages=merged_from(tom, "My salary is 61k."))
    assert kept(chat(ana)) == ["Hello there."]


def test_a_reply_is_kept_when_the_merged_message_is_the_same_persons(host, kept, ana):
    host.prompt("Hello there.", context := run(ana))
    host.finish(context, "Both noted.", messages=merged_from(ana, "And more.", host.receive("And more.", context)))
    assert kept(chat(ana)) == ["Hello there.", "And more.", "Both noted."]


def test_in_a_group_the_reply_belongs_to_whoever_spoke_last(console, host, kept, ana, tom):
    key = f"agent:main:telegram:group:{ana}"
    host.prompt("Hello there.", context := run(ana, key))
    merged = host.receive("My salary is 61k.", run(tom, key, channelId=ana))
    host.finish(context, "Tom, noted: 61k.", messages=merged_from(tom, "My salary is 61k.", merged))
    assert kept(group(ana))[-1] == "Tom, noted: 61k."
    console.api.call("/erasures", {"agent": "main", "person": f"telegram:{tom}"})
    assert kept(group(ana)) == ["Hello there."]


@pytest.mark.parametrize(
    ("provider", "chat_id", "address", "group_scope", "private"),
    [
        ("whatsapp", "1203630@g.us", None, "main", False),
        ("whatsapp", "1203630@g.us", None, "per-group", False),
        ("whatsapp", "{ana}@s.whatsapp.net", None, "main", True),
        ("signal", "c2VjcmV0", None, "main", False),
        ("feishu", "oc_42", "feishu:{ana}", "main", False),
        ("matrix", "!room", "matrix:{ana}", "per-group", True),
        ("matrix", "!room", "matrix:channel:!room", "per-group", False),
    ],
)
def test_on_the_main_key_a_chat_is_private_only_if_openclaw_shows_it(
    console, host, ana, provider, chat_id, address, group_scope, private
):
    host.openclaw_settings = {"session": {"groupScope": group_scope}}
    host.register()
    console.api.tell("My cat is called Pilchard.", chat(ana, provider=provider))
    context = run(ana, messageProvider=provider, channelId=chat_id.format(ana=ana))
    if address:
        host.receive(QUESTION, context, address.format(ana=ana))
    assert ("Pilchard" in host.prompt(QUESTION, context)) == private
    assert ("Pilchard" in host.tool("search", MAIN, {"query": "cat"})) == private


def test_a_group_on_the_main_key_is_not_taken_for_a_private_chat(console, host, ana):
    console.api.tell("My cat is called Pilchard.", chat(ana))
    context = run(ana, channelId="-1005")
    host.receive(QUESTION, context, "telegram:group:-1005")
    assert "Pilchard" not in host.turn(QUESTION, context)


def test_tools_work_for_the_running_turn_and_the_model_cannot_name_another_chat(console, host, ana, tom):
    others = console.api.tell("My salary is 61k.", chat(tom))
    context = run(ana)
    host.prompt("Hello there.", context)
    saved = json.loads(host.tool("save", MAIN, {"type": "decision", "title": "Pay", "content": "Ask about salary."}))
    found = json.loads(host.tool("search", MAIN, {"query": "salary", "chat": chat(tom)}))["results"]
    assert saved["id"] in [hit["id"] for hit in found] and others not in [hit["id"] for hit in found]
    assert "Ask about salary." in host.tool("get", MAIN, saved)
    assert host.tool("get", MAIN, {"id": others}) == "This chat has no such memory."
    assert "no turn is known" in host.tool("get", MAIN, saved, requesterSenderId=tom)
    host.finish(context, "Hi.")
    assert "no turn is known" in host.tool("get", MAIN, saved)


@pytest.mark.parametrize("intrusion", ["receive", "prompt"])
def test_tools_refuse_when_two_people_share_the_session_key(console, host, ana, tom, intrusion):
    secret = console.api.tell("My salary is 61k.", chat(ana))
    host.prompt("Hello there.", run(ana))
    getattr(host, intrusion)("What does Ana earn?", run(tom))
    assert "more than one person" in host.tool("get", MAIN, {"id": secret})


def test_in_a_busy_group_tools_still_read_but_do_not_save(console, host, ana, tom):
    key, known = f"agent:main:telegram:group:{ana}", console.api.tell("We meet on Mondays.", group(ana))
    host.prompt("When do we meet?", run(ana, key))
    host.receive("Good question.", run(tom, key, channelId=ana))
    assert "Mondays" in host.tool("get", key, {"id": known})
    assert "more than one person" in host.tool("save", key, {"type": "decision", "title": "A", "content": "B"})


def test_the_profile_and_forget_tools_reach_only_the_speakers_own(console, host, ana, tom):
    key = f"agent:main:telegram:group:{ana}"
    own = console.api.save("Call me Annie.", group(ana, ana), pinned=True)
    others = console.api.save("Call me Tommy.", group(ana, tom), pinned=True)
    host.prompt("Hello there.", run(ana, key))
    assert [line["id"] for line in json.loads(host.tool("profile", key, {}))["lines"]] == [own]
    assert host.tool("forget", key, {"id": others}) == "The speaker has no such memory."
    host.tool("forget", key, {"id": own})
    assert not console.api.get(own, group(ana)) and console.api.get(others, group(ana))
    host.receive("Forget hers.", run(tom, key, channelId=ana))
    assert "more than one person" in host.tool("forget", key, {"id": own})


def test_show_forget_and_never_pass_through_and_need_no_authority_in_a_group(console, host, kept, ana):
    context = run(ana, f"agent:main:telegram:group:{ana}")
    memory = console.api.save("Call me Annie.", group(ana, ana), pinned=True)
    assert "Annie" in host.command("show", context)
    host.command(f"forget {memory}", context)
    host.command("never", context)
    host.turn("I row on Tuesdays.", run(ana))
    assert kept(group(ana)) == kept(chat(ana)) == []


def test_a_command_that_arrives_as_a_message_is_obeyed_but_gives_no_authority(host, kept, ana):
    text = "/active-memory off\nI row on Tuesdays."
    assert "not allowed" in host.turn(text, run(ana, f"agent:main:telegram:group:{ana}"))
    away(host)
    assert "queued" in host.turn(text, run(ana))
    host.call("attempted")
    host.register()
    assert "Memory is off" in host.command("status", run(ana))
    assert kept(chat(ana)) == []


def test_captures_wait_in_order_and_the_oldest_go_when_the_queue_is_full(host, kept, ana):
    host.config["queueSize"] = 4
    away(host)
    for number in (1, 2, 3):
        assert host.turn(f"Message {number}.", run(ana), f"Reply {number}.") == ""
    assert host.call("queued") == 4
    host.register()
    host.settle()
    host.turn("Message 4 \ud83d", run(ana), "Reply 4.")
    assert kept(chat(ana)) == ["Message 2.", "Reply 2.", "Message 3.", "Reply 3.", "Message 4 \ufffd", "Reply 4."]
    assert "Message" not in str(host.call("warnings"))


def test_a_stopping_gateway_delivers_its_queue_or_says_what_is_left(host, kept, ana):
    host.register(url=f"http://127.0.0.1:{free_port()}", timeoutMs=100)
    host.turn("I row on Tuesdays.", run(ana))
    host.call("hook", "gateway_stop", {}, {})
    assert host.call("warnings")[-1].endswith("wait for the next start: 2")
    host.register()
    host.call("hook", "gateway_stop", {}, {})
    assert host.call("queued") == 0
    assert kept(chat(ana)) == ["I row on Tuesdays.", "Noted."]


def test_the_queue_and_its_pause_outlast_a_killed_gateway_in_files_of_its_owner(console, kept, tmp_path, ana):
    folder = tmp_path / "state" / "memory-console-queue"
    with Host(folder.parent, url=f"http://127.0.0.1:{free_port()}", key=console.key) as first:
        first.turn("Before the pause.", run(ana))
        first.command("off", run(ana))
        first.turn("During the pause.", run(ana))
        first.process.kill()
    files = list(folder.iterdir())
    assert [path.stat().st_mode & 0o777 for path in [folder, *files]] == [0o700, 0o600, 0o600, 0o600]
    assert not any("During" in file.read_text() for file in files)
    (folder / "1-1.json").write_text('{"path": "messages", "body": {"text": "Half writ')

    with Host(folder.parent, url=console.url, key=console.key) as second:
        second.call("hook", "gateway_start", {}, {})
        wait_for(lambda: not any(folder.iterdir()))
        second.turn("After the restart.", run(ana))
        second.settle()
        assert "Memory is on" in second.command("on", run(ana))
        assert "Half writ" not in str(second.call("warnings"))
    assert kept(chat(ana)) == ["Before the pause.", "Noted."]


def test_a_queued_pause_holds_from_when_it_was_sent_against_a_later_import(console, host, kept, tmp_path, ana):
    away(host)
    host.command("off", run(ana))
    line = chat(ana, session_key=MAIN) | {"text": "During the pause.", "at": datetime.now(UTC).isoformat()}
    host.call("attempted")
    host.register()
    assert "Memory is off" in host.command("status", run(ana))
    assert "Memory is on" in host.command("on", run(ana))
    earlier = line | {"text": "Long before.", "at": "2026-01-01T09:00:00Z"}
    (tmp_path / "chat.jsonl").write_text(f"{json.dumps(earlier)}\n{json.dumps(line)}")
    console.run("import", tmp_path / "chat.jsonl")
    assert kept(chat(ana)) == ["Long before."]


def test_a_full_queue_never_drops_a_pause(host, ana, tom):
    host.config["queueSize"] = 1
    away(host)
    assert "queued" in host.command("off", run(ana))
    host.turn("Hello there.", run(tom))
    assert "Try again later" in host.command("off", run(tom))
    host.call("attempted")
    host.register()
    assert "Memory is off" in host.command("status", run(ana))


def test_a_console_that_never_answers_does_not_hold_up_the_reply(host, kept, ana):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        host.register(url=f"http://127.0.0.1:{silent.getsockname()[1]}", timeoutMs=100)
        assert host.turn("I row on Tuesdays.", run(ana)) == ""
        host.register()
    assert kept(chat(ana)) == ["I row on Tuesdays.", "Noted."]


def test_a_capture_that_is_refused_does_not_block_the_rest(host, kept, ana):
    host.turn("word " * 500_000, run(ana), "That is long.")
    host.turn("A short one.", run(ana))
    assert kept(chat(ana)) == ["A short one.", "Noted."]
    assert "413" in str(host.call("warnings"))


def test_a_pause_made_while_the_console_is_down_holds_for_what_follows(host, kept, ana):
    away(host)
    host.turn("Before the pause.", run(ana))
    assert "queued" in host.command("off", run(ana))
    host.turn("During the pause.", run(ana))
    host.call("attempted")  # Or the next call could wait for a delivery that is still aimed at the old address.
    host.register()
    assert "Memory is off" in host.command("status", run(ana))
    assert "Memory is on" in host.command("on", run(ana))
    assert kept(chat(ana)) == ["Before the pause.", "Noted."]


def test_only_an_authorised_sender_pauses_a_group(host, ana):
    context = run(ana, f"agent:main:telegram:group:{ana}")
    assert "not allowed" in host.command("off", context)
    assert "Memory is off" in host.command("off", context, isAuthorizedSender=True)


def test_the_command_writes_a_plugin_and_prints_settings_that_work(console, tmp_path, ana):
    settings = json.loads(console.run("plugin", tmp_path / "plugin").stdout)["plugins"]
    assert settings["load"]["paths"] == [str(tmp_path / "plugin")]
    subprocess.run([NODE, tmp_path / "plugin" / "index.js"], check=True)
    console.api.tell("My cat is called Pilchard.", chat(ana))
    with Host(tmp_path, **settings["entries"]["memory-console"]["config"]) as host:
        assert "Pilchard" in host.turn(QUESTION, run(ana))

    (tmp_path / "package.json").write_text("{}")
    assert "not this plugin's" in console.run("plugin", tmp_path, check=False).stderr
    assert (tmp_path / "package.json").read_text() == "{}"
