"""All that is not memory passes through as it is."""

import json
import threading
from contextlib import ExitStack

import openai
import pytest

from tests.console import wait_for
from tests.model_server import fails, says, sends, silence
from tests.proxy.conftest import messages

FACT, QUESTION = "My locker code at the climbing gym is 44-17.", "What is my locker code at the climbing gym?"


def stream(proxy, text):
    return proxy.openai.chat.completions.create(model="m", messages=messages(text), user=proxy.user, stream=True)


def test_unknown_fields_pass_both_ways(proxy):
    proxy.turn(FACT)
    answer = '{"choices": [{"message": {"content": "It is 44-17.", "x": 1.10}}],  "usage": {"own": 7}, "new": null}'
    proxy.model.script(sends(answer, x_request_id="r-1"))
    fields = {"model": "any", "seed": 2**70, "odd": {"half": "\ud83d", "none": None}, "tools": [{"type": "custom"}]}
    response = proxy.post({"role": "user", "content": QUESTION, "name": "Ana"}, **fields)
    assert (response.text, response.headers["X-Request-Id"]) == (answer, "r-1")
    [sent] = proxy.model.requests
    assert fields.items() <= sent.items() and sent["user"] == proxy.user
    assert sent["messages"][0]["name"] == "Ana" and "44-17" in proxy.prompt
    assert proxy.record(response)["reply_text"] == "It is 44-17."


def test_a_stream_passes_byte_for_byte_however_it_is_cut(proxy):
    events = [json.dumps({"choices": [{"delta": {"content": word}}]}, ensure_ascii=False) for word in ("Olá ", "京都")]
    whole = f": ping\r\n\r\ndata:{events[0]}\r\n\r\ndata: [7]\n\ndata: {events[1]}\n\ndata: [DONE]\n\n".encode()

    def byte_by_byte(wire):
        wire.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for start in range(len(whole) + 1):
            wire.chunk(whole[start : start + 1])

    proxy.model.script(byte_by_byte)
    response = proxy.post(FACT, stream=True)
    assert (response.content, proxy.record(response)["reply_text"]) == (whole, "Olá 京都")


def test_a_stream_arrives_as_it_is_written(proxy):
    proxy.model.script(says("One two three", hold=(seen := threading.Event())))
    chunks = stream(proxy, FACT)
    next(each for each in chunks if each.choices[0].delta.content == "two ")
    assert proxy.stored() == [FACT]
    seen.set()
    assert list(chunks)[-1].usage.completion_tokens == 3
    assert proxy.stored() == [FACT, "One two three"]


@pytest.mark.parametrize("status", [400, 401, 429, 500])
@pytest.mark.parametrize("streamed", [False, True])
def test_an_error_keeps_its_status_words_and_headers_but_not_our_key(proxy, status, streamed):
    proxy.model.script(fails(status, "Not with upstream-key", retry_after="7"))
    response = proxy.post(FACT, stream=streamed)
    assert (response.status_code, response.headers["Retry-After"]) == (status, "7")
    assert response.json() == {"error": {"message": "Not with ..."}}
    assert (len(proxy.model.requests), proxy.stored()) == (1, [FACT])


def test_a_stream_that_breaks_off_is_an_error_for_the_client(proxy):
    proxy.model.script(says("Half a", finish="break"))
    with pytest.raises(openai.APIError, match="broke off"):
        list(stream(proxy, FACT))


def test_a_redirect_is_followed_by_nobody(proxy):
    proxy.model.script(sends("", status=307, location=f"{proxy.model.url}/chat/completions"))
    response = proxy.post(FACT)
    assert (response.status_code, "Location" in response.headers, len(proxy.model.requests)) == (502, False, 1)


def test_hanging_up_cancels_the_call_and_keeps_what_was_written(proxy):
    proxy.model.script(says("So far", finish="hang"))
    with stream(proxy, FACT) as chunks:
        next(each for each in chunks if each.choices[0].delta.content == "far")
    wait_for(lambda: proxy.model.hung_up and proxy.stored() == [FACT, "So far"])


@pytest.mark.parametrize("mode", ["off", "always"], ids=["the model's call", "the sub-agent's call"])
def test_hanging_up_before_any_answer_cancels_the_call(proxy, mode):
    proxy.turn(FACT)
    proxy.model.script(silence)
    proxy.console.api.policy(mode=mode, timeout_ms=120_000)
    try:
        with proxy.dial(QUESTION):
            wait_for(lambda: proxy.model.requests)
        wait_for(lambda: proxy.model.hung_up and QUESTION in proxy.stored())
    finally:
        proxy.console.api.policy(mode="off")
    assert len(proxy.model.requests) == 1


def test_other_chats_go_on_beside_200_open_streams(proxy):
    proxy.model.script(*[says("Wait", finish="hang")] * 200, "Noted.")
    with ExitStack() as streams:
        for number in range(200):
            streams.enter_context(proxy.dial("Hello", user=f"{proxy.user}-{number}", stream=True))
        wait_for(lambda: len(proxy.model.requests) == 200)
        assert proxy.turn(FACT)["reply_text"] == "Noted."
        assert proxy.console.api.turn("Hello")["outcome"] == "deep_off"
    wait_for(lambda: len(proxy.model.hung_up) == 200)


def test_the_model_server_gets_its_own_key_and_nothing_of_the_callers_or_the_machines(proxy):
    proxy.model.script(sends("{}", set_cookie="seen=1"))
    own = {"Api-Key": proxy.key, "Cookie": "sessionid=1", "OpenAI-Organization": "org-caller", "X-Memory-Session": "s"}
    for _ in range(2):
        assert "Set-Cookie" not in proxy.post(FACT, headers=own).headers
    assert proxy.model.requests[1]["authorization"] == "Bearer upstream-key"
    assert not any(
        word in str(proxy.model.headers).lower() for word in ("mck_", "cookie", "org-", "machine", "x-memory")
    )


def test_a_request_with_no_user_message_is_the_model_servers_to_judge(proxy):
    for said in ([], [{"role": "system", "content": "Go"}], [{"role": "user", "content": None}, {"role": 7}]):
        assert proxy.post(messages=said).status_code == 200
        assert proxy.model.requests[-1]["messages"] == said


def test_the_models_are_the_servers(proxy):
    assert [each.id for each in proxy.openai.models.list()] == ["scripted"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("{", "body: not JSON"),
        ("[" * 100_000, "body: not JSON"),
        ("[]", "messages:"),
        ('{"messages": ["hi"]}', "messages:"),
        (json.dumps({"messages": [], "user": "x" * 257}), "user:"),
        ('{"messages": [], "user": "a\\u0000"}', "user:"),
    ],
    ids=["cut", "deep", "list", "strings", "long user", "NUL"],
)
def test_a_bad_request_is_told_what_is_wrong(proxy, body, cause):
    response = proxy.http.post("/chat/completions", content=body)
    assert (response.status_code, response.json()["error"]["message"][: len(cause)]) == (400, cause)


def test_other_paths_say_what_is_served(proxy):
    with pytest.raises(openai.NotFoundError, match="POST /v1/chat/completions and GET /v1/models"):
        proxy.openai.responses.create(model="m", input="Hello")
    assert proxy.http.get("/chat/completions").status_code == 405


def test_only_a_proxy_key_is_let_in(proxy):
    for key, status in (("mck_wrong", 401), (proxy.console.key, 403)):
        headers = {"Authorization": f"Bearer {key}"}
        assert proxy.post(FACT, headers=headers).status_code == status
        assert proxy.http.get("/models", headers=headers).status_code == status
    assert not proxy.model.requests
