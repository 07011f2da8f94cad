"""The rollout pages, a preview and a replay, on a large installation, over HTTP."""

import argparse
import os
import re
import statistics
import tempfile
import time
from html import unescape
from pathlib import Path

import httpx

from tests.benchmarks import crowd
from tests.console import Console, chat, follow

PAGES = [
    "/overview/",
    "/overview/?days=90",
    "/agents/",
    "/agents/main/",
    "/agents/main/lists/allowed/",
    "/agents/main/lists/allowed/?show=unmatched",
    "/agents/main/lists/denied/?q=1499",
    "/agents/main/versions/",
    "/agents/main/versions/2/",
    "/agents/main/people/?person=telegram:100001&other=telegram:100002",
    "/agents/main/openclaw/",
    "/chats/",
    "/chats/?q=garden",
    "/chats/?status=live&sort=name",
    "/chats/?status=paused",
    "/chats/?type=group&sort=oldest&page=20",
    "/chats/5/",
    "/explain/?q=agent:main:telegram:group:-100777",
]
PREVIEWS = {
    "deny one chat": {"denied_chat_ids": ["100001"]},
    "empty the allowlist": {"allowed_chat_ids": []},
    "share every private chat": {"remember_across": "all_private"},
    "both of those": {"allowed_chat_ids": [], "remember_across": "all_private"},
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=1_000_000)
    parser.add_argument("--chats", type=int, default=50_000)
    parser.add_argument("--entries", type=int, default=10_000)
    parser.add_argument("--messages", type=int, default=10_000, help="how many turns have their text stored")
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--folder", type=Path, help="keep the data here, and use it again if it is there")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        console = Console(options.folder or Path(scratch) / "data")
        _fill(console, options)
        with console, httpx.Client(base_url=console.url, follow_redirects=True, timeout=120) as browser:
            console.settle(1800)
            follow(console.sign_in_link(), browser)
            print(f"{options.turns:,} turns, {options.chats:,} chats, {options.entries:,} list entries")
            print(f"The newest {options.messages:,} turns have their text stored and embedded\n")
            print("| What | p50 ms | p95 ms | Target ms |\n|---|--:|--:|--:|")
            _measure(console, browser, options.repeats)


def _fill(console, options):
    os.environ.update(console.env, DJANGO_SETTINGS_MODULE="memoryconsole.settings")
    from memoryconsole.startup import prepared

    with prepared():
        from policies.models import Agent
        from recall.store.statistics import tally_some

        if not Agent.objects.exists():
            crowd.build(turns=options.turns, chats=options.chats, entries=options.entries, messages=options.messages)
        while tally_some():
            pass


def _measure(console, browser, repeats):
    def post(path, **data):
        return browser.post(path, data=data, headers={"X-CSRFToken": browser.cookies["csrftoken"]}).raise_for_status()

    for path in PAGES:
        _row(f"`{path}`", lambda path=path: browser.get(path).raise_for_status(), repeats, 200)
    for name, changes in PREVIEWS.items():
        body = {"url": "/api/v1/agents/main/policy/preview", "json": changes}
        _row(f"Preview call: {name}", lambda body=body: console.http.post(**body).raise_for_status(), 5, 1000)

    post("/agents/main/lists/denied/", text="100002")
    _row("Preview page", lambda: browser.get("/agents/main/draft/").raise_for_status(), 5, 1000)
    stamp = re.search(r'name="stamp" value="(.*?)"', browser.get("/agents/main/draft/").text)[1]
    started, answer = time.perf_counter(), post("/agents/main/draft/replay/", stamp=stamp, turns=1000)
    while state := re.search(r'name="state" value="(.*?)"', answer.text):
        answer = post("/agents/main/draft/replay/", state=unescape(state[1]))
    assert "Replayed 1,000 turns" in answer.text
    print(f"| Replay of 1,000 turns | {1000 * (time.perf_counter() - started):,.0f} | | 20,000 |")

    policy = console.api.call("/agents/main/policy", method="GET")
    for name, size in (("long", None), ("one-entry", 1)):
        console.api.policy(name, **{field: policy[field][:size] for field in ("allowed_chat_ids", "denied_chat_ids")})
        where = chat("100001", agent=name)
        _row(f"A turn, with {name} lists", lambda where=where: console.api.turn("Good morning", where), 200, "")


def _row(name, action, repeats, target):
    action()
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - started))
    p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
    print(f"| {name} | {statistics.median(times):,.1f} | {p95:,.1f} | {target} |", flush=True)
