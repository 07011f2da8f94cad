import pytest

from memoryconsole.access.roles import Role
from memoryconsole.models import Activity
from policies.chats import Address
from recall.erasure import own
from recall.models import Observation
from recall.store.caller import identify
from tests.audit.desk import FACT, listed
from tests.console import chat, group


def test_an_edit_keeps_a_revision_and_a_stale_one_loses_nothing(api, operator):
    url = f"/memories/{(pk := api.tell(FACT))}/edit/"
    seen = operator.get(url).context["form"]["seen"].value()
    operator.post(url, {"content": "It is cashews,\r\nmy password is hunter22", "seen": seen})
    assert api.get(pk)["content"] == "It is cashews,\nmy password is [REDACTED]"
    assert FACT in operator.get(f"/memories/{pk}/").text
    stale = operator.post(url, {"content": "My own edit", "seen": seen})
    assert stale.status_code == 400 and "My own edit" in stale.text and "cashews" in stale.text
    operator.post(url, {"content": "My own edit", "seen": stale.context["form"]["seen"].value()})
    assert api.get(pk)["content"] == "My own edit"


def test_an_operator_mutes_shares_and_takes_back(api, operator, support):
    note, message = api.save("The wifi is called harbour"), api.tell(FACT)
    assert support.post(f"/memories/{note}/share/").status_code == 403
    for change, ana, tom in [
        ("share", True, True),
        ("mute", False, False),
        ("unmute", True, True),
        ("unshare", True, False),
    ]:
        operator.post(f"/memories/{note}/{change}/")
        assert [bool(api.search("harbour wifi", chat(who))) for who in ("ana", "tom")] == [ana, tom]
    operator.post(f"/memories/{message}/share/")
    assert api.get(message, chat("tom")) is None
    assert listed(operator.get("/memories/?kind=notes"), "memories") == [note]


def test_a_trusted_note_from_a_message_keeps_its_scope_and_a_new_one_is_shared(api, operator):
    form = {"content": "Never suggest satay", "triggers": "dinner ideas\r\n\r\n", "type": "Preference"}
    operator.post(f"/memories/{api.tell(FACT)}/trust/", form)
    assert [api.turn("dinner ideas", chat(who))["outcome"] == "trigger_hit" for who in ("ana", "tom")] == [True, False]
    assert operator.post("/memories/new/", form | {"agent": "main", "type": "prompt"}).status_code == 400
    operator.post("/memories/new/", form | {"agent": "main"})
    assert "satay" in api.turn("dinner ideas", chat("tom"))["context"]


def test_an_edit_does_not_silently_undo_another_operators_trigger_phrases(api, operator, signed_in):
    url = f"/memories/{(pk := api.save('The wifi is called harbour'))}/edit/"
    form = {
        "content": "The wifi is called harbour",
        "type": "note",
        "seen": operator.get(url).context["form"]["seen"].value(),
    }
    signed_in(Role.OPERATOR, "kim").post(url, form | {"trusted": "on", "triggers": "wifi name"})
    stale = operator.post(url, form | {"content": "The wifi is called quay"})
    assert stale.status_code == 400 and "Trigger phrases: wifi name" in stale.text
    assert Observation.objects.values_list("content", "triggers").get(pk=pk) == (form["content"], "wifi name")


def test_a_form_sent_twice_acts_once(api, operator):
    pk = api.tell(FACT)
    seen = operator.get(f"/memories/{pk}/edit/").context["form"]["seen"].value()
    form = {"content": "No satay", "type": "note", "agent": "main", "seen": seen, "csrfmiddlewaretoken": "x"}
    for path in (f"{pk}/edit", f"{pk}/mute", f"{pk}/trust", "new"):
        first, second = (operator.post(f"/memories/{path}/", form).url for _ in range(2))
        assert first == second
    assert (Observation.objects.count(), Activity.objects.count()) == (3, 4)


def test_a_second_note_from_one_message_is_refused_and_keeps_what_was_typed(api, operator):
    url = f"/memories/{api.tell(FACT)}/trust/"
    operator.post(url, {"content": "No satay", "type": "note"})
    late = operator.post(url, {"content": "No groundnuts", "type": "note"})
    assert late.status_code == 400 and "No groundnuts" in late.text and "was made from it meanwhile" in late.text


def test_a_transcript_marks_an_edit_and_keeps_the_first_text(api, operator):
    api.tell("Nobody changes this")
    pk = api.tell("The party is on 3 March")
    for day in (12, 13):
        operator.post(f"/memories/{pk}/edit/", {"content": f"The party is on {day} March"})
    text = operator.get(f"/memories/{pk}/session/", follow=True).text
    assert text.count(">Edited</span>") == 1 and "by <bdi>operator</bdi>" in text
    assert text.index("on 13 March") < text.index("on 3 March")


@pytest.mark.parametrize(
    ("where", "policy", "audience"),
    [
        (chat(), {}, "Only this person’s private chats"),
        (chat(), {"remember_across": "off"}, "Only its own session"),
        (chat(), {"remember_across": "all_private"}, "Every private chat"),
        (chat(), {"denied_chat_ids": ["ana"]}, "a denied chat is no source"),
        (group(), {"remember_across": "all_private"}, "Only its own group"),
        ({"agent": "main", "session_key": "agent:main:explicit:a"}, {}, "Only its own session"),
    ],
)
def test_a_memory_says_who_may_recall_it(api, support, where, policy, audience):
    api.policy(allowed_chat_types=["direct", "group"])
    pk = api.tell(FACT, where)
    api.policy(**policy)
    assert audience in support.get(f"/memories/{pk}/").text


def test_what_somebody_asked_to_forget_comes_back_only_by_declining_their_request(api, operator):
    pk = api.tell(FACT)
    request = own.withhold(identify(Address(**chat())), [pk])
    page = operator.post(f"/memories/{pk}/unmute/", follow=True)
    assert f"/erasures/{request.pk}/" in page.text and api.get(pk) is None
