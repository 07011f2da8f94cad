"""The contract's errors and commands, against a real server."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.console import chat


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ({"content": b'{"text": "marmot'}, 422, "JSON"),
        ({"content": b'{"text": "marmot \xe9"}'}, 422, "UTF-8"),
        (
            {"json": {"chat": chat(sender_id=1e20), "text": "marmot"}},
            422,
            "chat.sender_id: 1e+20 is a rounded number",
        ),
        ({"content": b"[" * 100_000}, 422, "JSON"),
        ({"json": dict.fromkeys(range(100_000), 0)}, 422, "1,000 fields"),
        ({"json": {"text": "marmot"}}, 422, "chat"),
        ({"json": {"chat": chat(origin="robot"), "text": "marmot"}}, 422, "chat.origin"),
        ({"json": {"chat": chat(session_key="agent:other:main"), "text": "marmot"}}, 422, "session_key"),
        ({"json": {"chat": chat(), "text": "marmot", "at": "soon"}}, 422, "at"),
        ({"json": {"chat": chat(), "text": "marmot " * 400_000}}, 413, "2 MB"),
        ({"json": {"chat": chat(), "text": "marmot"}, "headers": {"Authorization": "Bearer no"}}, 401, "key"),
    ],
)
def test_a_bad_call_names_its_cause_and_stores_nothing(console, body, status, named):
    response = console.http.post("/api/v1/turns", **body)
    assert response.status_code == status and named in response.json()["detail"]
    assert console.api.search("marmot") == []


def test_a_body_is_read_as_clients_really_write_it(console):
    where = {"agent": "main", "sessionKey": "agent:main:main", "provider": "sms", "chatId": 7, "senderId": 8}
    for turn_id, extra in enumerate([{"dryRun": True, "text": "A stoat"}, {"text": "A stoat, cut \ud83d"}]):
        body = json.dumps({"chat": where, "turnId": turn_id} | extra).encode("utf-8-sig")
        assert console.http.post("/api/v1/turns", content=body).status_code == 200
    [found] = console.api.search("stoat", chat("8", provider="sms", session_key="agent:main:sms:direct:8"))
    assert (found["external_id"], found["snippet"]) == ("1", "A stoat, cut ?")


def test_a_key_is_held_to_its_role_and_agent(console):
    key = console.run("key", "create", "bot", "--role", "gateway", "--agent", "shop").stdout.strip()
    with httpx.Client(base_url=console.url, headers={"Authorization": f"Bearer {key}"}, timeout=60) as bot:
        assert bot.post("/api/v1/turns", json={"chat": chat(agent="shop"), "text": "hi"}).status_code == 200
        assert bot.post("/api/v1/turns", json={"chat": chat(), "text": "hi"}).status_code == 403
        assert bot.get("/api/v1/agents/shop/policy").status_code == 403
    assert not any(key.encode() in file.read_bytes() for file in console.folder.iterdir() if file.is_file())


@pytest.mark.parametrize(
    "changes", [{"mode": "often"}, {"modes": "off"}, {"time_zone": "Mars"}, {"denied_chat_ids": ["-1.00123E+12"]}]
)
def test_a_bad_policy_is_refused_by_field(console, changes):
    response = console.http.patch("/api/v1/agents/main/policy", json=changes)
    assert response.status_code == 422 and response.json()["detail"].startswith(*changes)


def test_health_and_the_openapi_document_need_no_key(console):
    assert httpx.get(f"{console.url}/healthz", timeout=60).json()["status"] == "ok"
    assert "/api/v1/turns" in httpx.get(f"{console.url}/api/v1/openapi.json", timeout=60).json()["paths"]


def test_concurrent_retries_of_one_turn_store_it_once(console):
    where = chat("retry")
    with ThreadPoolExecutor(8) as pool:
        turns = list(pool.map(lambda _: console.api.turn("I keep an axolotl", where, turn_id="t1"), range(8)))
    assert len({turn["id"] for turn in turns}) == 1
    assert len(console.api.search("axolotl", where)) == 1


@pytest.mark.parametrize(("path", "status", "named"), [("/turn", 404, "path"), ("/turns", 405, "POST")])
def test_a_wrong_path_or_method_gets_the_same_shape_of_error(console, path, status, named):
    response = console.http.get(f"/api/v1{path}")
    assert response.status_code == status and named in response.json()["detail"]


def test_ids_may_be_numbers_and_null_means_left_out(api):
    where = chat(origin=None)
    api.turn("I keep an axolotl", where, turn_id=7, history_length=None, dry_run=None)
    assert api.tell("The same message", where, message_id="7", role=None) == api.search("axolotl", limit=None)[0]["id"]
    assert api.reply("A fine pet", 7, where)
