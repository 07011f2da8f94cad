from playwright.sync_api import expect

from memoryconsole.playground import demo
from tests.console import wait_for

QUESTION = "What did I tell you about my locker code?"


def say(page, text):
    count = page.locator(".said").count()
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator(".said:not(.pending)")).to_have_count(count + 1)


def reset(page):
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Reset demo").click()
    expect(page.get_by_role("heading", name="Watch an agent remember")).to_be_visible()


def test_a_fact_is_told_recalled_in_a_new_session_and_skipped_once_the_chat_is_denied(page, console):
    panel = page.locator(".panel:visible")
    page.get_by_label("Chat id", exact=True).fill("gym-42")
    say(page, "My locker code at the climbing gym is 4417.")
    console.settle()
    page.get_by_role("button", name="New session").click()
    say(page, QUESTION)
    expect(panel.locator(".hidden-context")).to_contain_text("4417")
    expect(panel.locator(".flow [aria-current]")).to_have_text("Recalled")
    expect(page.locator(".answer").last).to_contain_text("4417")

    playground = page.url
    page.goto("/agents/demo/lists/denied/")
    page.get_by_label("Add ids").fill("GYM-42")
    page.get_by_role("button", name="Add to draft").click()
    page.get_by_role("link", name="Preview and publish").click()
    page.get_by_role("button", name="Publish version").click()
    wait_for(lambda: "GYM-42" in console.api.policy("demo")["denied_chat_ids"])
    page.goto(playground)
    expect(page.locator(".said")).to_have_count(2)
    say(page, QUESTION)
    expect(panel.locator(".verdict")).to_contain_text("The chat is denied")
    expect(page.locator(".answer").last).not_to_contain_text("4417")

    page.locator(".asked").first.click()
    expect(panel.locator(".flow [aria-current]")).to_have_text("Not about the past")
    page.get_by_role("button", name="Reset demo").click()  # Its question is declined.
    page.reload()
    expect(page.locator(".said")).to_have_count(3)
    reset(page)


def test_a_scene_plays_a_memory_opens_and_a_dropped_socket_comes_back(page, console):
    sockets, checks = [], []
    page.route_web_socket("**/ws/playground/", lambda socket: (sockets.append(socket), socket.connect_to_server()))
    page.reload()
    console.settle()
    page.get_by_role("button", name="Why we said no").click()
    expect(page.locator(".said:not(.pending)")).to_have_count(1)
    page.locator(".panel:visible .weighed", has_text="patch the server").get_by_role("link").click()
    expect(page.get_by_role("dialog")).to_contain_text("nobody wants to be on call")
    page.keyboard.press("Escape")

    # Before it reconnects, the page checks that it is signed in. Holding that keeps it offline for long enough to see.
    page.route(lambda url: url == page.url, lambda route: checks.append(route), times=1)
    sockets[0].close()
    wait_for(lambda: page.locator("#offline").is_visible() and checks)
    checks[0].continue_()
    say(page, "I’m about to deploy to production.")
    expect(page.locator(".answer").last).to_contain_text("database snapshot")
    expect(page.locator("#offline")).to_be_hidden()

    page.get_by_role("textbox", name="Message").fill("x" * 9000)
    page.keyboard.press("Enter")
    expect(page.locator("#notice")).to_contain_text("at most 8,000 characters")
    expect(page.get_by_role("textbox", name="Message")).to_have_value("x" * 9000)
    reset(page)


def test_no_scene_hides_its_title_on_a_small_screen_with_a_wide_font(page):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.evaluate("Object.assign(document.body.style, {fontFamily: 'monospace', letterSpacing: '2px'})")
    spilled = "titles => titles.filter(title => title.scrollWidth > title.clientWidth).length"
    assert page.locator(".scene-cards strong").count() == len(demo.SCENES)
    assert page.locator(".scene-cards strong").evaluate_all(spilled) == 0


def test_the_picture_follows_a_scene_and_then_the_person_in_the_controls(page, console):
    picture = page.get_by_role("region", name="What the agent knows")
    console.settle()
    page.get_by_role("button", name="Things change").dblclick()
    expect(page.locator(".said:not(.pending)")).to_have_count(3)
    expect(picture.locator("s", has_text="I live in Porto.")).to_be_visible()
    page.get_by_label("Person", exact=True).fill("Zoe")
    say(page, "I am allergic to peanuts.")
    expect(picture).to_contain_text("I am allergic to peanuts.")
    expect(picture).not_to_contain_text("Lisbon")
    reset(page)
