from datetime import timedelta

from django.db import transaction
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from policies import people
from policies.agents import standing_of
from policies.chats import Address, ResolvedChat
from policies.gate import decide
from policies.models import Agent, Chat, PolicyVersion
from policies.policy import Policy
from recall.rollout.preview import MOVES
from recall.store.caller import identify
from tests.console import chat, group

TYPES = ["direct", "group", "channel", "explicit"]
CHATS = [
    chat("ana"),
    chat("ana", provider="slack", session_key="agent:main:slack:direct:ana"),
    chat("ana", session_key="agent:main:explicit:portal", chat_id="portal"),
    chat("tom"),
    chat("eve"),
    {"agent": "main", "session_key": "agent:main:main"},
    group("ops"),
    group("ops:topic:7"),
    group("all"),
    chat(provider="slack", session_key="agent:main:slack:channel:ops", chat_id="ops"),
]
ENTRIES = st.lists(
    st.sampled_from(["ana", "slack:ana", "TOM", "portal", "ops", "telegram:ops", "ops:topic:7"]), max_size=3
)
POLICIES = st.fixed_dictionaries(
    {
        "enabled": st.sampled_from([True] * 7 + [False]),
        "advanced": st.sampled_from([True, True, False]),
        "capture": st.sampled_from([True, True, False]),
        "shadow": st.sampled_from([False] * 7 + [True]),
        "remember_across": st.sampled_from(["off", "same_person", "all_private"]),
        "allowed_chat_types": st.lists(st.sampled_from(TYPES), unique=True),
        "allowed_chat_ids": st.just([]) | ENTRIES,
        "denied_chat_ids": ENTRIES,
        "shadow_chat_ids": st.just([]) | ENTRIES,
        "rollout_percent": st.just(100) | st.integers(0, 100),
    }
)
RESOLVED = st.builds(
    ResolvedChat,
    st.sampled_from(["telegram", "slack"]),
    st.sampled_from(TYPES),
    st.sampled_from(["", "ana", "ops", "ops:topic:7"]) | st.from_regex(r"-?[0-9]{1,9}", fullmatch=True),
    interactive=st.just(True),
    own_id=st.just(""),
)


def preview(api, **changes):
    return api.call("/agents/main/policy/preview", changes)


def test_the_preview_equals_what_publishing_then_does(api):
    api.policy(allowed_chat_types=TYPES)
    memories = [api.tell("The kettle is broken", where) for where in CHATS]
    rows = [identify(Address(**where)).session.chat_id for where in CHATS]
    people.link(Agent.objects.get(), "telegram:ana", "slack:ana")
    Chat.objects.filter(person="telegram:eve").update(paused=True)
    owner = dict(zip(memories, rows, strict=True))

    def observe():
        callers = {row: identify(Address(**where)) for row, where in zip(rows, CHATS, strict=True)}
        seen = {
            (owner[pk], row)
            for row, caller in callers.items()
            for pk in caller.scope.observations().filter(pk__in=owner).values_list("pk", flat=True)
        }
        stored = dict(Chat.objects.filter(paused=False).values_list("pk", "standing"))
        assert stored == {row: standing_of(callers[row].verdict) for row in stored}
        reached = {row for row, where in zip(rows, CHATS, strict=True) if api.get(memories[rows.index(row)], where)}
        capturing = {row for row, caller in callers.items() if caller.verdict.admitted and caller.policy.capture}
        return reached, capturing, seen

    @settings(max_examples=40)
    @given(POLICIES, POLICIES)
    def holds(first, second):
        with transaction.atomic():
            api.policy(**first)
            before, foreseen = observe(), preview(api, **second)
            api.policy(**second)
            after = observe()
            transaction.set_rollback(True)
        for part, (more, less) in enumerate([("gained", "lost"), ("start_capturing", "stop_capturing")]):
            assert {each["id"] for each in foreseen[more]} == after[part] - before[part]
            assert {each["id"] for each in foreseen[less]} == before[part] - after[part]
        for name, old, new in (("visible", before[2], after[2]), ("hidden", after[2], before[2])):
            told = {(a, b) for each in foreseen[name] for a in each["sources"] for b in each["readers"] if a != b}
            assert {(a, b) for a, b in new - old if a != b} <= told <= new

    holds()


@given(POLICIES, RESOLVED, st.integers(0, 100))
def test_raising_the_percentage_never_drops_a_chat(values, resolved, other):
    low, high = (Policy(**values | {"rollout_percent": each}) for each in sorted([values["rollout_percent"], other]))
    assert decide(low, resolved, agent="main").recalling <= decide(high, resolved, agent="main").recalling


def test_the_first_allowed_id_loses_every_other_chat_and_the_preview_changes_nothing(api):
    for where in (chat("ana"), group("ops"), group("all")):
        api.turn("hello", where)
    answer = preview(api, allowed_chat_types=["direct", "group"], allowed_chat_ids=["OPS"])
    assert [(each["provider"], each["type"], each["chat_id"]) for each in answer["gained"]] == [
        ("telegram", "group", "ops")
    ]
    assert [(each["chat_id"], each["after"]) for each in answer["lost"]] == [("ana", "chat_id_not_allowed")]
    assert answer["changes"]["allowed_chat_ids"] == {"added": ["OPS"], "removed": []}
    assert PolicyVersion.objects.count() == 1


def test_shadow_loses_a_chat_that_goes_on_capturing(api):
    api.turn("hello")
    answer = preview(api, shadow=True)
    assert [len(answer[name]) for name in ("lost", "enter_shadow", "stop_capturing")] == [1, 1, 0]


def test_a_chat_that_switched_memory_off_is_neither_gained_nor_lost(api):
    api.turn("/active-memory off")
    assert preview(api, enabled=False)["lost"] == []


def test_a_retention_setting_says_what_it_would_erase(api):
    api.tell("An old message", at=(timezone.now() - timedelta(days=40)).isoformat())
    api.tell("A new message")
    assert preview(api, retention_days=30)["expiring"] == {"messages": 1, "turns": 0}


def test_previewing_a_new_agent_does_not_create_it_and_bad_fields_are_named(api):
    assert preview(api, shadow=True)["gained"] == []
    refused = api.send("POST", "/api/v1/agents/main/policy/preview", {"rollout_percent": 101})
    assert (refused.status_code, refused.json()["detail"].split(":")[0]) == (422, "rollout_percent")
    assert not Agent.objects.exists()


def test_the_profile_and_search_are_previewed(api):
    api.policy(allowed_chat_types=["group"])
    for where in (chat(), group()):
        api.turn("hello", where)

    def moves(**changes):
        answer = preview(api, **changes)
        return {name: [each["chat_id"] for each in answer[name]] for name in MOVES if answer[name]}

    assert moves(profile=False) == {"lose_profile": ["ops", "ana"]}
    assert moves(mode="off", pointers=False) == {"narrowed": ["ops", "ana"]}
    nothing = {"mode": "off", "pointers": False, "profile": False}
    assert moves(**nothing) == {"lost": ["ops"], "narrowed": ["ana"], "lose_profile": ["ana"]}
    assert preview(api, **nothing)["lost"][0]["after"] == "nothing_injected"
