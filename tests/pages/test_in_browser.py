import json

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.pages.store import MARKUP, NAMES, fill

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}
GRAVE = """async (options) => (await axe.run({resultTypes: ["violations"], ...options})).violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .map((each) => `${each.id}: ${each.nodes[0].html}`)"""
# The other rules read the markup, which is the same at any width and in either theme.
BY_LOOK = {"runOnly": ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]}


def faults(page):
    """What is wrong with the open page, light on a desktop and dark on a phone."""
    page.evaluate(Axe().axe_script)
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    found = page.evaluate(GRAVE, BY_LOOK)
    if spill := page.evaluate("document.documentElement.scrollWidth - innerWidth"):
        found.append(f"{spill} px wider than a phone")
    page.set_viewport_size(DESKTOP)
    page.emulate_media(color_scheme="light")
    found += page.evaluate(GRAVE, {})
    if page.locator("[onerror]").count():
        found.append("text became markup")
    return [f"{page.url}: {each}" for each in found]


def tour(page, pages):
    """Opens each page, and then those that only a link or a form leads to."""
    for url in pages:
        assert page.goto(url).ok, url
        yield
    page.goto("/playground/?agent=main")
    page.get_by_label("Person", exact=True).fill(MARKUP)
    page.get_by_label("Chat id").fill(MARKUP)
    page.get_by_label("Message", exact=True).fill(MARKUP)
    page.keyboard.press("Enter")
    expect(page.locator(".said:not(.pending) .asked .bubble")).to_have_text(MARKUP)
    yield
    page.goto("/chats/?q=onerror&type=direct")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    yield
    page.get_by_role("button", name="Deny").click()
    expect(page.get_by_text("Nothing has changed yet")).to_be_visible()
    yield
    page.goto("/keys/")
    page.get_by_role("link", name="Tie to a person").last.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(MARKUP)
    yield
    page.goto("/import/")
    line = {"agent": "main", "session_key": f"agent:main:explicit:{MARKUP}", "speaker": MARKUP, "text": MARKUP}
    upload = {"name": f"{NAMES[1]}.jsonl", "mimeType": "text/plain", "buffer": json.dumps(line).encode()}
    page.locator("[type=file]").set_input_files(upload)
    page.get_by_role("button", name="Upload and preview").click()
    expect(page.locator(".sample .words")).to_have_text(MARKUP)
    yield
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Password")).to_be_visible()
    yield


def test_every_page_is_accessible_fits_a_phone_and_keeps_text_as_text(console, page):
    def post(path, **form):
        token = next(each["value"] for each in page.context.cookies() if each["name"] == "csrftoken")
        response = page.request.post(path, form=form, headers={"X-CSRFToken": token}, max_redirects=0)
        assert response.status < 400, path
        return response.headers.get("location")

    page.emulate_media(reduced_motion="reduce")
    found = []
    for _ in tour(page, fill(console.api, post)):
        page.wait_for_load_state()
        found += faults(page)
    missing = page.context.new_page()  # Apart, because the browser logs a 404 as an error.
    assert missing.goto("/nowhere/").status == 404
    found += faults(missing)
    assert not found, "\n".join(found)
