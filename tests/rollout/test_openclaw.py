import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from hypothesis import given
from hypothesis import strategies as st

from policies import openclaw, snippet
from policies.gate import decide
from policies.list_files import Unreadable
from policies.policy import Policy
from tests.console import group
from tests.rollout.conftest import words
from tests.rollout.test_preview import ENTRIES, RESOLVED, TYPES

FILE = """// Kept by hand.
{
  gateway: {auth: {token: 'hunter2-gateway'}},
  channels: {telegram: {botToken: "4242:hunter2-bot"}},
  agents: {entries: {main: {}, shop: {memory: {search: {rememberAcrossConversations: false}}}}},
  plugins: {entries: {"active-memory": {enabled: true, config: {
    agents: ["main"], allowedChatTypes: ["direct", "group"], /* the teams */
    allowedChatIds: [" -1001234567890 ", 1122334455667788991, ""], mode: "always", timeoutMs: 900,
    promptAppend: "Sign in with sk-proj-hunter2hunter2hunter2hunter2hunter2", cacheTtlMs: 2000,
  }}}},
}"""


def with_config(config, **sections):
    return json.dumps({"plugins": {"entries": {"active-memory": {"enabled": True, "config": config}}}} | sections)


def test_an_upload_gives_drafts_lists_unused_keys_and_stores_no_secret(desk, published, capsys):
    page = desk.post("/agents/_openclaw/", file=SimpleUploadedFile("openclaw.json", FILE.encode("utf-16")))
    unused = ["gateway", "channels", "plugins.entries.active-memory.config.cacheTtlMs"]
    assert page.context["imported"].unused == unused
    assert published()["mode"] == "escalate"
    assert desk.get("/agents/shop/draft/").context["policy"].remember_across == "off"
    desk.publish()
    policy = published()
    assert policy["allowed_chat_ids"] == ["-1001234567890", "1122334455667788991"]
    assert (policy["mode"], policy["timeout_ms"], policy["remember_across"]) == ("always", 900, "same_person")
    call_command("dumpdata", "policies", "memoryconsole", "sessions")
    assert "hunter2" not in capsys.readouterr().out + page.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{gateway: {}}", {"enabled": False}),
        (with_config({"agents": ["Main"]}), {"advanced": False, "enabled": True}),
        (with_config({"allowedChatTypes": []}), {"allowed_chat_types": ("direct",)}),
        (with_config({}, session={"dmScope": "per-peer"}), {"remember_across": "off"}),
        (with_config({}, bindings=[{"session": {"dmScope": "main"}}]), {"remember_across": "off"}),
        (with_config({}, bindings=[{"agentId": "main"}]), {"remember_across": "same_person"}),
        ("plugins: {allow: ['other'], entries: {'active-memory': {enabled: true}}} // mine", {"enabled": False}),
    ],
)
def test_a_file_means_what_it_means_to_openclaw(text, expected):
    assert openclaw.read(text).policies["main"].items() >= expected.items()


def test_private_chats_are_shared_only_if_one_owner_is_confirmed():
    assert openclaw.read(with_config({}), one_owner=True).policies["main"]["remember_across"] == "all_private"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{\ntoken: 'hunter2'\nplugins: {}}", "near line 3"),
        ("[]", "must be an object"),
        ("{agents: ['main'], mode: 'off'}", "agents must be an object"),
        ("{plugins: {$include: './plugins.json5'}}", "another file"),
        (with_config({"deniedChatIDs": ["777"]}), "spelt “deniedChatIds”"),
        (with_config({"deniedChatIds": "777"}), "must be a list"),
        (with_config({"deniedChatIds": [-1.00123e12]}), "rounded number"),
        (with_config({"deniedChatIds": ["${OPS}"]}), "environment variable"),
        (with_config({"timeoutMs": 5}), "timeoutMs: Input should be greater"),
        ("[" * 100_000, "not valid JSON5"),
    ],
    ids=lambda text: text[-25:],
)
def test_a_file_that_could_be_misread_is_refused(text, cause):
    with pytest.raises(Unreadable, match=cause) as refusal:
        openclaw.read(text)
    assert "hunter2" not in str(refusal.value)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["main", ""]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["entries", "list", "id", "main", "session", "active-memory", "config"]), inner
        )
    ),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from(["plugins", "agents", "bindings", "session", "memory"]), JSON))
def test_any_shape_is_read_or_refused(settings):
    try:
        imported = openclaw.read(json.dumps(settings))
    except Unreadable:
        return
    assert all(Policy(**values) for values in imported.policies.values())


@given(
    st.fixed_dictionaries(
        {"agents": st.sampled_from([[], ["main"]])},
        optional={
            "enabled": st.booleans(),
            "allowedChatTypes": st.lists(st.sampled_from(TYPES)),
            "allowedChatIds": ENTRIES,
            "deniedChatIds": ENTRIES,
        },
    ),
    st.sampled_from(["main", "per-peer"]),
    RESOLVED,
)
def test_a_policy_imported_and_exported_again_targets_the_same_chats(config, scope, resolved):
    first = Policy(**openclaw.read(with_config(config, session={"dmScope": scope})).policies["main"])
    second = Policy(**openclaw.read(snippet.write("main", first).text).policies["main"])
    assert decide(first, resolved, agent="main") == decide(second, resolved, agent="main")


def test_an_export_spells_out_the_ids_that_openclaw_would_miss(desk, api):
    api.turn("hello", group("-100666:topic:7"))
    api.policy(denied_chat_ids=["-100666"], shadow=True)
    exported = desk.get("/agents/main/openclaw/", download="").json()
    assert exported["plugins"]["entries"]["active-memory"]["config"]["deniedChatIds"] == ["-100666", "-100666:topic:7"]
    assert "OpenClaw has no shadow mode" in words(desk.get("/agents/main/openclaw/"))


def test_the_fields_that_openclaw_lacks_are_kept_by_an_import_and_named_by_an_export(desk, api, published):
    own = {"profile": False, "outcome_notes": False, "max_context_chars": 1200}
    assert "OpenClaw has no profile" in words(desk.get("/agents/main/openclaw/"))
    api.policy(**own)
    page = words(desk.get("/agents/main/openclaw/"))
    assert "no profile" not in page and "for outcome notes" in page and "length of the whole context" in page
    desk.post("/agents/_openclaw/", text=with_config({"agents": ["main"], "mode": "always"}))
    desk.publish()
    assert published().items() >= own.items()
    assert "Profile On → Off Outcome notes On → Off Context length (characters) 2,400 → 1,200" in words(
        desk.get("/agents/main/versions/")
    )
