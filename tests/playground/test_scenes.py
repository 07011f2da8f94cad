from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from memoryconsole.access.roles import Role
from memoryconsole.playground import demo
from memoryconsole.playground.conversation import scene_runs
from memoryconsole.playground.visitor import Visitor
from policies.agents import publish
from recall.search import embedding
from recall.store import capture

BY_MEANING = ("instruction", "allergy", "change", "follow-up", "language", "forget")  # They need the embedding model.


@pytest.fixture
def visitor(db):
    visitor = Visitor(User.objects.create_user("presenter"), Role.GUEST)
    demo.prepare(demo.install(), visitor.user)
    return visitor


def check(visitor, slug, learn=lambda: None):
    """Play a scene. The responder must quote what the script expects, and not only have it in its context."""
    for run in scene_runs(visitor, slug):
        learn()
        exchange, record = run.exchange, run.recall()
        quoted = " ".join(line.text for answer in exchange.answers for line in answer.response.quotes)
        assert not exchange.off_script, (slug, record.turn.outcome, record.context)
        assert exchange.scripted.given in quoted, (slug, quoted)
    return record.turn


def test_every_scene_comes_out_right_and_again_in_reverse_order(visitor, embed):
    reasons = {slug: check(visitor, slug, embed).reason for slug in [*demo.SCENES, *reversed(demo.SCENES)]}
    skipped = {"denied": "chat_denied", "heartbeat": "not_interactive", "pause": "paused"}
    assert {slug: reason for slug, reason in reasons.items() if reason} == skipped


@pytest.mark.parametrize("meaning", ["no model", "nothing embedded yet"])
def test_the_other_scenes_do_not_wait_for_the_embedding_model(visitor, meaning, request):
    embedding.unload() if meaning == "no model" else request.getfixturevalue("embed")
    for slug in sorted(demo.SCENES.keys() - BY_MEANING):
        check(visitor, slug)


def test_the_history_still_ends_yesterday_when_the_presenter_comes_back_days_later(visitor):
    today = timezone.now().date()
    agent = demo.install()
    count = agent.observations.count()
    for memory in agent.observations.all():
        capture.revise(memory, at=memory.at - timedelta(days=9))
    check(visitor, "yesterday")
    history = agent.observations.filter(key__startswith="demo:")
    assert history.count() == count
    assert history.latest("at").at.date() + timedelta(days=1) in (today, timezone.now().date())


def test_a_scene_obeys_the_policy_and_says_that_it_went_off_script(visitor):
    publish("demo", {"denied_chat_ids": ["ana"]}, author="test")
    [run] = scene_runs(visitor, "rejected")
    assert run.recall().turn.reason == "chat_denied"
    assert run.exchange.off_script


def test_a_real_agent_called_demo_is_left_alone_and_closed_to_guests(api, signed_in):
    api.policy("demo", mode="always")
    assert demo.install() is None
    assert api.policy("demo")["allowed_chat_types"] == ["direct"]
    assert "no agent to talk to" in signed_in(Role.GUEST).get("/playground/").text


def test_an_operator_can_load_the_demo_from_the_page(signed_in):
    assert signed_in(Role.SUPPORT).post("/playground/load-demo/").status_code == 403
    assert "Watch an agent remember" in signed_in(Role.OPERATOR).post("/playground/load-demo/", follow=True).text
