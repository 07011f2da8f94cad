import io
import zipfile

import pytest

from memoryconsole.access.roles import Role
from memoryconsole.models import ApiKey
from tests.console import chat
from tests.program import Program


@pytest.mark.parametrize("path", ["/connect/", "/connect/plugin/"])
def test_only_an_admin_connects_clients(signed_in, path):
    assert signed_in(Role.OPERATOR).get(path).status_code == 403
    assert signed_in(Role.ADMIN).get(path).status_code == 200


@pytest.mark.parametrize("client_name", ["engram", "mcp"])
def test_a_door_that_names_no_chat_needs_an_agent_and_is_offered_for_one_owner(signed_in, client_name):
    admin, path = signed_in(), f"/connect/?client={client_name}"
    assert "For one owner only" in admin.post(path, {"name": "Mine"}).text and not ApiKey.objects.exists()
    assert "mck_" in admin.post(path, {"name": "Mine", "agent": "Home", "role": "admin"}).text
    assert list(ApiKey.objects.values_list("role", "agent")) == [("gateway", "home")]
    assert "mck_" not in admin.get(path).text


def test_the_download_holds_the_plugins_files(signed_in):
    names = zipfile.ZipFile(io.BytesIO(signed_in().get("/connect/plugin/").content)).namelist()
    assert set(names) >= {f"memory-console/{name}" for name in ("index.js", "openclaw.plugin.json", "package.json")}


@pytest.mark.parametrize(
    "query", ["", "after=0", "after=x", f"after={10**30}", "after=0&key=x", f"after=0&key={10**30}"]
)
def test_a_bad_address_is_not_found(signed_in, query):
    assert signed_in().get(f"/connect/arrival/?{query}").status_code == 404


def test_only_the_new_keys_own_turn_shows_as_connected(signed_in, api):
    admin = signed_in()
    made = admin.post("/connect/?client=curl", {"name": "Mine"})
    arrival = f"/connect/arrival/?client=curl&after=0&key={made.context['key'].pk}"
    mine = Program(made.context["token"])
    mine.post("/api/v1/search", {"chat": chat(), "query": "x"}, "application/json")
    api.turn("Another customer's words")
    assert "Waiting" in admin.get(arrival).text
    mine.post("/api/v1/turns", {"chat": chat(), "text": "My own words"}, "application/json")
    assert "Connected" in (shown := admin.get(arrival).text) and "My own words" in shown
    assert signed_in(Role.OPERATOR).get(arrival).status_code == 403


def test_the_first_tab_makes_one_proxy_key_however_often_its_form_is_sent(signed_in):
    admin, form = signed_in(), {"name": "App", "csrfmiddlewaretoken": "x"}
    assert all("required" in admin.post("/connect/", form).text for _ in range(2))
    first, again = (admin.post("/connect/", form | {"agent": "main"}, follow=True).text for _ in range(2))
    assert "mck_" in first and "Set a model server" in first and "mck_" not in again
    assert list(ApiKey.objects.values_list("role", "agent")) == [("proxy", "main")]
