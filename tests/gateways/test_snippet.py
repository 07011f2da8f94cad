"""The settings that the console exports, in a real OpenClaw."""

import json

import pytest

from memoryconsole import connections
from policies import snippet
from policies.openclaw import FIELDS
from policies.policy import Policy
from tests.gateways.openclaw import Gateway, merged, needs_openclaw, validated
from tests.model_server import ModelServer

pytestmark = needs_openclaw


@pytest.mark.parametrize("bound", ["minimum", "maximum"])
def test_openclaw_accepts_every_field_at_its_limits(tmp_path, bound):
    schema = Policy.model_json_schema()["properties"]
    limits = {name: schema[name][bound] for name in FIELDS if bound in schema[name]}
    texts = {"model": "local/m", "prompt_override": 'Say "NONE".', "prompt_append": "Sé breve."}
    policy = Policy(**limits, **texts, query_mode="full", prompt_style="preference-only", denied_chat_ids=["-1"])
    result = validated(tmp_path, json.loads(snippet.write("main", policy).text))
    assert limits and (result["valid"], result["warnings"]) == (True, [])


def test_openclaw_accepts_the_plugins_settings(tmp_path):
    folder = str(connections.PLUGIN_FILES[0].parent)
    settings = json.loads(connections.openclaw("http://127.0.0.1:8000", "mck_key", folder))
    assert settings["channels"]["whatsapp"]["pluginHooks"]["messageReceived"]
    assert validated(tmp_path, settings)["valid"]


def test_openclaws_own_memory_obeys_the_exported_policy(tmp_path):
    policy = Policy(
        mode="always",
        allowed_chat_types=["group"],
        denied_chat_ids=["-100666"],
        remember_across="off",
        prompt_append="Mind the gap.",
        timeout_ms=120_000,
    )
    built_in = {
        "plugins": {
            "allow": ["active-memory", "memory-core", "telegram"],
            "entries": {"memory-core": {"config": {"dreaming": {"enabled": False}}}},
        },
        "tools": {"allow": ["memory_search", "memory_get"]},
    }
    settings = merged(built_in, json.loads(snippet.write("main", policy).text))
    with ModelServer() as model, Gateway(tmp_path, settings, model.url) as gateway:
        recalled = {}
        for group in (None, -100666, -100555):
            model.script("NONE")
            gateway.telegram.say("Where is the offsite?", 21, group)
            recalled[group] = "Mind the gap." in json.dumps(model.requests)
    assert recalled == {None: False, -100666: False, -100555: True}
