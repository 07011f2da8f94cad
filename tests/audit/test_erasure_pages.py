import pytest

from policies.chats import Address
from recall import erasure
from recall.erasure import own
from recall.models import Erasure, Observation
from recall.store import capture
from recall.store.caller import identify
from tests.audit.traces import in_tables
from tests.console import chat, group

FACT = "My locker at the quokkagym is the one by the sauna"
ANA = {"agent": "main", "kind": "person", "name": "telegram:ana"}


def done(client, url):
    erasure.resume()
    return client.get(url)


def test_support_requests_an_erasure_once_and_only_an_operator_decides(api, support, operator):
    turn = api.turn(FACT, chat(sender_name="Ana Lima"))
    declined = support.post("/erasures/new/", ANA | {"now": ""}).url
    assert support.post("/erasures/new/", ANA).url == declined
    assert support.post(f"{declined}confirm/").status_code == 403
    operator.post(f"{declined}decline/")
    operator.post(f"{declined}confirm/")
    assert "Nothing was erased" in done(support, declined).text and Observation.objects.exists()

    covered = support.post("/erasures/new/", ANA | {"kind": "chat"}).url
    url = support.post("/erasures/new/", ANA).url
    operator.post(f"{url}confirm/")

    assert "Nothing is left" in done(support, url).text and "covered it" in support.get(covered).text
    assert in_tables("quokkagym", "telegram:ana", "Lima") == set()
    assert "An erasure of this person" in support.get("/find/?q=telegram:ana").text
    assert "Text erased" in support.get(f"/turns/{turn['id']}/?why=locker").text
    assert len(support.get("/erasures/").context["page"].rows) == 3


def test_a_form_that_is_sent_twice_erases_once(api, operator):
    api.tell(FACT)
    form = ANA | {"now": "", "csrfmiddlewaretoken": "x"}
    assert operator.post("/erasures/new/", form).url == operator.post("/erasures/new/", form).url
    assert Erasure.objects.count() == 1


@pytest.mark.parametrize("kind", ["person", "chat"])
def test_the_same_id_under_another_agent_is_offered_until_it_is_erased_there(api, operator, kind):
    for agent in ("main", "shop"):
        api.tell(FACT, chat(agent=agent))
    url = operator.post("/erasures/new/", ANA | {"kind": kind, "now": ""}).url
    page = done(operator, url).text
    assert "Nothing is left" not in page and f"agent=shop&amp;kind={kind}&amp;name=telegram%3Aana" in page

    operator.post("/erasures/new/", ANA | {"agent": "shop", "kind": kind, "now": ""})
    assert "Nothing is left" in done(operator, url).text
    assert in_tables("quokkagym", "telegram:ana") == set()


def test_the_other_agents_can_be_ticked_in_one_go(api, erase, operator):
    for agent in ("main", "shop", "desk"):
        api.tell(FACT, chat(agent=agent))
    assert erase(person="telegram:ana", dry_run=True)["other_agents"] == ["desk", "shop"]
    assert "under shop" in operator.get("/erasures/new/", ANA).text
    done(operator, operator.post("/erasures/new/", ANA | {"now": "", "also": "shop"}).url)
    assert Observation.objects.get().agent.name == "desk"


def test_what_still_holds_the_words_or_the_name_is_listed(api, erase, operator):
    api.policy(allowed_chat_types=["direct", "group"])
    api.tell(FACT, group(sender_name="Ana Lima"))
    quoted = api.tell("She said that her locker is at the quokkagym", group(person="tom"))
    named = api.save("Ana Lima owes us a cake", group(person="tom"))
    api.tell("The sauna is closed today", group(person="tom"))
    answer = erase(person="telegram:ana")
    assert answer["left_ids"] == [quoted, named]
    page = operator.get(f"/erasures/{answer['id']}/")
    assert "Nothing is left" not in page.text and "her locker is at the quokkagym" in page.text


@pytest.mark.parametrize("decision", ["decline", "confirm"])
def test_a_forget_request_waits_for_an_operator(api, operator, decision):
    fact, request = api.tell(FACT), api.tell("A request in some words")
    row = own.withhold(identify(Address(**chat())), [fact, request])
    assert api.search("quokkagym") == []
    assert "Forget request of" in operator.get("/erasures/").text
    assert "quokkagym" in operator.get(f"/erasures/{row.pk}/").text

    done(operator, operator.post(f"/erasures/{row.pk}/{decision}/").url)

    assert (api.get(fact) is not None) == bool(in_tables("quokkagym")) == (decision == "decline")


def test_what_is_forgotten_in_the_playground_is_not_listed(operator):
    pretend = identify(Address(**chat()), realm="user:1")
    hidden, erased = (capture.message(pretend, text, text).pk for text in ("one", "two"))
    own.withhold(pretend, [hidden])
    own.erase(pretend, erased, by="the person")
    assert Observation.objects.get().muted
    assert "No erasures yet" in operator.get("/erasures/").text
