import pytest

from policies.models import Chat, Draft, ListEntry, PolicyVersion
from tests.console import chat, group
from tests.rollout.conftest import words

DENIED = "/agents/main/lists/denied/"
CHANNEL = chat(provider="slack", session_key="agent:main:slack:channel:news", chat_id="news")


@pytest.fixture
def seen(api):
    for where in (chat("ana"), chat("bob", sender_name="Bob"), group("ops"), CHANNEL):
        api.turn("hello", where)
    return dict(Chat.objects.values_list("chat_id", "pk"))


def reasons(api, *chats):
    return [api.turn("hello", where)["reason"] for where in chats]


@pytest.mark.parametrize("channel_goes", ["draft", "now"])
def test_allowing_a_group_and_then_a_channel_lets_both_in(desk, api, seen, channel_goes):
    desk.post("/chats/change/", action="allow", chat=seen["ops"], then="draft")
    desk.post("/chats/change/", action="allow", chat=seen["news"], then=channel_goes, sparing="")
    desk.publish()
    assert reasons(api, group("ops"), CHANNEL, chat("ana")) == [None] * 3


def test_explains_advice_builds_on_the_draft(desk, api):
    desk.post("/agents/main/lists/allowed/", text="ana")
    for kind, provider, chat_id in (("group", "telegram", "ops"), ("channel", "slack", "news")):
        desk.post("/explain/", agent="main", provider=provider, type=kind, chat_id=chat_id)
    desk.publish()
    assert reasons(api, group("ops"), CHANNEL, chat("ana")) == [None] * 3


def test_denying_and_then_allowing_a_chat_leaves_nothing(desk, seen):
    desk.post("/chats/change/", action="deny", chat=seen["bob"], then="draft")
    assert "Nothing differs" in words(desk.post("/chats/change/", action="allow", chat=seen["bob"], then="draft"))
    assert not Draft.objects.exists() and not ListEntry.objects.exists()


def test_a_versions_preview_leaves_the_draft_alone(desk, api, seen, published):
    api.policy(mode="off", denied_chat_ids=["ana"])
    desk.edit(mode="always", max_memories=7)
    stamp, path = desk.stamp(), "/agents/main/versions/1/restore/"
    page = words(desk.get(path))
    assert "Would gain memory 1 chat" in page and "Memories per turn" not in page
    assert "You have a draft already" in words(desk.post(path, version=2, as_draft=""))
    assert desk.stamp() == stamp
    desk.post(path, version=2, previewed="")
    assert (published()["mode"], published()["max_memories"]) == ("escalate", 12)
    assert Draft.objects.get().values == {"mode": "always", "max_memories": 7}


def test_a_download_holds_what_the_page_shows(desk, api):
    api.policy(denied_chat_ids=["kept", "gone"])
    desk.post(DENIED, text="kept\nnew # The new one", replace="on")
    file = desk.get(f"{DENIED}download/")
    assert "main-denied-draft.csv" in file["Content-Disposition"]
    assert [line.split(",")[:2] for line in file.text.splitlines()[1:]] == [["kept", ""], ["new", "The new one"]]


def test_an_uploads_labels_are_part_of_the_draft(desk, other_desk, api):
    def labels(at):
        return {row["id"]: row["label"] for row in at.get(DENIED).context["rows"]}

    api.policy(denied_chat_ids=["ops"])
    desk.post(DENIED, 204, relabel="ops", label="Old")
    desk.post(DENIED, text="ops # Wrong\ndev # Wrong too")
    desk.post(DENIED, 204, relabel="dev", label="Typed")
    assert (labels(desk), labels(other_desk)) == ({"ops": "Wrong", "dev": "Typed"}, {"ops": "Old"})
    desk.post("/agents/main/draft/discard/")
    desk.post(DENIED, text="dev")
    assert labels(desk) == {"ops": "Old", "dev": ""}
    desk.post("/agents/main/draft/discard/")

    assert "1 id relabelled" in words(desk.post(DENIED, text="ops # Right"))
    assert "The labels are saved" in words(desk.publish())
    assert labels(other_desk) == {"ops": "Right"} and PolicyVersion.objects.count() == 2


def test_a_form_that_is_sent_twice_acts_once_and_reports_no_conflict(desk, seen):
    def twice(path, **form):
        desk.post(path, csrfmiddlewaretoken="x", **form)
        assert "nothing was done a second time" in words(desk.post(path, csrfmiddlewaretoken="x", **form))

    desk.edit(mode="off")
    twice("/agents/main/draft/", stamp=desk.stamp())
    twice("/agents/main/versions/1/restore/", version=2)
    twice(
        "/chats/change/", action="deny", chat=seen["bob"], then="now", **{f"version-{Chat.objects.first().agent_id}": 3}
    )
    twice("/agents/main/people/", person="telegram:ana", other="slack:U1")
    assert PolicyVersion.objects.count() == 4
    assert "no draft left" in words(desk.post("/agents/main/draft/discard/"))
