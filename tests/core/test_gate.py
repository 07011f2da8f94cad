import pytest
from hypothesis import given
from hypothesis import strategies as st

from policies.chats import Address, resolve
from policies.gate import decide
from policies.models import Shutoff
from policies.policy import Policy
from recall.models import Observation, Turn
from tests.console import chat, group

EVERY_PATH = ["trigger", "advanced", "remember"]
GROUPS = {"allowed_chat_types": ["direct", "group"]}


def at(rest, provider="telegram", chat_id="42", **fields):
    return {"agent": "main", "session_key": f"agent:main:{rest}", "provider": provider, "chat_id": chat_id} | fields


@pytest.mark.parametrize(
    ("where", "kind", "chat_id"),
    [
        (at("main"), "direct", "42"),
        (at("main", " WebChat ", None), "direct", None),
        (at("main", chat_id=" "), None, None),
        (at("main:thread:555:9"), "direct", "42"),
        (at("kitchen"), None, "42"),
        (at("direct:Ana"), "direct", "ana"),
        (at("slack:work:dm:U7", "slack"), "direct", "u7"),
        (at("telegram:group:-1009:topic:3"), "group", "-1009:topic:3"),
        (at("slack:channel:C4:THREAD:17.2", "slack"), "channel", "c4"),
        (at("matrix:group:!room:example.org", "matrix"), "group", "!room:example.org"),
        (at("explicit:desk-1", "webchat", None), "explicit", None),
        (at("main", type="group"), "group", "42"),
        (at("telegram:group:7", type="direct"), "group", "7"),
        (at("telegram:direct:7", type="group"), "group", "7"),
    ],
)
def test_a_chat_resolves_from_its_key(api, where, kind, chat_id):
    turn = api.turn("hello", where)
    assert (turn["chat_type"], turn["chat_id"]) == (kind, chat_id)


@pytest.mark.parametrize(
    ("policy", "where", "expected"),
    [
        ({}, chat(), EVERY_PATH),
        ({}, at("explicit:desk-1", "webchat"), ["trigger", "remember"]),
        ({"remember_across": "off"}, at("explicit:desk-1", "webchat"), ["trigger"]),
        ({"advanced": False}, chat(), ["remember"]),
        (GROUPS, group(), ["advanced"]),
        ({}, at("dashboard:incognito-5f", "webchat"), "incognito"),
        ({"enabled": False}, chat(), "disabled"),
        ({}, chat(origin="heartbeat"), "not_interactive"),
        ({}, at("telegram:direct:7", chat_id=None), "not_interactive"),
        ({}, at("cron:nightly", "webchat"), "not_interactive"),
        ({}, at("main:active-memory:0a1b", "webchat"), "not_interactive"),
        (GROUPS, group("dreaming-narrative-club"), ["advanced"]),
        (GROUPS | {"allowed_chat_ids": ["G-Ops", "G-All"], "denied_chat_ids": ["g-all"]}, group("g-ops"), ["advanced"]),
        (GROUPS | {"allowed_chat_ids": ["G-All"], "denied_chat_ids": [" g-all "]}, group("g-all"), "chat_denied"),
        (GROUPS | {"allowed_chat_ids": ["G-Ops"]}, chat(), "chat_id_not_allowed"),
        (GROUPS | {"denied_chat_ids": [-1009]}, group("-1009:topic:3"), "chat_denied"),
        ({"denied_chat_ids": ["Telegram:ana"]}, chat(), "chat_denied"),
        ({"denied_chat_ids": ["slack:ana"]}, chat(), EVERY_PATH),
        ({"allowed_chat_ids": ["desk-1"]}, at("explicit:desk-1", "webchat", None), ["trigger", "remember"]),
        ({"allowed_chat_ids": ["desk-1"]}, at("main", "webchat", None), "chat_id_unknown"),
        ({"advanced": False, **GROUPS}, group(), "agent_not_targeted"),
        ({}, group(), "chat_type_not_allowed"),
        ({"rollout_percent": 0}, chat(), "rollout_holdout"),
    ],
)
def test_the_gate_gives_paths_or_a_reason(api, policy, where, expected):
    api.policy(**policy)
    turn = api.turn("poll the inbox", where)
    assert (turn["reason"] or turn["paths"]) == expected
    assert Observation.objects.exists() == (isinstance(expected, list) or expected == "rollout_holdout")
    assert Turn.objects.exists() == (expected != "incognito")


def test_the_global_switch_stops_every_agent(api):
    Shutoff.objects.create(author="olga")
    assert api.turn("hello")["reason"] == api.turn("hello", chat(agent="other"))["reason"] == "disabled"


def test_origin_belongs_to_the_message(api):
    assert api.turn("sync", chat(origin="inter_session"))["outcome"] == "skipped"
    assert api.turn("hello")["paths"] == EVERY_PATH


def test_a_command_pauses_one_session_and_is_not_stored(api):
    off = api.turn("/active-memory off")
    assert (off["outcome"], off["context"]) == ("command", "")
    assert api.turn("hello")["reason"] == "paused"
    assert "off" in api.turn("/active-memory status")["reply"]
    assert not Observation.objects.exists()
    assert api.turn("hello", chat(session="s2"))["reason"] is None
    api.turn("/Active-Memory ON")
    assert api.turn("hello")["reason"] is None


def test_a_pause_on_the_main_key_is_one_persons_own(api):
    api.turn("/active-memory off", chat("ines", session_key="agent:main:main"))
    assert api.turn("hello", chat("tom", session_key="agent:main:main"))["reason"] is None


def test_a_dry_run_command_changes_nothing(api):
    assert api.turn("/active-memory off", dry_run=True)["outcome"] == "command"
    assert api.turn("hello")["reason"] is None


def test_status_tells_why_a_chat_has_no_memory(api):
    assert "not allowed" in api.turn("/active-memory status", group())["reply"]


words = st.sampled_from(
    ["main", "direct", "dm", "group", "channel", "explicit", "thread", "topic", "cron", "A", "7", ""]
)
addresses = st.builds(
    Address,
    agent=st.just("main"),
    session_key=st.lists(words, min_size=1, max_size=6).map(lambda parts: "agent:main:" + ":".join(parts)),
    provider=st.sampled_from(["webchat", "telegram"]),
    chat_id=st.sampled_from([None, "a", "7"]),
    sender_id=st.sampled_from([None, "cli", "7"]),
    type=st.sampled_from([None, "direct", "group"]),
)
ids = st.lists(st.sampled_from(["a", "A", "7", "telegram:7"]), max_size=2)
policies = st.builds(
    Policy,
    advanced=st.booleans(),
    allowed_chat_types=st.lists(st.sampled_from(["direct", "group", "channel", "explicit"])),
    allowed_chat_ids=ids,
    denied_chat_ids=ids,
)


@given(addresses, policies)
def test_deny_wins_and_nothing_private_applies_to_a_group(address, policy):
    resolved = resolve(address)
    verdict = decide(policy, resolved, agent="main")
    assert bool(verdict.paths) != bool(verdict.reason)
    if resolved.chat_id in [entry.lower() for entry in policy.denied_chat_ids]:
        assert not verdict.admitted
    if resolved.type in ("group", "channel"):
        assert not resolved.person and set(verdict.paths) <= {"advanced"}
    if address.type == "group":
        assert not resolved.private
