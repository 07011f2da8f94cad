"""What needs a running server: MCP through the SDK's own client, the logs, the docs' examples and the Connect page."""

import asyncio
import json
import os
import re
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import httpx
import httpx2
import psycopg
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from tests.console import Console, chat

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    with Console(tmp_path_factory.mktemp("console") / "data", LOG_LEVEL="info") as running:
        yield running


@pytest.fixture(scope="module")
def key(console):
    return console.run("key", "create", "editor", "--role", "gateway", "--agent", "main").stdout.strip()


def with_mcp(console, key, steps, **options):
    async def session():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=120) as http,
            Client(streamable_http_client(f"{console.url}/mcp", http_client=http), **options) as client,
        ):

            async def call(name, **arguments):
                result = await client.call_tool(f"memory_{name}", arguments)
                return result.content[0].text if result.is_error else result.structured_content

            await steps(client, call)

    with ThreadPoolExecutor(1) as pool:  # Playwright may have a loop running on this thread.
        pool.submit(asyncio.run, session()).result()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_lists_and_calls_every_tool(console, key, mode):
    async def steps(client, call):
        tools = (await client.list_tools()).tools
        names = {"search", "get", "save", "update", "delete", "timeline", "context", "profile", "forget"}
        assert {tool.name for tool in tools} == {f"memory_{name}" for name in names}
        assert all(tool.description and "ctx" not in tool.input_schema["properties"] for tool in tools)

        first = await call("save", title="Host", content="We host on Hetzner.", project=mode, topic_key="host")
        second = await call("save", title="Day", content="We deploy on Fridays.", project=mode, topic_key=None)
        assert (await call("search", query="hetzner", project=mode))["results"][0]["id"] == first["id"]
        assert await call("update", content="We host on Scaleway.", **first) == first
        assert (await call("get", **first))["content"] == "We host on Scaleway."
        assert (await call("timeline", after=1, **first))["after"][0]["id"] == second["id"]
        assert "We deploy on Fridays." in (await call("context", project=mode))["context"]
        assert (await call("delete", **first))["deleted"]
        assert "no memory" in await call("get", **first)
        assert "at least one" in await call("update", **second)
        assert "content" in await call("save", title="Empty", content=" ")

    with_mcp(console, key, steps, mode=mode)


def test_mcp_reaches_nothing_outside_the_keys_scope(console, key):
    anas = console.api.save("Ana's walrus is called Otto.", chat())

    async def steps(client, call):
        for name, arguments in [
            ("get", {}),
            ("timeline", {}),
            ("update", {"content": "x"}),
            ("delete", {}),
            ("forget", {}),
        ]:
            assert f"no memory {anas}" in await call(name, id=anas, **arguments)
        assert "Otto" not in json.dumps([await call("search", query="walrus Otto"), await call("context")])

    with_mcp(console, key, steps)
    assert console.api.get(anas)["content"] == "Ana's walrus is called Otto."


def test_the_profile_and_forget_reach_the_keys_own_and_no_shared_note(console, key, tmp_path):
    (tmp_path / "MEMORY.md").write_text("- The office closes at six.\n")
    console.run("import", tmp_path / "MEMORY.md", "--agent", "main", "--shared")

    async def steps(client, call):
        saved = await call("save", title="Name", content="Call me Sam.", pinned=True)
        assert (saved["id"], "Call me Sam.") in [
            (each["id"], each["text"]) for each in (await call("profile"))["lines"]
        ]
        shared = next(
            hit for hit in (await call("search", query="office closes"))["results"] if "six" in hit["snippet"]
        )
        assert "no memory" in await call("forget", id=shared["id"])
        assert (await call("forget", **saved))["forgotten"]
        assert "Sam" not in json.dumps(await call("profile"))

    with_mcp(console, key, steps)


def test_a_search_through_mcp_shows_in_the_audit_and_goes_with_an_erasure(console, key, page):
    async def search(client, call):
        saved.update(await call("save", title="Locker", content="The locker is behind the zorblax poster."))
        assert (await call("search", query="zorblax"))["results"][0]["id"] == saved["id"]
        await call("update", content="The locker is by the quuxly door.", **saved)

    async def search_again(client, call):
        assert "locker" not in json.dumps(await call("search", query="zorblax quuxly locker"))

    saved = {}
    with_mcp(console, key, search)
    page.goto(f"/memories/{saved['id']}/")
    expect(page.get_by_text("Outside a turn, the agent read it")).to_contain_text("1 time")
    assert reads_of(console, saved["id"]) == 1

    console.api.call("/erasures", {"agent": "main", "memory_id": saved["id"]})
    with_mcp(console, key, search_again)
    assert reads_of(console, saved["id"]) == 0


