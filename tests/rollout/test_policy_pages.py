import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from memoryconsole.access.roles import Role
from memoryconsole.models import Activity
from policies.agents import LISTS
from policies.models import Draft, PolicyVersion
from policies.policy import Policy
from tests.console import chat, group
from tests.rollout.conftest import Desk, words

ALLOWED, DENIED = "/agents/main/lists/allowed/", "/agents/main/lists/denied/"


def test_the_form_explains_every_field(desk):
    page = words(desk.get("/agents/main/"))
    assert all(field.description in page for name, field in Policy.model_fields.items() if name not in LISTS)


def test_an_edit_is_a_draft_until_it_is_published(desk, api):
    api.turn("hello")
    assert "Would lose memory 1 chat" in words(desk.edit(enabled=False))
    assert api.turn("hello")["reason"] is None
    assert "olga" in words(desk.publish(note="Incident 12"))
    assert api.turn("hello")["reason"] == "disabled"
    assert PolicyVersion.objects.get(number=2).note == "Incident 12"
    assert Activity.objects.filter(actor="olga", action="Changed the policy", detail="Version 2").exists()


def test_a_form_left_alone_makes_no_draft_and_a_bad_value_keeps_the_others(desk):
    assert "Nothing differs" in words(desk.edit())
    page = desk.submit(desk.form(), 422, time_zone="Mars/Base", max_memories=7)
    assert "is not a time zone" in words(page)
    assert 'name="max_memories" value="7"' in page.text
    assert not Draft.objects.exists()


def test_the_second_of_two_operators_sees_the_conflict_and_loses_nothing(desk, other_desk, published):
    desk.edit(mode="always", max_memories=9)
    desk.post(DENIED, text="mine")
    stamp = desk.stamp()
    other_desk.edit(mode="off", pointers=False)
    other_desk.post(DENIED, text="theirs")
    other_desk.publish()

    page = desk.publish(409, stamp, note="My note")
    assert "You both changed: Deep recall." in words(page)
    assert "by omar" in words(page) and 'value="My note"' in page.text
    assert published()["mode"] == "off"
    desk.publish()
    merged = {"mode": "always", "max_memories": 9, "pointers": False, "denied_chat_ids": ["theirs", "mine"]}
    assert published().items() >= merged.items()


def test_a_form_that_was_open_meanwhile_undoes_nothing(desk, api, published):
    form = desk.form()
    api.policy(mode="off")
    assert "The policy changed while you were editing" in words(desk.submit(form, max_memories=9))
    desk.publish()
    assert (published()["mode"], published()["max_memories"]) == ("off", 9)


def test_a_version_is_restored_in_one_click_unless_another_came_between(desk, api, published):
    api.policy(denied_chat_ids=["ana"])
    assert "Add ana" in words(desk.get("/agents/main/versions/"))
    assert "Not restored" in words(desk.post("/agents/main/versions/1/restore/", version=1))
    assert "Restored version 1" in words(desk.post("/agents/main/versions/1/restore/", version=2))
    assert published()["denied_chat_ids"] == []
    assert "Add ana" in words(desk.get("/agents/main/versions/2/"))


def test_restoring_a_shorter_retention_is_previewed_first(desk, api, published):
    api.policy(retention_days=1)
    api.policy(retention_days=None)
    assert "Publishing erases" in words(desk.post("/agents/main/versions/2/restore/", version=3))
    assert published()["retention_days"] is None
    desk.post("/agents/main/versions/2/restore/", version=3, previewed="")
    assert published()["retention_days"] == 1


def test_new_agents_copy_the_default_policy(desk, published):
    desk.post("/agents/_defaults/lists/denied/", text="spam")
    desk.post("/agents/_defaults/draft/", stamp=desk.get("/agents/_defaults/draft/").context["stamp"])
    desk.post("/agents/_new/", name="Shop")
    assert (published("shop")["denied_chat_ids"], published()["denied_chat_ids"]) == (["spam"], [])
    assert [agent.name for agent in desk.get("/agents/").context["page"].rows] == ["main", "shop"]


