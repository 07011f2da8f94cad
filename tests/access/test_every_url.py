"""Every route, as each role and as a stranger. A new one counts as the admin's alone until it is listed here."""

import re

import httpx
import pytest
from django.test import Client
from django.urls import get_resolver
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from memoryconsole.access.roles import Role
from memoryconsole.urls import websocket_urlpatterns
from tests.console import follow
from tests.program import Program

PUBLIC = {"/healthz", "/api/v1/openapi.json", "/api/v1/", "/sign-in/", "/sign-in/x/", "/sign-out/"}
FROM_ROLE = {
    Role.GUEST: """
        home account playground playground_turn playground_memory playground_stored playground_reset playground_picture
    """,
    Role.SUPPORT: """
        find turns turn review reviews sessions session memories memory in_session people person
        erasures erasure_new erasure overview agents agent chat_list download_list agent_versions agent_version
        link_people export_openclaw chats chat explain
    """,
    Role.OPERATOR: """
        activity turns_csv turns_jsonl new_note edit_memory trust_memory mute_memory unmute_memory share_memory
        unshare_memory confirm_erasure decline_erasure add_agent global_switch import_openclaw ownership draft
        download_preview discard_draft replay restore_version change_chats playground_load_demo
        imports upload cancel_upload export label_line add_line
    """,
}
SOCKETS = {"ws/playground/": Role.GUEST, "ws/live/": Role.SUPPORT}


def routes(patterns=None, prefix="/"):
    for each in patterns or get_resolver().url_patterns:
        route = str(each.pattern).replace("(?P<token>[0-9a-f]{32})", "0" * 32).strip("^$")
        url = prefix + re.sub(r"<[^>]+>", "x", re.sub(r"<int:\w+>", "999", route))
        if hasattr(each, "url_patterns"):
            yield from routes(each.url_patterns, url)
        elif url not in PUBLIC:
            yield url, each.name


def by_key(url):
    return url.startswith(("/api/", "/engram/", "/metrics"))


def turned_away(response):
    if response.status_code == 302:
        return response.url.startswith("/sign-in/")
    return response.status_code == 403 and "This needs the" in response.text


@pytest.mark.parametrize("role", [None, *Role])
def test_a_page_opens_from_its_role_up(signed_in, role):
    client = signed_in(role) if role else Client()
    for url, name in routes():
        if by_key(url):
            continue
        least = next((each for each, names in FROM_ROLE.items() if name in names.split()), Role.ADMIN)
        if role and role >= least:
            assert not turned_away(client.get(url)), url
        else:
            assert turned_away(client.get(url)) and turned_away(client.post(url)), url


def test_signing_in_opens_nothing_that_needs_a_key(signed_in):
    admin = Program()
    admin.cookies = signed_in().cookies
    for url in {url for url, _ in routes() if by_key(url)} - {"/engram/x/"}:
        statuses = {admin.generic(method, url, "{}").status_code for method in ("GET", "POST", "PATCH", "DELETE")}
        assert statuses - {405} == {401}, url


def test_mcp_needs_a_key(console):
    assert httpx.post(f"{console.url}/mcp", json={}, timeout=60).status_code == 401


@pytest.mark.parametrize("role", [None, *Role])
def test_a_socket_opens_from_its_role_up(console, role):
    assert {str(each.pattern) for each in websocket_urlpatterns} == set(SOCKETS)
    cookies = {"Cookie": f"sessionid={_session(console, role)}"} if role else {}
    for path, least in SOCKETS.items():
        try:
            with connect(
                f"ws{console.url[4:]}/{path}", origin=console.url, additional_headers=cookies, open_timeout=60
            ):
                opened = True
        except InvalidStatus:
            opened = False
        assert opened == bool(role and role >= least), path


def _session(console, role):
    with httpx.Client(base_url=console.url, timeout=60) as admin:
        follow(console.sign_in_link(), admin)
        form = {"username": f"a-{role.label}", "role": role.value, "csrfmiddlewaretoken": admin.cookies["csrftoken"]}
        link = re.search(r'id="secret">([^<]+)', admin.post("/users/", data=form).text)[1]
    with httpx.Client(timeout=60) as user:
        return follow(link, user).cookies["sessionid"]
