from datetime import timedelta

import pytest
from django.utils import timezone

from recall.models import Alias
from tests.audit.desk import listed
from tests.console import chat, group


@pytest.fixture
def found(support):
    """The ids that People finds, once the search box and the filters are seen to find somebody too."""

    def people(text):
        ids = [each.id for each in support.get("/people/", {"q": text}).context["page"].rows]
        assert [each.id for each in support.get("/find/", {"q": text}).context["people"]] == ids
        assert bool(listed(support.get("/turns/", {"who": text}))) == bool(ids)
        assert bool(listed(support.get("/sessions/", {"q": text}), "sessions")) == bool(ids)
        return ids

    return people


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("José García", "jose garcia"),
        ("José García", "GARCÍA"),
        ("Émile", "émile"),
        ("Мария", "мария"),
        ("Οδυσσεύς", "ΟΔΥΣΣΕΥΣ"),
        ("Işıl Großmann", "isil grossmann"),
        ("Łukasz", "lukasz"),
        ("欧阳明月", "欧阳明月"),
        ("🦊", "🦊"),
    ],
)
def test_case_and_accents_do_not_matter(api, found, name, typed):
    api.turn("hello", chat("1", sender_name=name))
    api.turn("hello", chat("2", sender_name="Somebody Else"))
    assert found(typed) == ["telegram:1"]


def test_a_person_is_found_by_each_name_and_shown_by_the_newest(api, found, support):
    api.turn("hello", chat("1", sender_name="Ana Lima"))
    Alias.objects.update(last_seen=timezone.now() - timedelta(days=1))
    api.turn("I got married", chat("1", sender_name="Ana Duarte"))
    assert found("lima") == found("duarte") == ["telegram:1"]
    [row] = support.get("/people/?q=lima").context["page"].rows
    assert (row.name, row.found_as) == ("Ana Duarte", "Ana Lima")
    assert support.get("/people/person/?agent=main&person=telegram:1").context["names"] == ["Ana Duarte", "Ana Lima"]


@pytest.mark.parametrize("types", [["group"], ["direct"]], ids=["with memory", "without"])
def test_a_group_member_is_found_and_named_in_the_rows(api, found, support, types):
    api.policy(allowed_chat_types=types)
    hers = api.turn("hello", group(person="1", sender_name="Zoë Åberg", chat_name="Équipe"))["id"]
    his = api.turn("hello", group(person="2", sender_name="Tom", chat_name="Équipe"))["id"]
    assert found("zoe") == ["telegram:1"]
    page = support.get("/turns/?who=zoe+aberg")
    assert listed(page) == [hers] and "<bdi>Zoë Åberg</bdi>" in page.text
    assert listed(support.get("/turns/?who=equipe")) == [his, hers]
    assert [each.chat_id for each in support.get("/find/?q=equipe").context["chats"]] == ["ops"]


def test_somebody_in_a_denied_chat_is_found_and_nobody_incognito(api, found):
    api.policy(denied_chat_ids=["1"])
    api.turn("hello", chat("1", sender_name="Denied Dora"))
    api.turn("hello", chat("2", session_key="agent:main:incognito-1", sender_name="Hidden Hugo"))
    assert (found("dora"), found("hugo")) == (["telegram:1"], [])


def test_an_erased_person_leaves_no_name(api, erase):
    api.policy(allowed_chat_types=["direct", "group"])
    for where in (chat("1", sender_name="Ana Lima"), group(person="1", sender_name="Annie"), group(person="2")):
        api.turn("hello", where)
    erase(person="telegram:1")
    assert list(Alias.objects.values_list("person", flat=True)) == ["telegram:2"]
