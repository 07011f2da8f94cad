import pytest
from django.template.loader import render_to_string
from playwright.sync_api import expect

from memoryconsole.access.roles import Role
from memoryconsole.models import Activity
from recall import llm
from recall.models import SavedEndpoint, Turn
from tests.console import chat
from tests.model_server import ModelServer, calls, fails, says

KEY = "sk-typed-by-the-admin"


@pytest.fixture
def admin(signed_in):
    return signed_in(Role.ADMIN)


def form(server, **fields):
    return {"url": server.url, "model": "small", "key": ""} | fields


def test_a_saved_model_serves_the_next_turn_until_it_is_removed(admin, api, server):
    admin.post("/model/", form(server, url=f" {server.url}/chat/completions/ ", key=f" {KEY} "))
    api.turn("What did we decide?")
    admin.post("/model/remove/")
    api.turn("What did we decide?")
    assert [(each["model"], each["authorization"]) for each in server.requests] == [("small", f"Bearer {KEY}")]


def test_the_key_is_never_shown_again_or_stored_readable(admin, server):
    server.script(fails(400, f"{KEY} may not do that"))
    pages = [
        admin.post("/model/", form(server, key=KEY), follow=True),
        admin.post("/model/", form(server, key=KEY, url="nonsense")),
        admin.post("/model/test/", form(server)),
    ]
    assert "may not do that" in pages[-1].text
    assert KEY not in f"{[page.text for page in pages]}{llm.configured()}"
    assert KEY not in f"{list(SavedEndpoint.objects.values())}{list(Activity.objects.values())}"


def test_the_saved_key_stays_with_its_url(admin, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-this-machine")
    admin.post("/model/", form(server, key=KEY))
    admin.post("/model/", form(server, model="large"))
    assert llm.configured() == llm.Endpoint(server.url, "large", KEY)
    with ModelServer() as other:
        admin.post("/model/test/", form(other))
        assert "The earlier key was removed" in admin.post("/model/", form(other), follow=True).text
        assert [request["authorization"] for request in other.requests] == ["Bearer none"]
    assert llm.configured().key == ""


def test_the_saved_key_can_be_removed_alone(admin, server):
    admin.post("/model/", form(server, key=KEY))
    admin.post("/model/", form(server, drop_key="on"))
    assert llm.configured() == llm.Endpoint(server.url, "small")


def test_testing_the_connection_saves_nothing_and_names_the_cause(admin, server):
    server.script("OK", fails(401))
    assert "small answered" in admin.post("/model/test/", form(server)).text
    assert "did not accept the key" in admin.post("/model/test/", form(server)).text
    assert "does not know this model or this URL" in admin.post("/model/test/", form(server, url=server.url[:-3])).text
    assert llm.configured() is None


@pytest.mark.parametrize(
    ("answers", "result"),
    [
        ([calls("memory_search", {"query": "cat"}), "Miso"], "called a tool and answered"),
        (["Tom"], "did not call the tool"),
        ([calls("memory_search", {"query": "cat"}), fails(400)], "Not connected.</strong> It failed after a tool call"),
        ([calls("memory_search", {"query": "cat"})], "kept calling"),
        ([""], "Not connected.</strong> The model gave an empty answer"),
        ([says("<think>Hm", finish="length")], "empty answer"),
    ],
)
def test_testing_the_connection_tries_a_tool_round(admin, server, answers, result):
    server.script(*answers)
    assert result in admin.post("/model/test/", form(server)).text


def test_an_edit_clears_the_result_and_a_refused_save_keeps_the_typed_key(page, server):
    page.goto("/model/")
    for label, value in {"Base URL": server.url, "Model": "small", "API key": KEY}.items():
        page.get_by_label(label, exact=True).fill(value)
    page.get_by_role("button", name="Test connection").click()
    expect(page.locator("#result")).to_contain_text("Connected.")
    page.get_by_label("Base URL").fill("nonsense")
    expect(page.locator("#result")).to_be_empty()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#result")).to_contain_text("Not saved. Base URL: This must be a URL")
    page.get_by_label("Base URL").fill(server.url)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_placeholder("A key is saved")).to_have_value("")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"url": "localhost:11434"}, "starts with http://"),
        ({"url": "http://localhost:port/v1"}, "starts with http://"),
        ({"url": "http://me:pw@localhost/v1"}, "must hold no password"),
        ({"key": "sk-é 1"}, "Copy it again"),
        ({"model": ""}, "required"),
    ],
)
def test_bad_input_is_refused_with_its_cause(admin, server, fields, cause):
    assert cause in admin.post("/model/", form(server, **fields)).text
    assert cause in admin.post("/model/test/", form(server, **fields)).text
    assert llm.configured() is None and server.requests == []


def test_a_model_from_the_environment_can_be_tested_but_not_changed(admin, model):
    with ModelServer() as other:
        page = admin.post("/model/", form(other)).text
        assert "Connected." in admin.post("/model/test/", form(other)).text
        assert (len(model.requests), other.requests) == (1, [])
    assert "environment" in page and "sk-model-secret" not in page and not SavedEndpoint.objects.exists()


@pytest.mark.parametrize("url", ["/model/", "/model/test/", "/model/remove/"])
def test_only_admins_may_touch_it(signed_in, server, url):
    assert signed_in(Role.OPERATOR).post(url, form(server)).status_code == 403


def test_the_inspector_shows_each_step_as_text(api, model):
    markup = "<img src=x onerror=alert(1)>"
    api.tell(f"I filed a claim {markup}", chat(session="old"))
    model.script(calls(markup, {}), calls("memory_search", {"query": markup}), f"Filed a claim {markup} no. 7731")
    steps = Turn.objects.get(pk=api.turn("Did I file a claim?")["id"]).detail.steps
    html = render_to_string("inspector/steps.html", {"steps": steps})
    assert "<img" not in html
    assert all(words in html for words in ("Tool refused", "tokens in", "Answer refused", "holds: 7731"))
