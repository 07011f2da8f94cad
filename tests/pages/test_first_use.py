"""What a newcomer meets first."""

import re

import pytest

from memoryconsole.access.roles import Role
from tests.console import chat


@pytest.mark.parametrize("name", ["overview", "chats", "turns", "sessions", "memories", "people"])
def test_an_empty_page_says_why_and_leads_on(signed_in, name):
    for role in (Role.ADMIN, Role.SUPPORT):
        text = signed_in(role).get(f"/{name}/").text
        assert "Playground chats are pretend" in text
        assert ("Connect an agent" in text) == (role == Role.ADMIN)


def test_the_subject_of_a_ticket_finds_the_person(api, signed_in):
    api.turn("I cannot eat peanuts", chat("777", sender_name="Maria Lopez"))
    assert "telegram:777" in signed_in(Role.SUPPORT).get("/find/", {"q": "Maria allergy"}).context["people"][0].id


def test_a_publication_links_to_the_version_that_undoes_it(api, signed_in):
    api.policy(max_memories=3)
    client = signed_in(Role.OPERATOR)
    published = client.post("/agents/main/versions/1/restore/", {"version": 2}, follow=True)
    assert "Restore version 2" in client.get(re.search(r'href="([^"]+)">Undo', published.text)[1]).text
