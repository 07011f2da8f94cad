import pytest
from playwright.sync_api import expect

from tests.console import Console
from tests.model_server import ModelServer, fails, says


@pytest.fixture
def console(tmp_path):
    answers = fails(401), says("Once upon a time ![x](https://example.com/x.png)", finish="hang")
    with (
        ModelServer(*answers) as model,
        Console(tmp_path / "data", MODEL_URL=model.url, MODEL="m").start("--demo") as made,
    ):
        yield made


def test_a_failed_message_is_sent_again_and_its_reply_is_stopped(page):
    page.get_by_role("textbox", name="Message").fill("Write a story.")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Send again").click()
    expect(page.locator(".pending .markdown")).to_contain_text("Once upon a time !x")
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.locator(".said:not(.pending) .answer").last).to_contain_text("Stopped")
    expect(page.locator("#transcript img")).to_have_count(0)
