import logging
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product

import httpx
import pytest
from playwright.sync_api import expect
from websockets.exceptions import ConnectionClosed, InvalidStatus

from memoryconsole.access.roles import Role
from memoryconsole.serving import limits, logs, outages
from recall.capacity import Line
from tests.console import Console, chat, wait_for
from tests.model_server import ModelServer, fails
from tests.production import fuzzing, services
from tests.production.services import metric, signed_in

METRICS_KEY = "m" * 32
QUESTION = {"chat": chat(session="later"), "text": "What did I say about the aubergine?"}


@pytest.fixture(scope="module")
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="module")
def console(tmp_path_factory, model):
    settings = {"MODEL_URL": model.url, "MAX_IN_FLIGHT": 4, "RATE_LIMIT": 150, "MAX_UPLOAD_MB": 8, "LOG_LEVEL": "info"}
    with Console(tmp_path_factory.mktemp("operating") / "data", METRICS_KEY=METRICS_KEY, **settings) as console:
        console.api.tell("The aubergine is in the shed")
        console.api.policy(timeout_ms=120_000)
        console.browser = signed_in(console)
        yield console


@contextmanager
def held_turns(console, model, count):
    """Turns that wait for the model until the block ends. Then it fails them."""
    released = threading.Event()
    model.script(lambda wire: released.wait(120) and wire.answer(fails(401)))
    with ThreadPoolExecutor(count) as pool:
        turns = [pool.submit(console.api.call, "/turns", QUESTION) for _ in range(count)]
        try:
            wait_for(lambda: len(model.requests) == count)
            yield turns
        finally:
            released.set()


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def test_metrics_take_a_key_and_count_turns(console):
    console.api.turn("/active-memory status")
    gateway = console.run("key", "create", "gateway", "--role", "gateway").stdout.strip()
    answers = [console.http.get("/metrics", headers=bearer(key)) for key in ("nope", gateway, METRICS_KEY)]
    assert [answer.status_code for answer in answers] == [401, 403, 200]
    assert httpx.get(f"{console.url}/metrics", timeout=60).status_code == 401
    assert 'memoryconsole_turns_total{outcome="command"} 1.0' in answers[2].text


def test_the_log_holds_no_text_key_or_token(console):
    console.http.get(f"/engram/{console.key}/search?q=aubergine")
    console.http.get("/sign-in/one-time-token/", headers={"Host": "aubergine.example"})
    console.http.post("/api/v1/turns", content='{"aubergine"')
    log = wait_for(lambda: "POST api 422" in (text := console.log.read_text()) and text)
    assert "MEMORYCONSOLE_ALLOWED_HOSTS" in log
    assert not any(private in log for private in ("aubergine", console.key, "one-time-token"))


@pytest.mark.parametrize("name", ["recall.turn.flow", "daphne.server"])
def test_a_traceback_keeps_its_place_and_loses_its_words(name):
    private, key = "my salary is 61k", "mck_" + "1f" * 24
    try:
        try:
            int(private)
        except ValueError as error:
            raise KeyError(private) from error
    except KeyError as error:
        arguments, raised = (error, f"/engram/{key}/ /sign-in/one-time/ {key}"), (KeyError, error, error.__traceback__)
    line = logs.Formatter().format(logging.LogRecord(name, logging.ERROR, "", 1, "Failed: %s at %s", arguments, raised))
    assert all(kept in line for kept in ("Failed", "ValueError", "KeyError", "int(private)"))
    assert not any(lost in line for lost in (private, key, "one-time"))


