import io
import zipfile

import pytest

from memoryconsole.access.roles import Role
from memoryconsole.models import ApiKey


@pytest.mark.parametrize("path", ["/connect/", "/connect/arrival/?after=0", "/connect/plugin/"])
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


@pytest.mark.parametrize("query", ["", "after=x", f"after={10**30}", "after=0&key=x", f"after=0&key={10**30}"])
def test_a_bad_address_is_not_found(signed_in, query):
    assert signed_in().get(f"/connect/arrival/?{query}").status_code == 404
