from importlib import import_module

from django.apps import apps

from policies import drafts
from policies.agents import agent_named, default_policy, publish
from policies.edits import Edit
from policies.models import DEFAULTS, PolicyVersion
from tests.rollout.conftest import words

migration = import_module("policies.migrations.0003_more_memories")


def test_a_policy_that_had_the_old_default_gets_the_new_one_as_a_version(desk, published):
    for name, most in (("main", 5), (DEFAULTS, 5), ("shop", 3)):
        publish(name, {"max_memories": most, "denied_chat_ids": [name]}, author="tests")
    for version in PolicyVersion.objects.all():
        version.values = {name: value for name, value in version.values.items() if name not in migration.ADDED}
        version.save()
    drafts.stage(agent_named("main"), "olga", Edit({"mode": "always"}))

    migration.raise_default(apps, None)

    assert [published()["max_memories"], default_policy().max_memories, published("shop")["max_memories"]] == [
        12,
        12,
        3,
    ]
    assert (published()["denied_chat_ids"], default_policy().denied_chat_ids) == (["main"], (DEFAULTS,))
    assert "start at their defaults. Memories per turn 5 → 12 Version 2" in words(desk.get("/agents/main/versions/"))
    assert "Profile Did not exist yet" in words(desk.get("/agents/main/versions/2/"))
    assert desk.get("/agents/main/draft/").context["conflict"] is None
    desk.publish()
    assert (published()["mode"], published()["max_memories"]) == ("always", 12)
