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


def test_a_failed_message_is_sent_again_as_it_was_and_a_reload_loses_nothing(page):
    draft = page.get_by_role("textbox", name="Message")
    page.get_by_label("Mode").select_option("off")
    draft.fill("Write a story.")
    page.keyboard.press("Enter")
    page.get_by_label("Person").fill("Tom")
    draft.fill("A draft")
    page.get_by_role("button", name="Send again").click()
    expect(page.locator(".pending .markdown")).to_contain_text("Once upon a time !x")
    expect(page.locator(".asked bdi")).to_have_text(["Ana"])
    expect(draft).to_have_value("A draft")
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.locator(".said:not(.pending) .answer")).to_contain_text("Stopped")
    expect(page.locator("#transcript img")).to_have_count(0)

    draft.press("Enter")
    expect(page.locator(".pending .markdown")).to_be_visible()
    draft.fill("Sent meanwhile")
    draft.press("Enter")
    expect(page.locator(".asked").last).to_contain_text("Sent meanwhile")
    page.reload()
    expect(page.locator(".asked .bubble")).to_have_text(["Write a story.", "A draft", "Sent meanwhile"])
    expect(page.locator(".markdown")).to_have_count(2)
    expect(page.locator(".answer").last).to_contain_text("Stopped")
