"""A reload, a double click and Back make nothing twice."""

import pytest
from playwright.sync_api import expect

from memoryconsole.models import ApiKey, SignInLink


@pytest.mark.parametrize(
    ("path", "form", "made"),
    [
        ("/keys/", {"name": "bot", "role": "gateway"}, ApiKey),
        ("/users/", {"username": "sam", "role": 2}, SignInLink),
        ("/users/guest-links/", {"hours": 1}, SignInLink),
    ],
)
def test_a_form_that_is_sent_again_makes_nothing_more(signed_in, path, form, made):
    admin, form = signed_in(), form | {"csrfmiddlewaretoken": "drawn once"}
    admin.post(path, form)
    assert "had been sent already" in admin.post(path, form, follow=True).text
    assert made.objects.count() == 1


def test_a_form_that_failed_may_be_sent_again(signed_in):
    admin, form = signed_in(), {"hours": 2, "csrfmiddlewaretoken": "drawn once"}
    assert [admin.post("/users/guest-links/", form).status_code for _ in range(2)] == [400, 400]


def test_a_double_click_shows_its_one_key_and_a_new_form_makes_another(page):
    rows = page.locator("tr", has_text="twice")
    for count in (1, 2):
        page.goto("/keys/")
        page.get_by_label("Name").fill("twice")
        page.get_by_role("button", name="Create key").dblclick()
        expect(page.locator("#secret")).to_contain_text("mck_")
        page.goto("/users/")
        page.go_back()
        page.reload()
        expect(page.locator("#secret")).to_have_count(0)
        expect(rows).to_have_count(count)