@pytest.mark.parametrize(
    ("path", "limit"), [("/api/v1/turns", 2), ("/sign-in/", 2), ("/import/", 8), ("/v1/chat/completions", 32)]
)
def test_a_huge_body_is_refused_before_it_is_sent(console, path, limit):
    with socket.create_connection(("127.0.0.1", httpx.URL(console.url).port), timeout=30) as wire:
        wire.sendall(f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {10**11}\r\n\r\n".encode())
        answer = wire.recv(4096).decode()
    assert answer.startswith("HTTP/1.1 413") and f"limit of {limit} MB" in answer
    assert ('{"error": {"message": ' in answer) == path.startswith("/v1/")


@pytest.mark.parametrize(
    ("status", "detail", "words"),
    [
        (503, limits.OVERLOADED, "The server has more work than it can take."),
        (503, outages.LOST, "The database cannot be reached just now."),
        (503, outages.BUSY, "The database is too busy just now."),
        (503, outages.FULL, "The disk is full."),
        (429, "rate: more than the limit of 5 requests a minute", "has sent more than the limit of 5 requests"),
    ],
)
def test_a_browser_is_refused_with_a_page_that_needs_no_database(status, detail, words):
    assert words in limits.refusal(status, detail, accept="text/html,*/*").text


def test_a_form_and_htmx_both_show_why_they_were_refused(console, page):
    tab = page.context.new_page()  # Apart, because the browser logs a refusal as an error.
    tab.goto("/connect/?client=curl")
    too_much = "form => form.elements.csrfmiddlewaretoken.value = 'x'.repeat(2 ** 21)"
    tab.locator("#steps form").evaluate(too_much)
    tab.get_by_role("button", name="Create key").click()
    expect(tab.locator("#toast")).to_have_text("What you sent is larger than the limit of 2 MB.")
    tab.locator("#steps form").evaluate("form => form.submit()")
    expect(tab.locator(".card")).to_contain_text("larger than the limit of 2 MB")
    expect(tab.locator(".card")).to_have_css("border-top-style", "solid")


def test_a_body_of_no_stated_length_is_held_to_the_limit_too(console):
    assert console.http.post("/api/v1/turns", content=iter([b" " * 2**20] * 3)).status_code == 413
    assert console.http.post("/api/v1/turns", content="[" * 100_000).status_code == 422


def test_overload_is_a_503_at_once_and_spares_the_other_interfaces(console, model):
    with held_turns(console, model, 4) as slow:
        wait_for(lambda: metric(console, "memoryconsole_requests_in_flight") == 5)
        refused = console.http.post("/api/v1/turns", json=QUESTION)
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert [each.result()["outcome"] for each in slow] == ["unavailable"] * 4
    assert console.api.search("aubergine")


@pytest.mark.parametrize("path", ["/api/v1/turns/1", "/engram/{key}/health", "/mcp"])
def test_a_key_over_the_rate_is_told_how_long_to_wait_however_it_is_spelled(console, path):
    key = console.run("key", "create", "greedy", "--role", "gateway", "--agent", "main").stdout.strip()
    spellings = ["".join(letters) for letters in product(*zip("bearer", "BEARER", strict=True))]
    headers = ({"Authorization": f"{scheme} {key}"} for scheme in spellings * 5)
    asked = (
        console.http.request("DELETE" if path == "/mcp" else "GET", path.format(key=key), headers=each)
        for each in headers
    )
    refused = next(answer for answer in asked if answer.status_code == 429)
    assert 0 < int(refused.headers["Retry-After"]) <= 61
    assert console.api.search("aubergine")


def test_wrong_keys_share_one_rate_and_spare_the_right_ones(console):
    assert 429 in (console.http.get("/api/v1/turns/1", headers=bearer(number)).status_code for number in range(310))
    assert console.api.search("aubergine")


def test_the_rate_is_counted_anew_each_minute(settings, monkeypatch):
    settings.RATE_LIMIT, rate, clock = 1, limits.Rate(), iter([100, 130, 130, 160])
    monkeypatch.setattr(limits, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    assert [rate.exceeded_by(7), rate.exceeded_by(7), rate.seconds_left(), rate.exceeded_by(7)] == [
        False,
        True,
        31,
        False,
    ]


def test_a_line_serves_in_order_and_gives_up_in_time():
    line, served = Line(1), []
    assert line.enter() and not line.enter(patience=0.01)
    threads = [threading.Thread(target=lambda n=n: (line.enter(), served.append(n), line.leave())) for n in range(5)]
    for number, thread in enumerate(threads, 1):
        thread.start()
        wait_for(lambda number=number: len(line._waiting) == number)
    line.leave()
    assert line.enter() and served == [0, 1, 2, 3, 4]


def test_pages_forbid_inline_scripts(console):
    policy = console.browser.get("/turns/").headers["Content-Security-Policy"]
    assert "script-src 'self';" in policy and "frame-ancestors 'none'" in policy


@pytest.mark.parametrize("origin", ["https://elsewhere.example", "http://127.0.0.1:3000", "null"])
def test_a_socket_from_another_origin_is_refused(console, origin):
    with pytest.raises(InvalidStatus):
        services.socket(console, console.browser, origin=origin)


@pytest.mark.parametrize("path", ["/ws/live/", "/ws/playground/"])
def test_signing_out_closes_an_open_socket(console, path):
    browser = signed_in(console)
    browser.get("/turns/")
    with services.socket(console, browser, path) as socket, pytest.raises(ConnectionClosed) as closed:
        browser.post("/sign-out/", headers={"X-CSRFToken": browser.cookies["csrftoken"]})
        while socket.recv(30):
            pass
    assert closed.value.rcvd.code == 4403


def test_a_removed_user_loses_an_open_socket(console):
    form = {"csrfmiddlewaretoken": console.browser.get("/users/").cookies["csrftoken"]}
    page = console.browser.post("/users/", data=form | {"username": "tom", "role": Role.SUPPORT.value}).text
    with services.socket(console, signed_in(console, "tom")) as socket, pytest.raises(ConnectionClosed) as closed:
        console.browser.post(re.search(r"/users/\d+/remove/", page)[0], data=form)
        while socket.recv(30):
            pass
    assert closed.value.rcvd.code == 4403


def test_a_stop_finishes_the_turn_in_flight(console, model):
    with held_turns(console, model, 1) as [turn]:
        console.process.terminate()
        wait_for(lambda: "status" not in (console.health() or {}))
    assert turn.result()["outcome"] == "unavailable"
    assert console.process.wait(60) == 0 and "Traceback" not in console.log.read_text()
    assert console.start().api.record(turn.result())["text"] == QUESTION["text"]


def test_schemathesis_finds_no_500(tmp_path):
    assert "no 500" in fuzzing.run(tmp_path / "data", examples=8, phases="fuzzing")
