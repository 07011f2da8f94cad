from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.utils import timezone

from memoryconsole.access.roles import Role
from memoryconsole.playground import demo
from memoryconsole.playground.conversation import scene_runs
from memoryconsole.playground.seat import Seat
from policies.agents import publish
from recall.search import embedding
from recall.store import capture

# For each line of a scene: its outcome or reason, and words that the reply must hold.
EXPECTED = {
    "rejected": [("deep_hit", "patch the server ourselves")],
    "preference": [("deep_hit", "aisle seat")],
    "yesterday": [("deep_hit", "vector tiles")],
    "trigger": [("trigger_hit", "database snapshot")],
    "none": [("none", "")],
    "no-intent": [("no_intent", "")],
    "denied": [("chat_denied", "")],
    "heartbeat": [("not_interactive", "")],
    "pause": [("command", ""), ("paused", "")],
    "secret": [("deep_hit", "78,000"), ("none", "")],
}


@pytest.fixture
def seat(db):
    seat = Seat(User.objects.create_user("presenter"), Role.GUEST)
    demo.prepare(demo.install(), seat.user)
    return seat


def check(seat, slug):
    for run, (result, words) in zip(scene_runs(seat, slug), EXPECTED[slug], strict=True):
        turn = run.recall().turn
        responses = [answer.response for answer in run.exchange.answers]
        quoted = " ".join(quote.words for each in responses for quote in each.quotes + each.related)
        assert (slug, turn.reason or turn.outcome) == (slug, result)
        assert words in quoted if words else not quoted, slug
        assert not run.exchange.off_script


@pytest.mark.parametrize("meaning", ["no model", "nothing embedded yet", "all embedded"])
def test_every_scene_comes_out_right_and_again_in_reverse_order(seat, meaning, request):
    if meaning == "no model":
        embedding.unload()
    else:
        embed = request.getfixturevalue("embed")
    for slug in [*demo.SCENES, *reversed(demo.SCENES)]:
        if meaning == "all embedded":
            embed()
        check(seat, slug)


def test_the_history_still_ends_yesterday_when_the_presenter_comes_back_days_later(seat):
    today = timezone.now().date()
    agent = demo.install()
    count = agent.observations.count()
    for memory in agent.observations.all():
        capture.revise(memory, at=memory.at - timedelta(days=9))
    check(seat, "yesterday")
    history = agent.observations.filter(key__startswith="demo:")
    assert history.count() == count
    assert history.latest("at").at.date() + timedelta(days=1) in (today, timezone.now().date())


def test_a_scene_obeys_the_policy_and_says_that_it_went_off_script(seat):
    publish("demo", {"denied_chat_ids": ["ana"]}, author="test")
    [run] = scene_runs(seat, "rejected")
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
