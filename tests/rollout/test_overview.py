import re
from datetime import timedelta
from html import unescape

import pytest
from django.utils import timezone

from policies.models import Agent
from recall.erasure import retention
from recall.models import Tally, Turn
from recall.store import capture, statistics
from tests.console import chat, group
from tests.rollout.conftest import words


@pytest.fixture
def turns(api, monkeypatch):
    monkeypatch.setattr(statistics, "BATCH", 3)
    api.policy(shadow_chat_ids=["tom"])
    capture.shared_note(Agent.objects.get(), type="config", content="Room 4", trusted=True, triggers="printer")
    for days, where in enumerate([chat(), group(), chat("tom"), chat(), chat(origin="cron"), chat(), chat()]):
        moment = timezone.now() - timedelta(days=6 - days, minutes=2)
        Turn.objects.filter(pk=api.turn("the printer", where)["id"]).update(
            at=moment, recorded_at=moment, ms=days + 0.5
        )


def figures(desk):
    context = desk.get("/overview/").context
    legends = [row[1:3] for chart in context["charts"] for row in chart["legend"]]
    return [row[:2] for row in context["figures"]], legends, [row[1] for row in context["memories"]]


def test_figures_are_the_same_before_and_after_tallying(desk, turns):
    before = figures(desk)
    assert before[0] == [
        *[("Turns", 7), ("Recalled", 0), ("With pointers", 0), ("With profile", 0)],
        *[("In shadow", 1), ("Skipped", 2), ("Unavailable", 0)],
    ]
    assert {("Trigger hit", "4"), ("Trigger hit, in shadow", "1"), ("Half under", "4 ms"), ("95% under", "8 ms")} <= {
        *before[1]
    }
    assert before[2] == [4]
    assert [statistics.tally_some() for _ in range(3)] == [True, True, False]
    assert Tally.objects.exists() and figures(desk) == before


def test_expired_turns_leave_the_figures(desk, api, turns):
    while statistics.tally_some():
        pass
    api.policy(audit_days=4)
    retention.expire(Agent.objects.get())
    assert figures(desk)[0][0] == ("Turns", Turn.objects.count()) == ("Turns", 4)


@pytest.mark.parametrize("zone", ["UTC", "Asia/Kolkata"])
def test_every_count_links_to_just_its_turns(desk, turns, zone):
    statistics.tally_some()
    desk.client.cookies["zone"] = zone
    page = desk.get("/overview/")
    bars = re.findall(r'href="([^"]*(?:outcome|reason)=\w+)" tabindex="-1"><title>[^<]*: (\d+)<', page.text)
    totals = [(row[-1], row[1]) for row in page.context["figures"] + page.context["memories"]]
    assert len(bars) == 9
    for href, count in bars + totals:
        listed = desk.client.get(unescape(href)).text
        assert len(set(re.findall(r'data-href="/turns/(\d+)/', listed))) == int(count), href


def test_versions_are_marked_and_a_chat_has_its_own_chart(desk, turns):
    assert 'class="version" href="/agents/main/versions/2/"' in desk.get("/overview/").text
    assert "Trigger hit 4 Skipped 1" in words(desk.get(f"/chats/{Turn.objects.earliest('pk').chat_id}/"))


def test_playground_turns_are_not_counted(desk, turns):
    Turn.objects.update(realm="user-1")
    assert "Playground chats are pretend" in words(desk.get("/overview/"))


def test_only_what_reached_a_model_counts_as_recalled(desk, api):
    api.policy(shadow_chat_ids=["tom"])
    for where in (chat("ana"), chat("tom")):
        api.call("/memories", {"chat": where, "type": "preference", "title": "", "content": "Be brief", "pinned": True})
        api.tell("We rejected Coolify because its backups kept failing", where)
        assert api.turn("Why did we reject Coolify?", where, history_length=0)["outcome"] == "deep_hit"
    counts, legends, memories = figures(desk)
    assert {("Recalled", 1), ("With profile", 1), ("In shadow", 1)} <= {*counts}
    assert {("Recalled", "1"), ("Recalled, in shadow", "1")} <= {*legends}
    assert memories == [1]
    for _, count, _, href in desk.get("/overview/").context["figures"]:
        assert len(desk.client.get(href).context["page"].rows) == count, href
