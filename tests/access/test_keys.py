import re

from memoryconsole.models import ApiKey
from tests.access.test_sign_in import secret
from tests.console import chat
from tests.program import Program


def test_a_key_works_until_it_is_revoked_and_is_shown_once(signed_in):
    admin = signed_in()
    made = admin.post("/keys/", {"name": "bot", "role": "admin", "agent": "Main"})
    program = Program(secret(made))
    assert program.get("/api/v1/agents/main/policy").status_code == 200
    assert secret(made) not in admin.get("/keys/").text

    admin.post(re.search(r"/keys/\d+/revoke/", made.text)[0])
    assert program.get("/api/v1/agents/main/policy").status_code == 401


def test_a_key_is_tied_to_one_person_at_a_time(signed_in):
    admin = signed_in()
    tie = re.search(r"/keys/\d+/person/", admin.post("/keys/", {"name": "k", "role": "gateway", "agent": "main"}).text)[
        0
    ]
    assert "provider:id" in admin.post(tie, {"person": "777"}).context["form"].errors["person"][0]
    admin.post(tie, {"person": "Telegram:777"})
    assert "Tied to telegram:777" in admin.get("/keys/").text
    admin.post(tie, {"person": "slack:U1"})
    assert "Tied to slack:U1" in admin.get("/keys/").text
    admin.post(tie, {"person": ""})
    assert "Tied to" not in admin.get("/keys/").text


def test_keys_of_one_name_are_told_apart_by_their_start(signed_in):
    admin = signed_in()
    keys = [secret(admin.post("/keys/", {"name": "bot", "role": "gateway"})) for _ in range(2)]
    assert all(f"{key[:10]}…" in admin.get("/keys/").text for key in keys)


def test_a_proxy_key_needs_an_agent_and_opens_no_other_interface(signed_in):
    admin = signed_in()
    assert "needs an agent" in admin.post("/keys/", {"name": "app", "role": "proxy"}).text
    assert not ApiKey.objects.exists()
    key = secret(admin.post("/keys/", {"name": "app", "role": "proxy", "agent": "main"}))
    assert Program(key).post("/api/v1/search", "{}", "application/json").status_code == 403
    assert Program().get(f"/engram/{key}/health").status_code == 403


def test_a_tie_typed_with_spaces_sees_that_persons_memories(signed_in, api):
    admin = signed_in()
    memory = api.tell("I keep an axolotl", chat("777"))
    key = secret(admin.post("/keys/", {"name": "k", "role": "gateway", "agent": "main"}))
    assert Program().get(f"/engram/{key}/observations/{memory}").status_code == 404
    admin.post(f"/keys/{ApiKey.objects.get(name='k').pk}/person/", {"person": " Telegram : 777"})
    assert "axolotl" in Program().get(f"/engram/{key}/observations/{memory}").json()["content"]
