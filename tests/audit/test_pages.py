import csv
import io
import json
import re
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from memoryconsole.models import Activity
from memoryconsole.pages.audit import export
from policies.agents import agent_named
from policies.chats import Address
from recall import erasure
from recall.audit import reviews
from recall.models import Observation, Turn
from recall.store import capture
from recall.store.caller import identify
from recall.turn.flow import take_turn
from recall.turn.record import Message, Record
from tests.audit.desk import ANA, FACT, QUESTION, download, listed
from tests.console import chat, group

LISTS = ["/turns/", "/sessions/", "/memories/", "/people/", "/reviews/", "/erasures/"]


def test_turns_are_filtered_by_everything_in_the_url(api, ask, hit, support):
    told, fact = hit.pk - 1, hit.recalled.first().observation_id
    skipped = ask("hello", group(person="tom")).pk
    api.policy("shop", shadow=True)
    shop = ask("hello", chat("bo", agent="shop"), turn_id="t").pk
    api.reply("Marzipan is on offer", "t", chat("bo", agent="shop"))
    take_turn(identify(Address(**chat()), realm="user:1"), Message(FACT))
    reviews.give(hit, "helpful", author="sam")
    api.get(fact, chat(session=hit.key))
    Turn.objects.filter(pk=told).update(recorded_at="2026-03-01T10:00:00Z", ms=90_000)
    cases = [
        ({}, [shop, skipped, hit.pk, told]),
        ({"agent": "shop"}, [shop]),
        ({"chat": hit.chat_id}, [hit.pk, told]),
        ({"session": hit.session_id}, [hit.pk]),
        ({"person": "telegram:tom"}, [skipped]),
        ({"who": "tom"}, [skipped]),
        ({"who": "Telegram:OPS"}, [skipped]),
        ({"who": "to"}, []),
        ({"outcome": hit.outcome}, [hit.pk]),
        ({"reason": "chat_type_not_allowed"}, [skipped]),
        ({"lane": "deep"}, [hit.pk]),
        ({"lane": "fetched"}, [hit.pk]),
        ({"lane": "trigger"}, []),
        ({"verdict": "helpful"}, [hit.pk]),
        ({"memory": fact}, [hit.pk]),
        ({"memory": fact, "lane": "trigger"}, []),
        ({"shadow": 1}, [shop]),
        ({"slower": 80_000}, [told]),
        ({"injected": 1, "agent": "shop"}, []),
        ({"q": "severe"}, [told]),
        ({"q": "marzipan"}, [shop]),
        ({"q": "peanut", "person": "telegram:ana", "outcome": hit.outcome}, [hit.pk]),
        ({"since": "2026-03-01T11:00:00+01:00", "until": "2026-03-02"}, [told]),
        ({"until": "2026-03-01T10:00:00Z"}, []),
    ]
    for filters, expected in cases:
        assert listed(support.get("/turns/", filters)) == expected, filters


def test_times_are_read_and_shown_in_the_readers_zone(hit, support):
    Turn.objects.filter(pk=hit.pk).update(recorded_at="2026-03-01T10:00:00Z")
    support.cookies["zone"] = "Asia/Tokyo"
    page = support.get("/turns/", {"since": "2026-03-01T09:30:00Z", "until": "2026-03-01T19:30"})
    assert listed(page) == [hit.pk]
    assert 'value="2026-03-01T18:30:00"' in page.text and "19:00</time>" in page.text


@pytest.mark.parametrize("value", ["\0", "9" * 30, "0001-01-01T00:00+09:00", '#² C++ "NOT', "x" * 900])
def test_no_value_in_a_url_breaks_a_page(hit, operator, value):
    fields = {
        "/turns/": "q agent chat person who outcome memory since slower page",
        "/turns/export.csv": "until",
        "/memories/": "q person kind",
        "/sessions/": "q",
        "/people/": "q",
        "/reviews/": "before after verdict",
        "/find/": "q",
        f"/turns/{hit.pk}/": "why",
        "/people/person/?agent=main": "person",
        "/erasures/new/?agent=main&kind=memory": "name chat memory person",
    }
    for path, names in fields.items():
        for name in names.split():
            url = f"{path}{'&' if '?' in path else '?'}{urlencode({name: value})}"
            assert operator.get(url).status_code in (200, 400, 404), url


def test_a_bad_filter_says_what_is_wrong(support):
    page = support.get("/turns/?since=yesterday")
    assert page.status_code == 400 and "From: Enter a valid date/time" in page.text


def test_markup_stays_text_on_every_page_and_formulas_in_a_csv(api, ask, operator):
    bad, formula = "<img src=x onerror=alert(1)>", "=HYPERLINK(1)"
    ask(f"{bad} {FACT}", chat(bad, sender_name=bad))
    turn = ask(QUESTION, chat(bad, "s2"))
    ask(formula, chat(formula))
    reviews.give(turn, "outdated", author="sam", comment=bad)
    who, fact = urlencode({"agent": "main", "person": turn.person}), turn.recalled.first().observation
    pages = [f"/turns/{turn.pk}/?why=allergy", f"/memories/{fact.pk}/", f"/sessions/{fact.session_id}/"]
    pages += [f"/people/person/?{who}", f"/erasures/new/?{who}", f"/turns/?{who}", f"/find/?{urlencode({'q': bad})}"]
    for url in [*LISTS[:4], "/reviews/?verdict=outdated", f"/reviews/?after={turn.pk - 1}", *pages]:
        text = operator.get(url).text
        assert "<img src=x" not in text and "&lt;img src=x" in text, url
    assert next(csv.DictReader(io.StringIO(download(operator.get("/turns/export.csv")))))["text"] == f"'{formula}"


