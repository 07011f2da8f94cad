import re

from playwright.sync_api import expect

from tests.console import group

QUESTION = "Why did we reject Coolify?"


def test_an_operator_shadows_allows_two_groups_previews_replays_publishes_and_restores(console, page):
    api = console.api
    ops, dev, sales = (group(name, agent="team") for name in ("ops", "dev", "sales"))
    api.policy("team", allowed_chat_types=["direct", "group"])

    def ask(where):
        console.settle()
        return api.turn(QUESTION, where, history_length=0)

    def publish(note):
        page.get_by_label("Note").fill(note)
        page.get_by_role("button", name="Publish version").click()
        expect(page.get_by_text("The next turn obeys it")).to_be_visible()

    page.goto("/agents/team/")
    page.get_by_role("button", name="Many people").click()
    page.get_by_label("Shadow mode").check()
    page.get_by_role("button", name="Preview changes").click()
    publish("Start in shadow")
    for where in (ops, dev, sales):
        api.tell("We rejected Coolify because its backups kept failing", where)
        assert ask(where)["context"] == ""

    page.goto("/chats/?agent=team")
    page.get_by_label("Tick ops").check()
    page.get_by_label("Tick dev").check()
    page.get_by_role("button", name="Allow").click()
    expect(page.get_by_text("This also affects 1 other chat")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Add to draft").click()
    page.get_by_role("link", name="Policy", exact=True).click()
    page.get_by_label("Shadow mode").uncheck()
    page.get_by_role("button", name="Preview changes").click()
    expect(page.locator("#gained-team tbody a")).to_have_count(2)
    expect(page.locator("#stop_capturing-team tbody a")).to_have_text(["sales"])

    console.settle()
    page.get_by_role("button", name="Run replay").click()
    expect(page.get_by_text("Replayed 3 turns.")).to_be_visible()
    expect(page.get_by_role("row", name=re.compile(r"^(.+), in shadow \1 2$"))).to_be_visible()
    expect(page.locator(".pair", has_text="in ops").locator("pre")).to_contain_text(["backups", "backups"])

    publish("Live in two groups")
    assert "backups" in ask(ops)["context"]
    assert ask(sales)["reason"] == "chat_id_not_allowed"

    page.get_by_role("button", name="Restore version 3").click()
    expect(page.get_by_text("Restored version 3")).to_be_visible()
    assert [(turn["reason"], turn["context"]) for turn in (ask(ops), ask(sales))] == [(None, "")] * 2


def test_a_field_that_is_set_back_after_going_back_leaves_the_draft(console, page):
    console.api.policy("back")
    page.goto("/agents/back/")
    page.get_by_label("Memories per turn").fill("7")
    page.get_by_role("button", name="Preview changes").dblclick()
    expect(page.get_by_role("button", name="Publish version 2")).to_be_visible()
    page.go_back()
    page.get_by_label("Memories per turn").fill("12")
    page.get_by_role("button", name="Preview changes").click()
    expect(page.get_by_text("Nothing differs from the published policy")).to_be_visible()
    expect(page.get_by_text("You have a draft")).to_have_count(0)