def reads_of(console, memory_id):
    url = console.env.get("MEMORYCONSOLE_DATABASE_URL")
    with closing(psycopg.connect(url) if url else sqlite3.connect(console.folder / "memory.sqlite3")) as connection:
        return connection.execute(
            f"SELECT count(*) FROM recall_recalled WHERE observation_id = {memory_id}"
        ).fetchone()[0]


def test_mcp_opens_no_stream_that_would_hold_up_a_stop(console, key):
    async def steps(client, call):
        with pytest.raises(MCPError):
            async with client.listen(tools_list_changed=True):
                pass

    with_mcp(console, key, steps)


def test_mcp_needs_a_gateway_key_for_one_agent_and_no_foreign_origin(console, key):
    def status(**headers):
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        return httpx.post(f"{console.url}/mcp", json=body, headers=headers, timeout=120).status_code

    assert status() == status(Authorization="Bearer wrong") == 401
    assert httpx.post(f"{console.url}/mcp", json={}).headers["WWW-Authenticate"] == "Bearer"
    assert status(Authorization=f"Bearer {console.key}") == 403
    assert status(Authorization=f"Bearer {key}", Origin="https://elsewhere.example") == 403
    assert status(Authorization=f"Bearer {key}") == 200


def test_engrams_import_takes_more_than_other_calls(console, key):
    padded = b'\xef\xbb\xbf{"observations": [{"session_id": "s", "title": "t", "content": "Big."}]}' + b" " * 3_000_000
    assert console.http.post(f"/engram/{key}/import", content=padded).json()["observations_imported"] == 1
    assert console.http.post(f"/engram/{key}/observations", content=padded).status_code == 413


@pytest.mark.sqlite_only
def test_the_key_in_engrams_path_is_in_no_log_even_after_a_fault(console, key):
    saved = console.http.post(f"/engram/{key}/prompts", json={"session_id": "s", "content": "Hello."}).json()
    with closing(sqlite3.connect(console.folder / "memory.sqlite3", timeout=30)) as connection:
        with connection:
            connection.execute("UPDATE recall_observation SET extra = '[1]' WHERE id = ?", [saved["id"]])
        paths = [f"/observations/{saved['id']}", "/health", "/nowhere", "/search", ""]
        assert [console.http.get(f"/engram/{key}{path}").status_code for path in paths] == [500, 200, 404, 400, 404]
        with connection:
            connection.execute("UPDATE recall_observation SET extra = NULL WHERE id = ?", [saved["id"]])
    assert "AttributeError" in console.log.read_text() and key[4:] not in console.log.read_text()


@pytest.mark.skipif(not shutil.which("curl"), reason="Install curl to run the examples in the docs")
def test_the_curl_examples_in_the_docs_work(console):
    examples = re.findall(r"```sh\n(call\(\).*?|call .*?|curl .*?)```", (DOCS / "api.md").read_text(), re.DOTALL)
    script = "\n".join(["set -e", *examples]).replace("http://127.0.0.1:8000", console.url)
    done = subprocess.run(["sh", "-c", script], env=os.environ | {"KEY": console.key}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert len(answers) == len(re.findall(r"^call ", script, re.MULTILINE)) > 5
    assert any("Coolify" in answer.get("context", "") for answer in answers)
    assert all(answer.get("id", True) and answer.get("results", True) for answer in answers)


def test_connect_makes_a_key_and_shows_the_first_turn_and_the_first_memory(console, page):
    page.goto("/connect/?client=curl")
    page.get_by_role("button", name="Create key").click()
    token = page.locator("#secret").inner_text()
    expect(page.locator("#settings")).to_contain_text(token)
    expect(page.locator("#arrival")).to_contain_text("Waiting")
    body = {"chat": chat("bea"), "text": "<img src=x onerror=alert(1)> hello"}
    console.http.post("/api/v1/turns", json=body, headers={"Authorization": f"Bearer {token}"})
    expect(page.locator("#arrival")).to_contain_text(body["text"])

    page.get_by_role("link", name="Engram").click()
    page.get_by_role("button", name="Create key").click()
    expect(page.locator("#settings")).to_contain_text("/engram/mck_")
    [entry] = json.loads(page.locator("#settings").inner_text())["plugins"]["entries"].values()
    note = {"session_id": "s", "title": "t", "content": "It works."}
    httpx.post(f"{entry['config']['url']}/observations", json=note, timeout=60)
    expect(page.locator("#arrival")).to_contain_text("It works.")
