from pathlib import Path

from playwright.sync_api import expect

from tests.console import chat


def test_an_export_takes_the_filter_that_is_typed_and_enter_only_filters(console, page):
    for person in ("ana", "tom"):
        console.api.turn(f"Words of {person}", chat(person))
    for label, typed, button in [("Person or chat", "ana", "CSV"), ("Words in the message", "ana", "JSON Lines")]:
        page.goto("/turns/")
        page.get_by_label(label).fill(typed)
        with page.expect_download() as download:
            page.get_by_role("button", name=button).click(delay=300)
        text = Path(download.value.path()).read_text()
        assert "Words of ana" in text and "Words of tom" not in text
    page.get_by_label("Words in the message").press("Enter")
    expect(page.locator("#rows tbody tr")).to_have_count(1)