@pytest.mark.parametrize(("owners", "across"), [("one", "all_private"), ("many", "same_person")])
def test_an_agent_is_asked_once_who_talks_to_it(desk, published, owners, across):
    assert "Who talks to main?" in words(desk.get("/agents/main/"))
    assert "Who talks to main?" not in words(desk.post("/agents/main/ownership/", owners=owners))
    assert published()["remember_across"] == across


def test_one_owner_is_previewed_first_where_several_people_have_spoken(desk, api, published):
    api.turn("My salary is 61k", chat("ines"))
    api.turn("hello", chat("tom"))
    assert "Between people What was said in" in words(desk.post("/agents/main/ownership/", owners="one"))
    assert published()["remember_across"] == "same_person"


def test_the_global_switch_stops_every_agent_and_shows_on_every_page(desk, api):
    desk.post("/agents/_switch/", memory="off")
    assert api.turn("hello")["reason"] == "disabled"
    assert "Memory is switched off everywhere" in words(desk.get("/chats/"))
    desk.post("/agents/_switch/", memory="on")
    assert api.turn("hello")["reason"] is None


def test_a_list_shows_labels_authors_and_matches_and_warns(desk, api):
    for where in (chat("ana"), group("ops", chat_name="Operations"), group("ops:topic:7")):
        api.turn("hello", where)
    api.policy(denied_chat_ids=["TYPO"])
    page = words(desk.post(ALLOWED, text="OPS # The team\ntypo"))
    for warning in ("shuts out 1 direct chat", "1 id is both allowed and denied", "does not target group chats"):
        assert warning in page
    desk.publish()
    typo, ops = desk.get(ALLOWED).context["rows"]
    assert (ops["label"], ops["entry"].added_by, len(ops["chats"])) == ("The team", "olga", 2)
    assert [row["id"] for row in desk.get(ALLOWED, show="unmatched").context["rows"]] == [typo["id"]]
    assert [row["id"] for row in desk.get(ALLOWED, q="team").context["rows"]] == ["OPS"]


def test_entries_are_picked_removed_and_replaced(desk, api, published):
    api.turn("hello", group("ops"))
    desk.post(DENIED, chat=[desk.get(DENIED).context["pickable"][0]["chat"].pk, "x"])
    desk.post(DENIED, text="a, b")
    desk.post(DENIED, remove="a")
    desk.publish()
    assert published()["denied_chat_ids"] == ["telegram:ops", "b"]
    assert "1 id added, 1 id removed, 1 id already there" in words(desk.post(DENIED, text="b\nc", replace="on"))


def test_a_rounded_id_is_refused_and_the_pasted_text_is_kept(desk):
    page = desk.post(DENIED, 422, text="777\n-1.00123E+12")
    assert "spreadsheet drops digits" in words(page) and "777\n-1.00123E+12" in page.text
    assert not Draft.objects.exists()


@pytest.mark.parametrize("form", ["csv", "txt"])
def test_a_downloaded_list_uploads_again_unchanged(desk, api, form):
    ids = ["-1001234567890", "+4915112345678", "-100:topic:7", "=HYPERLINK(1)", "Zoë"]
    api.policy(denied_chat_ids=ids)
    desk.post(DENIED, 204, relabel="zoë", label="=1+1")
    file = desk.get(f"{DENIED}download/", format=form).content
    assert form == "txt" or (b"\n=" not in file and b",=" not in file)
    page = desk.post(ALLOWED, file=SimpleUploadedFile("list", file))
    assert list(page.context["policy"].allowed_chat_ids) == ids
    assert ('value="=1+1"' in page.text) == (form == "csv")


def test_support_reads_and_changes_nothing(signed_in, api):
    api.turn("hello")
    support = Desk(signed_in(Role.SUPPORT))
    for path in ("/agents/main/", DENIED, "/agents/main/people/", "/explain/"):
        assert 'method="post"' not in support.get(path).text.partition("<main")[2].replace(
            'method="post" class="stack" novalidate', ""
        )
        support.post(path, 403, agent="main", text="777")
    for path in ("_switch", "_new", "_openclaw", "main/ownership", "main/draft", "main/versions/1/restore"):
        support.post(f"/agents/{path}/", 403)
    support.post("/chats/change/", 403)
