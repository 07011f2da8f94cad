"""The sub-agent, the Model page and the playground against llama.cpp. So small a model may answer anything."""

import pytest
from playwright.sync_api import expect

from recall import llm
from recall.turn.lanes.subagent.toolbox import TOOLS
from tests.console import Console, chat
from tests.llama import llama as llama

STORED = "We rejected Coolify because it needs too much RAM."
SLOW = 180_000


@pytest.fixture(scope="module")
def console(llama, tmp_path_factory):
    folder = tmp_path_factory.mktemp("console") / "data"
    with Console(folder, MODEL_URL=llama.url, MODEL=llama.model).start("--demo") as running:
        running.api.policy(mode="always", timeout_ms=120_000)
        yield running


def test_it_takes_a_tool_call_back_and_reads_the_result(llama):
    call = llm.ToolCall("call_1", "memory_search", '{"query": "cat"}')
    asked = [{"role": "user", "content": "What is my cat called?"}, llm.Reply(tool_calls=[call]).message()]
    short, long = (
        llm.ask(llama, [*asked, call.result("Miso. " * count)], tools=TOOLS, max_tokens=8, seconds=SLOW / 1000)
        for count in (1, 20)
    )
    assert long.prompt_tokens > short.prompt_tokens and 0 < short.completion_tokens <= 8


def test_a_sub_agents_turn_is_recorded_and_erased_with_what_it_read(console):
    memory = console.api.tell(STORED, chat(session="old"))
    turn = console.api.turn("Why did we reject Coolify?")
    steps = console.api.record(turn)["detail"]["steps"]
    assert [step["kind"] for step in steps[:2]] == ["search", "model"]
    assert steps[0]["results"][0]["id"] == memory and steps[1]["prompt_tokens"] > 100
    assert steps[-1]["kind"] == "answer" and steps[-1]["text"]
    assert STORED in turn["context"] or steps[-1]["verdict"] == "none"

    console.api.call("/erasures", {"agent": "main", "memory_id": memory})
    assert "RAM" not in str(console.api.record(turn))


def test_the_model_page_connects(page):
    page.goto("/model/")
    page.get_by_role("button", name="Test connection").click()
    expect(page.locator("#result")).to_contain_text("Connected. small", timeout=SLOW)


def test_the_playground_streams_a_reply_and_keeps_it(page):
    page.get_by_role("textbox", name="Message").fill("Say hello in one word.")
    page.keyboard.press("Enter")
    reply = page.locator(".said:not(.pending) .markdown").last
    expect(reply).not_to_be_empty(timeout=SLOW)
    words = reply.inner_text()
    page.reload()
    expect(reply).to_have_text(words, use_inner_text=True)
