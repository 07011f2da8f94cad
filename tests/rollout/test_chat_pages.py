import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from policies.models import Chat, Pause
from tests.console import chat, group
from tests.rollout.conftest import words

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def seen(api):
    for where in (chat("ana", sender_name="Ana"), chat("tom"), group("ops"), group("ops:topic:7")):
        api.turn("hello", where)
    return dict(Chat.objects.values_list("chat_id", "pk"))


def listed(desk, **filters):
    return [row.chat_id for row, _ in desk.get("/chats/", **filters).context["standings"]]


def test_chats_are_searched_filtered_and_sorted(desk, api, seen):
    api.turn("/active-memory off", chat("tom"))
    assert '<option value="-name" selected>' in desk.get("/chats/?sort=-name").text  # A phone has no column heads.
    assert listed(desk, sort="name") == ["ana", "ops", "ops:topic:7", "tom"]
    assert listed(desk, status="live") == listed(desk, status="capturing") == ["ana"]
    assert listed(desk, q="ÁNA", sort="name") == ["ana", "ops", "ops:topic:7"]
    assert listed(desk, status="paused") == ["tom"]
    assert listed(desk, q="telegram:ops", sort="-name") == ["ops:topic:7", "ops"]
    assert "This type of chat is not allowed" in words(desk.get("/chats/", type="group"))
    api.policy(shadow_chat_ids=["ana"])
    assert (listed(desk, status="live"), listed(desk, status="shadow")) == ([], ["ana"])


def test_allowing_a_chat_first_shows_whom_it_shuts_out(desk, api, seen):
    page = words(desk.post("/chats/change/", action="allow", chat=seen["ops"]))
    assert "This also affects 3 other chats" in page and "2 chats would be shut out" in page
    assert api.turn("hello", group("ops"))["reason"] == "chat_type_not_allowed"
    desk.post("/chats/change/", action="allow", chat=seen["ops"], then="now")
    assert [api.turn("hello", where)["reason"] for where in (group("ops"), chat("ana"))] == [
        None,
        "chat_id_not_allowed",
    ]


@pytest.mark.parametrize("shadow", [False, True])
def test_a_group_is_allowed_without_taking_memory_from_the_direct_chats(desk, api, seen, shadow):
    api.policy(shadow=shadow)
    form = {"action": "allow", "chat": seen["ops"]}
    assert "Allow them too" in words(desk.post("/chats/change/", **form))
    assert "shut out" not in words(desk.post("/chats/change/", **form, sparing=""))
    desk.post("/chats/change/", **form, sparing="", then="now")
    reasons = [api.turn("hello", where)["reason"] for where in (group("ops"), chat("ana"), chat("tom"), group("dev"))]
    assert reasons == [None, None, None, "chat_id_not_allowed"]


def test_a_selection_is_not_applied_over_a_version_that_was_not_previewed(desk, api, seen, published):
    version = {f"version-{Chat.objects.first().agent_id}": 1}
    api.policy(mode="off")
    desk.post("/chats/change/", 409, action="deny", chat=[seen["ana"], seen["tom"]], then="now", **version)
    assert published()["denied_chat_ids"] == []
    desk.post("/chats/change/", action="deny", chat=[seen["ana"], seen["tom"]], then="draft")
    desk.publish()
    assert sorted(published()["denied_chat_ids"]) == ["telegram:ana", "telegram:tom"]


def test_allowing_a_denied_chat_does_not_start_an_allowlist(desk, api, seen):
    api.policy(denied_chat_ids=["ana"])
    desk.post("/chats/change/", action="allow", chat=seen["ana"], then="now")
    assert [api.turn("hello", chat(name))["reason"] for name in ("ana", "tom")] == [None, None]


def test_an_id_with_no_provider_is_offered_as_it_was_typed(desk, api):
    api.policy(allowed_chat_ids=["ana"])
    assert "Allowed chats Add -100999" in words(desk.get("/explain/", q="-100999"))


def test_a_chat_is_paused_and_resumed(desk, api, seen):
    related = desk.post("/chats/change/", action="pause", chat=seen["ops"]).context["related"]
    assert [each.chat_id for each in related] == ["ops:topic:7"]
    assert "Paused by an operator" in words(desk.post("/chats/change/", action="pause", chat=seen["ana"], then="now"))
    assert api.turn("hello")["reason"] == "paused"
    assert Pause.objects.get().until is None
    assert "Nothing changed" in words(desk.post("/chats/change/", action="pause", chat=seen["ana"], then="now"))
    desk.post("/chats/change/", action="resume", chat=seen["ana"], then="now")
    assert Pause.objects.get().until
    assert api.turn("hello")["reason"] is None


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("agent:main:telegram:group:-100777", "Allowed chat types Add Group"),
        ("agent:main:telegram:direct:spam", "Denied chats Remove spam"),
        ("agent:main:telegram:direct:new", "Memory reaches this chat"),
        ("agent:main:cron:nightly", "No policy can let it in"),
        ("agent:main:dashboard:incognito-1", "never has memory"),
        ("agent:other:main", "new, so under the default policy"),
        ("telegram:spam", "The chat is denied"),
        ("OPS", "This type of chat is not allowed"),
    ],
)
def test_explain_takes_a_key_or_an_id_seen_or_not(desk, api, typed, expected):
    api.turn("hello", group("ops"))
    api.policy(denied_chat_ids=["spam"])
    assert expected in words(desk.get("/explain/", q=typed))
    assert Chat.objects.count() == 1


