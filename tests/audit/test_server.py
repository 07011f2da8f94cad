"""Through a running server, and a browser."""

import json
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect

from tests.audit.traces import in_files
from tests.console import Console, chat, wait_for


@pytest.fixture(scope="module")
def console(tmp_path_factory):
    """Without the demo or an embedding model, which only take time here."""
    with Console(tmp_path_factory.mktemp("console") / "data", EMBEDDING_MODEL=os.devnull) as running:
        yield running


def history(console, tmp_path, agent, count):
    """Imports messages of Zelda's, each between two of Tom's. Gives the file."""
    lines = [
        chat(who, agent=agent) | {"id": str(n), "text": f"Day {n}: {word}{n} " + "and so on " * (n % 23)}
        for n in range(count)
        for who, word in [("zelda77", f"{agent}quokk"), ("tom", "ordinary")]
    ]
    (file := tmp_path / "history.jsonl").write_text("\n".join(map(json.dumps, lines)))
    console.run("import", file)
    return file


@pytest.mark.sqlite_only
def test_an_erasure_cut_short_by_a_kill_finishes_leaves_no_byte_and_outlasts_an_import(console, tmp_path):
    file, person = history(console, tmp_path, "killed", 400), {"agent": "killed", "person": "telegram:zelda77"}

    def left():
        return console.api.call("/erasures", person | {"dry_run": True})

    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(console.folder / "memory.sqlite3")) as reader:
        reader.executescript("BEGIN; SELECT * FROM policies_agent")  # An open read keeps it from finishing too soon.
        erasing = pool.submit(console.api.call, "/erasures", person)
        wait_for(lambda: left()["memories"] < 400)
        assert console.api.tell("Turns go on meanwhile", chat("tom", agent="killed"))
        console.process.kill()
        assert isinstance(erasing.exception(), httpx.TransportError)
    console.stop()
    console.start()
    wait_for(lambda: not left()["identities"] and not in_files(console.folder, "killedquokk", "zelda77"))
    console.run("import", file)
    assert left()["memories"] == 0
    assert console.api.call("/erasures", person | {"person": "telegram:tom", "dry_run": True})["memories"] == 401


def test_the_server_enforces_retention(console):
    where = chat(agent="brief")
    old = console.api.tell("The wombatburrow is mine", where, at="2020-01-01T00:00:00Z")
    fresh = console.api.tell("This is new", where)
    console.api.policy("brief", retention_days=30)
    wait_for(lambda: not console.api.get(old, where))
    assert console.api.get(fresh, where)


def test_a_ticket_from_the_search_box_to_the_erasure(console, page):
    api, before, now = console.api, chat("4711", agent="desk", sender_name="Ines Duarte"), chat("4711", "s2", "desk")
    api.turn("/active-memory off", before)
    api.turn("I have a sesame allergy", before)
    api.turn("My dog is called Xylophant", now)
    api.turn("What did I tell you about my allergy?", now)

    page.goto("/erasures/")
    page.keyboard.press("/")
    page.keyboard.type("ines duarte\n")
    page.get_by_role("link", name="telegram:4711").click()
    page.get_by_role("link", name="What did I tell you about my allergy?").first.click()
    page.wait_for_url("**/turns/*/")
    page.keyboard.press("w")
    page.keyboard.type("sesame\n")
    expect(page.locator("#answers")).to_contain_text("memory is paused here")

    page.get_by_role("link", name="telegram:4711").click()
    page.get_by_role("link", name="Erase…").click()
    expect(page.locator(".stat").first).to_contain_text("2")
    page.get_by_role("button", name="Request the erasure").click()
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("Nothing is left of it")).to_be_visible()
    assert in_files(console.folder, "xyloph", "duarte") == set()


def test_the_live_tail_and_the_review_queue_by_keyboard(console, page):
    api = console.api
    api.tell("I have a severe peanut allergy", chat(agent="tail"))
    with page.expect_websocket():
        page.goto("/turns/?agent=tail&live=1")
    older, newer = (api.turn("What did I say about my peanut allergy?", chat("ana", s, "tail"))["id"] for s in "ab")
    expect(page.locator("#rows tbody tr")).to_have_count(2)

    page.goto("/reviews/?agent=tail")
    page.keyboard.press("c")
    page.keyboard.type("Spot on")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=f"Turn {older}")).to_be_visible()
    page.wait_for_load_state()
    page.keyboard.press("3")
    expect(page.get_by_role("heading", name="Nothing more to review")).to_be_visible()
    page.goto("/reviews/?agent=tail&verdict=helpful")
    expect(page.locator(f'tr[data-href="/turns/{newer}/"]')).to_contain_text("Spot on")
