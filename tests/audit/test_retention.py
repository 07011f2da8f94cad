from datetime import timedelta

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from policies.agents import agent_named
from recall.erasure import retention
from recall.models import Erasure, ErasureMark, Observation, Turn
from tests.audit.traces import in_tables
from tests.console import chat


def ago(days):
    return (timezone.now() - timedelta(days=days)).isoformat()


def test_old_messages_expire_with_their_copies_and_nothing_else_does(api, ask):
    old = ask("My locker at the quokkagym is by the sauna", chat(), turn_id="t1", at=ago(40))
    api.reply("A late reply that has not expired", "t1")
    note = api.save("An old note stays")
    Observation.objects.filter(pk=note).update(at=ago(400))
    api.tell("Another agent keeps this", chat(agent="shop"), at=ago(40))
    new = ask("What did I say about my locker by the sauna?", chat(session="s2"), turn_id="t2")
    api.reply("I will look.", "t2", chat(session="s2"))
    assert "quokkagym" in api.record({"id": new.pk})["context"]
    agent = agent_named("main")
    assert retention.count(agent, agent.policy.changed(retention_days=30)) == retention.Expiring(1, 0)
    before = set(Observation.objects.values_list("pk", flat=True))

    api.policy(retention_days=30)
    retention.expire(agent_named("main"))

    assert in_tables("quokkagym") == set()
    assert before - set(Observation.objects.values_list("pk", flat=True)) == {old.message_id}
    assert list(Turn.objects.values_list("erased", flat=True)) == [True, True]
    assert not ErasureMark.objects.exists()
    assert (Erasure.objects.get().state, Erasure.objects.get().counts) == ("purging", {"memories": 1})


def test_old_records_expire_and_their_messages_stay(api, ask):
    ask("long ago", at=ago(10))
    future = ask("dated in the future", at=ago(-500))
    Turn.objects.filter(pk=future.pk).update(recorded_at=ago(10))
    recent = ask("just now")
    api.policy(audit_days=7)
    agent = agent_named("main")
    assert retention.count(agent, agent.policy) == retention.Expiring(0, 2)
    retention.expire(agent)
    assert list(Turn.objects.all()) == [recent]
    assert Observation.objects.count() == 3


def test_an_unexpired_earlier_text_outlives_the_message_that_followed_it(api):
    api.save("first", type="prompt", topic_key="k")
    Observation.objects.filter(pk=api.save("second", type="prompt", topic_key="k")).update(at=ago(40))
    api.policy(retention_days=30)
    retention.expire(agent_named("main"))
    assert Observation.objects.get().content == "first"


def test_nothing_expires_by_default_or_once_the_setting_is_taken_back(api):
    api.tell("very old", at=ago(9000))
    assert retention.expire(agent_named("main")) == 0
    api.policy(retention_days=1)
    stale = agent_named("main")
    api.policy(retention_days=None)
    retention.expire(stale)
    assert Observation.objects.count() == 1


def test_a_new_policy_is_enforced_at_once_and_idle_agents_take_turns(api, monkeypatch):
    monkeypatch.setattr(retention, "_next_look", {})
    monkeypatch.setattr(retention, "IDLE_SECONDS", -1)  # The time for idle agents is always used up.
    for number in range(5):
        api.policy(f"agent{number}", retention_days=30)
    api.tell("very old", at=ago(9000))
    retention.enforce()
    with CaptureQueriesContext(connection) as queries:
        retention.enforce()
    assert len(queries) == 1
    api.policy(retention_days=30)
    retention.enforce()
    assert not Observation.objects.exists()