def test_an_export_holds_every_matching_turn_as_it_arrived(api, ask, hit, operator, support, monkeypatch):
    monkeypatch.setattr(export, "IDS_AT_ONCE", 3)
    monkeypatch.setattr(export, "ROWS_AT_ONCE", 2)
    for number in range(5):
        ask(f"line one\nline {number}")
    ask("not hers", chat("tom"))
    reply = api.reply("You are allergic", hit.key, chat(session=hit.key))
    capture.revise(hit.message, content="edited")
    operator.post(f"/memories/{reply}/edit/", {"content": "You are not"})
    rows = [json.loads(line) for line in download(operator.get("/turns/export.jsonl?person=telegram:ana")).splitlines()]
    assert [row["id"] for row in rows] == listed(operator.get("/turns/?person=telegram:ana")) and len(rows) == 7
    assert (rows[5]["text"], rows[5]["context"]) == (QUESTION, Record.of(hit).rendered)
    assert rows[5]["reply"] == "You are allergic" and "You are allergic" in support.get(f"/turns/{hit.pk}/").text
    assert rows[5]["memories"] == [hit.recalled.first().observation_id]
    assert len(list(csv.DictReader(io.StringIO(download(operator.get("/turns/export.csv")))))) == 8
    assert "ana" not in Activity.objects.filter(action="Exported turns").first().detail
    assert support.get("/turns/export.csv").status_code == 403


def test_no_page_asks_more_as_rows_grow(api, ask, hit, operator):
    fact = hit.recalled.first().observation
    urls = [*LISTS, ANA, "/find/?q=peanut", f"/memories/{fact.pk}/", f"/sessions/{fact.session_id}/"]

    def counts():
        for url in urls:
            operator.get(url)  # The first visit may fill a cache.
            with CaptureQueriesContext(connection) as queries:
                operator.get(url)
            yield len(queries)

    urls.remove("/reviews/")
    before = list(counts())
    for number in range(4):
        ask(f"Chapter {number} of my novel is done", chat())
        reviews.give(ask(QUESTION, chat(chat_id=f"c{number}", session_key=f"c{number}")), "helpful", author="sam")
    assert all(many <= few for many, few in zip(counts(), before, strict=True))


def test_a_turn_shows_a_changed_memory_then_and_now(hit, support):
    capture.revise(hit.recalled.first().observation, content="I have outgrown it")
    text = support.get(f"/turns/{hit.pk}/").text
    assert re.search(rf"At this turn.*?{FACT}.*?Now, since.*?I have outgrown it", text, re.DOTALL)


def test_the_search_box_takes_every_kind_of_thing(api, hit, support):
    api.policy(allowed_chat_types=["direct", "group"])
    api.tell("hello all", group("-100", person="555", sender_name="Quiet Quentin"))
    fact = hit.recalled.first().observation_id
    for asked, link in [
        ("lima", "person=telegram%3Aana"),
        ("telegram:ana", "person=telegram%3Aana"),
        ("quentin", "person=telegram%3A555"),
        ("555", "person=telegram%3A555"),
        ("Telegram:-100", "/turns/?chat="),
        (hit.session.key, f"/sessions/{hit.session_id}/"),
        ("peanuts", f"/memories/{fact}/"),
        ("peanuts", f"/turns/{hit.pk}/"),
    ]:
        assert link in support.get("/find/", {"q": asked}).text, asked
    assert support.get("/find/", {"q": f"#{fact}"}).url == f"/memories/{fact}/"
    assert support.get("/find/", {"q": f"turn {hit.pk}"}).url == f"/turns/{hit.pk}/"


def test_a_memory_lists_the_turns_that_injected_or_fetched_it(api, ask, hit, support):
    fact, other = hit.recalled.first().observation_id, ask("Write a haiku", chat(session="s9"))
    api.get(fact, chat(session="s9"))
    assert listed(support.get(f"/memories/{fact}/")) == [other.pk, hit.pk]


def test_a_long_transcript_opens_at_the_memory(api, support):
    ids = [api.tell(f"message {number}") for number in range(52)]
    assert listed(support.get("/sessions/"), "sessions") == [Observation.objects.first().session_id]
    page = support.get(f"/memories/{ids[50]}/session/", follow=True)
    assert re.findall(r'id="memory-(\d+)"', page.text) == [str(pk) for pk in ids[50:]]


def test_a_chat_without_an_id_can_be_erased_from_its_page(api, ask, operator):
    turn = ask(FACT, {"agent": "main", "session_key": "agent:main:main"})
    api.tell("This stays")
    form = operator.get(f"/erasures/new/?chat={turn.chat_id}").context["form"]
    operator.post("/erasures/new/", form.data | {"now": ""})
    erasure.resume()
    assert Observation.objects.get(agent=agent_named("main")).content == "This stays"
