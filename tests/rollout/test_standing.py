import re
from html import unescape

import pytest
from django.db import transaction
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st

from policies import people
from policies.models import Agent, Chat
from policies.policy import Policy
from recall.rollout import roster
from recall.rollout.advice import remedy
from recall.rollout.standing import Level, Standing
from recall.search import caches
from tests.console import chat, group
from tests.rollout.conftest import words
from tests.rollout.test_preview import CHATS, POLICIES, RESOLVED

LANES = st.fixed_dictionaries(
    {"mode": st.sampled_from(["off", "escalate", "always"]), "pointers": st.booleans(), "profile": st.booleans()}
)
ANY_POLICY = st.builds(dict.__or__, POLICIES, LANES)
PAUSES = st.sampled_from(["", "", "off", "never", "operator"])
NO_LANES = {"mode": "off", "pointers": False, "profile": False}


def pause(api, desk, where, how):
    api.turn(f"/active-memory {how}" if how in ("off", "never") else "hello", where)
    if how == "operator":
        desk.post("/chats/change/", action="pause", chat=Chat.objects.latest("pk").pk, then="now")


def follow_the_advice(api, desk, where):
    """Do what the page says, in its order, and nothing else."""
    page = desk.get("/explain/", q=where["session_key"])
    advice = page.text.partition('class="stack remedy"')[2].partition("</section>")[0]
    if form := dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', advice)):
        desk.publish(stamp=desk.post("/explain/", **{k: unescape(v) for k, v in form.items()}).context["stamp"])
    if "/active-memory on" in advice.rpartition("</form>")[2]:
        api.turn("/active-memory on", where)
    if link := re.search(r'href="/chats/(\d+)/">Resume', advice):
        desk.post("/chats/change/", action="resume", chat=link[1], then="now")


def test_following_explains_advice_gives_a_real_recall(api, desk):
    @settings(max_examples=40, phases=[Phase.explicit, Phase.generate])
    @given(ANY_POLICY, st.sampled_from(CHATS), PAUSES)
    @example({"enabled": False}, chat(), "off")
    @example({"allowed_chat_types": ["group"], "remember_across": "off"}, chat(), "")
    def holds(values, where, paused):
        with transaction.atomic():
            caches.reset()
            pause(api, desk, where, paused)
            api.policy(**values)
            follow_the_advice(api, desk, where)
            api.turn("We rejected Coolify because its backups kept failing", where)
            # A person's next session must have it too. The other chats have just the one.
            key = where["session_key"].removesuffix(":thread:s1")
            asking = where | {"session_key": f"{key}:thread:s2"} if Chat.objects.get().person else where
            turn = api.turn("Why did we reject Coolify?", asking, history_length=0)
            assert "backups" in turn["context"], (values, where, paused, turn)
            assert desk.get("/explain/", q=where["session_key"]).context["findings"][0]["standing"].level == Level.FULL
            transaction.set_rollback(True)

    holds()


@given(ANY_POLICY, RESOLVED, st.sampled_from(["", "telegram:ana"]))
def test_no_part_of_the_advice_is_needless(values, resolved, person):
    policy, resolved = Policy(**values), resolved._replace(person=person if resolved.private else "")

    def result(changes):
        standing = Standing.of(policy.changed(**changes), resolved, agent="main")
        return standing.level, standing.alone

    changes = remedy(policy, resolved, agent="main").changes(policy)
    assert result(changes)[0] == Level.FULL
    for field in changes:
        if getattr(policy.changed(**changes), field) != getattr(policy, field):
            assert result({name: value for name, value in changes.items() if name != field}) != result(changes)


def test_the_filters_agree_with_each_chats_own_answer(api, desk):
    for where in CHATS:
        api.turn("hello", where)
    api.turn("/active-memory never", chat("tom"))
    api.turn("/active-memory off", chat("eve", "s2"))
    api.turn("/active-memory off", group("all"))
    api.turn("hello", group("ops", "tom"))

    @settings(max_examples=25)
    @given(ANY_POLICY)
    def holds(values):
        api.policy(**values)
        rows = roster.standings(list(roster.seen().select_related("agent")))
        for level, condition in roster.levels(Agent.objects.all()).items():
            assert set(roster.seen().filter(condition)) == {row for row, each in rows if each.level == level}
        capturing = roster.seen().filter(roster.capturing(Agent.objects.all()))
        assert set(capturing) == {row for row, each in rows if each.capturing}

    holds()


