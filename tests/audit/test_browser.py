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


def test_back_after_an_answer_shows_the_whole_page(console, page):
    console.api.tell("I have a severe peanut allergy", chat("bo"))
    turn = console.api.turn("What did I say about my allergy?", chat("bo", "s2"))
    page.goto(f"/turns/{turn['id']}/")
    page.get_by_label("What it should have remembered").fill("allergy")
    page.keyboard.press("Enter")
    page.locator(".answer blockquote a").first.click()
    expect(page.get_by_role("heading", name="Where did it go?")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name=f"Turn {turn['id']}")).to_be_visible()
    expect(page.locator(".answer")).to_contain_text("It was recalled")


def test_exposure_loads_by_itself_and_says_when_there_is_none(console, page):
    api, url = console.api, "/people/person/?agent=shop&person=telegram:cy"
    told = api.tell("My locker code is 4711", chat("cy", agent="shop"))
    page.goto(url)
    expect(page.get_by_text("reached nobody else")).to_be_visible()
    api.policy("shop", remember_across="all_private")
    api.get(told, chat("di", agent="shop"))
    page.reload()
    expect(page.locator("#exposure")).to_contain_text("telegram:di")
    expect(page.get_by_text("reached nobody else")).to_be_hidden()