def test_the_change_that_explain_offers_lets_the_chat_in(desk, api):
    api.policy(allowed_chat_ids=["ana"], rollout_percent=0)
    desk.post("/explain/", agent="main", provider="telegram", type="group", chat_id="new")
    desk.publish()
    assert api.turn("hello", group("new"))["reason"] is None


def test_linking_is_previewed_and_can_be_undone(desk, api):
    slack = chat("U1", provider="slack", session_key="agent:main:slack:direct:u1")
    memory, pair = api.tell("I row on Tuesdays"), {"person": "telegram:ana", "other": "Slack:U1"}
    assert "slack:U1 would also see 1 memory of telegram:ana" in words(desk.get("/agents/main/people/", **pair))
    assert api.get(memory, slack) is None
    desk.post("/agents/main/people/", **pair)
    assert api.get(memory, slack)
    assert "would no longer see 1 memory" in words(desk.get("/agents/main/people/", unlink="slack:U1"))
    desk.post("/agents/main/people/", unlink="slack:U1")
    assert api.get(memory, slack) is None
    assert "is not an identity" in words(desk.post("/agents/main/people/", 422, person="ana", other="slack:U1"))


def pages(pk):
    of_agent = ["lists/denied/", "draft/", "draft/chats.csv", "versions/", "people/", "openclaw/"]
    return ["/overview/", "/agents/", "/chats/", f"/chats/{pk}/", "/explain/", *(f"/agents/main/{p}" for p in of_agent)]


def test_markup_and_odd_parameters_stay_text(desk, api):
    api.turn(MARKUP, chat(MARKUP, sender_name=MARKUP))
    api.policy(shadow_chat_ids=[MARKUP])
    desk.post("/agents/main/lists/denied/", chat=(pk := Chat.objects.get().pk))
    names = ["q", "agent", "days", "page", "sort", "status", "type", "provider", "show", "person", "other", "pick"]
    for path in pages(pk):
        for query in ({}, {"q": MARKUP}, dict.fromkeys(names, MARKUP + "\x00"), dict.fromkeys(names, "9" * 700)):
            page = desk.get(path, **query)
            assert path.endswith("csv") or "<img src=x" not in page.text
    for path in (
        "/agents/nobody/",
        "/agents/main/lists/x/",
        f"/agents/main/versions/{'9' * 30}/",
        f"/chats/{'9' * 30}/",
    ):
        desk.get(path, 404)


def test_no_page_asks_more_of_the_database_as_chats_grow(desk, api):
    def queries(names):
        for name in names:
            api.turn("hello", chat(name))
        desk.post("/agents/main/lists/denied/", text="\n".join(names))
        with CaptureQueriesContext(connection) as captured:
            for path in pages(Chat.objects.earliest("pk").pk):
                desk.get(path)
        return len(captured)

    assert queries(["a", "b"]) >= queries(list("cdefghij"))


def test_a_link_is_not_made_if_it_would_join_somebody_who_was_not_previewed(desk, other_desk):
    pair = {"person": "telegram:ana", "other": "slack:U1"}
    joined = desk.get("/agents/main/people/", **pair).context["joined"]
    other_desk.post("/agents/main/people/", person="slack:U1", other="discord:tom")
    page = desk.post("/agents/main/people/", **pair, joined=joined)
    assert "Not linked" in words(page) and "discord:tom" in words(page)
    assert "Linked." in words(desk.post("/agents/main/people/", **pair, joined=page.context["joined"]))


def test_a_paused_chat_is_spared_too_and_has_memory_once_it_resumes(desk, api, seen):
    api.turn("/active-memory off", chat("tom"))
    desk.post("/chats/change/", action="allow", chat=seen["ops"], sparing="", then="now")
    api.turn("/active-memory on", chat("tom"))
    assert api.turn("hello", chat("tom"))["reason"] is None


def test_allowing_says_what_would_still_hold_a_chat_back(desk, api, seen):
    assert "does not give full recall" not in words(desk.get("/chats/change/", action="allow", chat=seen["ana"]))
    api.policy(rollout_percent=0)
    page = words(desk.get("/chats/change/", action="allow", chat=seen["ana"]))
    assert "does not give full recall. Ana : The rollout has not reached" in page