@pytest.mark.parametrize(
    ("values", "where", "paused", "status", "why"),
    [
        ({"allowed_chat_types": ["group"], "remember_across": "off"}, chat(), "", "limited", "Trigger notes only"),
        ({"capture": False}, chat(), "", "limited", "New messages are not stored"),
        (NO_LANES | {"profile": True}, chat(), "", "limited", "The profile and trigger notes only"),
        (NO_LANES | {"allowed_chat_types": ["group"]}, group(), "", "off", "Nothing is injected"),
        ({}, chat(), "off", "off", "Paused with /active-memory off"),
        ({}, chat(), "never", "off", "has sent /active-memory never"),
        ({"allowed_chat_types": ["group"]}, group(), "never", "limited", "Off for members"),
        ({"rollout_percent": 0}, chat(), "", "off", "has not reached"),
        ({"shadow": True}, chat(), "", "off", "recorded, but not injected"),
    ],
)
def test_every_page_gives_the_same_answer(api, desk, values, where, paused, status, why):
    api.policy(**values)
    pause(api, desk, where, paused)
    pk = Chat.objects.get().pk
    pages = (
        desk.get("/chats/", status=status),
        desk.get(f"/chats/{pk}/"),
        desk.get("/chats/change/", action="deny", chat=pk),
        desk.get("/explain/", q=where["session_key"]),
        desk.get("/explain/", q=where["chat_id"]),
    )
    for page in pages:
        assert why in words(page)
        assert not re.search(r'good">Recalling|Recalling </span><span class="badge dot good', page.text)
    assert desk.get("/chats/", status="live").context["total"] == 0
    assert "0 of 1 chats recalling" in words(desk.get("/agents/"))


def test_one_paused_session_limits_its_chat_and_leaves_the_others(api, desk):
    api.turn("hello", chat(session="s1"))
    api.turn("/active-memory off", chat(session="s2"))
    assert "Limited Paused in some sessions" in words(desk.get("/chats/"))
    asked = [chat(session="s1")["session_key"], chat(session="s2")["session_key"], "ana"]
    levels = [desk.get("/explain/", q=each).context["findings"][0]["standing"].level for each in asked]
    assert levels == [Level.FULL, Level.NONE, Level.PART]


def test_never_holds_for_linked_identities_and_for_one_agent_only(api, desk):
    slack = chat("U1", provider="slack", session_key="agent:main:slack:direct:u1")
    for where in (slack, chat(agent="shop")):
        api.turn("hello", where)
    people.link(Agent.objects.get(name="main"), "telegram:ana", "slack:U1")
    api.turn("/active-memory never")
    paused = desk.get("/chats/", status="paused").context["standings"]
    assert sorted((row.agent.name, row.chat_id) for row, _ in paused) == [("main", "ana"), ("main", "u1")]
    assert "active-memory never" in words(desk.get("/explain/", q=chat(session="unseen")["session_key"]))


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("slack:U7", ["c1", "d1"]),
        ("U7", ["c1", "d1"]),
        ("jose garcia", ["c1", "d1"]),
        ("Équipe Ops", ["c1"]),
        ("equipe", ["c1"]),
        ("Nobody we know", []),
    ],
)
def test_explain_finds_chats_by_a_person_or_a_name(api, desk, typed, found):
    jose = chat("U7", provider="slack", sender_name="José García")
    api.turn("hello", jose | {"session_key": "agent:main:main", "chat_id": "D1"})
    api.turn("hello", jose | {"session_key": "agent:main:slack:channel:c1", "chat_id": "C1", "chat_name": "Équipe Ops"})
    api.policy(allowed_chat_ids=["other"])
    page = desk.get("/explain/", q=typed)
    assert [each["row"].chat_id for each in page.context["findings"]] == found
    assert all(f"Add slack:{chat_id}" in words(page) for chat_id in found)
    assert "Not seen yet" not in words(desk.get("/explain/", q=typed, type="group"))
