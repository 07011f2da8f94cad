"""Stand-ins for servers that each speak the protocol in a way of their own."""

import socketserver
import threading

import pytest

from recall import llm
from tests.console import chat, free_port
from tests.model_server import depending, fails, streams

QUESTION = "Why did we reject Coolify?"
SUMMARY = "The user rejected Coolify as it needs too much RAM."


@pytest.fixture(autouse=True)
def _memory(api):
    api.tell("We rejected Coolify because it needs too much RAM.", chat(session="old"))


def search(id, query):
    return {"id": id, "type": "function", "function": {"name": "memory_search", "arguments": f'{{"query": "{query}"}}'}}


def thinking(*pieces):
    return {"type": "thinking", "thinking": [{"type": "text", "text": piece} for piece in pieces]}


CALL = search("a", "RAM")
SIGNED = CALL | {"extra_content": {"google": {"thought_signature": "c2ln"}}}
DETAILS = [{"type": "reasoning.text", "text": "Hm"}, {"type": "reasoning.encrypted", "data": "e30="}]


def test_no_openai_variable_of_the_machine_reaches_the_server(api, model, settings, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "of-this-machine")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: of-this-machine\nAuthorization: Bearer of-this-machine")
    llm.http.client_for.cache_clear()
    settings.MODEL_KEY = ""
    api.turn(QUESTION)
    assert model.headers and "of-this-machine" not in str(model.headers)


@pytest.mark.parametrize(
    ("deltas", "message"),
    [
        pytest.param(
            [{"reasoning_content": "Let me ", "content": None}, {"reasoning_content": "look."}, {"tool_calls": [CALL]}],
            {"reasoning_content": "Let me look."},
            id="DeepSeek",
        ),
        pytest.param([{"tool_calls": [SIGNED]}], {"tool_calls": [SIGNED]}, id="Gemini"),
        pytest.param(
            [*({"reasoning_details": [each]} for each in DETAILS), {"tool_calls": [CALL], "refusal": None}],
            {"reasoning_details": DETAILS},
            id="OpenRouter",
        ),
        pytest.param(
            [{"content": [thinking("H")]}, {"content": [thinking("m")]}, {"content": "Wait.", "tool_calls": [CALL]}],
            {"content": [thinking("H", "m"), {"type": "text", "text": "Wait."}]},
            id="Mistral",
        ),
    ],
)
def test_the_assistants_message_goes_back_as_it_came(api, model, deltas, message):
    model.script(streams(*deltas, finish="tool_calls"), SUMMARY)
    assert SUMMARY in api.turn(QUESTION)["context"]
    assert model.requests[1]["messages"][2] == {"role": "assistant", "content": "", "tool_calls": [CALL]} | message


def test_a_field_that_the_server_sends_but_does_not_take_back_is_left_out(api, model):
    strict = depending(lambda body: fails(400, "'channel' is unsupported") if "analysis" in str(body) else SUMMARY)
    model.script(streams({"channel": "analysis", "tool_calls": [CALL]}), strict)
    assert SUMMARY in api.turn(QUESTION)["context"]


@pytest.mark.parametrize("index", [{"index": 0}, {}])
@pytest.mark.parametrize("ids", ["abcdef", [""] * 6])
def test_parallel_calls_stay_apart_whatever_their_index_and_each_gets_a_result(api, model, index, ids):
    deltas = []
    for number, id in enumerate(ids):
        deltas += [
            {"tool_calls": [{"id": id, "function": {"name": "memory_search", "arguments": '{"query": '}} | index]},
            {"tool_calls": [{"function": {"arguments": f'"q{number}"}}'}} | index]},
        ]
    model.script(streams(*deltas), SUMMARY)
    api.turn(QUESTION)
    asked, *results = model.requests[1]["messages"][2:]
    assert [each["function"] for each in asked["tool_calls"]] == [search("", f"q{n}")["function"] for n in range(6)]
    assert len({each["id"] for each in asked["tool_calls"]} & {each["tool_call_id"] for each in results}) == 6
    assert [each["content"].startswith("Refused") for each in results] == [False] * 4 + [True] * 2


def test_content_as_a_list_is_read_without_its_thoughts(api, model):
    model.script(streams({"content": [thinking("NONE")]}, {"content": [{"type": "text", "text": SUMMARY}]}))
    assert SUMMARY in api.turn(QUESTION)["context"]


@pytest.mark.parametrize(
    ("scheme", "exempt", "tunnels"), [("https", "", 1), ("https", "127.0.0.1", 0), ("http", "", 0)]
)
def test_only_an_https_server_is_reached_through_the_proxy(api, settings, monkeypatch, scheme, exempt, tunnels):
    asked, target = set(), f"127.0.0.1:{free_port()}"

    class Refusing(socketserver.StreamRequestHandler):
        def handle(self):
            asked.add(self.rfile.readline().decode().strip())

    with socketserver.TCPServer(("127.0.0.1", 0), Refusing) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01]).start()
        for name in ("https_proxy", "http_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.server_address[1]}")
        monkeypatch.setenv("no_proxy", exempt)
        settings.MODEL_URL = f"{scheme}://{target}/v1"
        try:
            api.turn(QUESTION)
        finally:
            proxy.shutdown()
    assert list(asked) == [f"CONNECT {target} HTTP/1.1"] * tunnels
