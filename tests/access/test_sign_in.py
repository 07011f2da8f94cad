import re
from datetime import timedelta

from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from memoryconsole.access import guests
from memoryconsole.access.roles import Role
from memoryconsole.models import Activity, SignInLink
from tests.program import Program


def secret(response):
    return re.search(r'id="secret">([^<]+)', response.text)[1]


def test_a_new_user_signs_in_by_link_once_and_then_by_password(signed_in):
    link = secret(signed_in().post("/users/", {"username": "sam", "role": Role.SUPPORT}))
    sam = Client()
    assert sam.get(link).status_code == 302
    assert Client().get(link).status_code == 403
    sam.post("/account/", {"new_password1": "plum-tree-61", "new_password2": "plum-tree-61"})

    again = Client()
    again.post("/sign-in/", {"username": "sam", "password": "plum-tree-61"})
    assert again.get("/account/").status_code == 200
    assert again.get("/users/").status_code == 403


def test_an_expired_link_signs_nobody_in(signed_in):
    link = secret(signed_in().post("/users/", {"username": "sam", "role": Role.SUPPORT}))
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert Client().get(link).status_code == 403


def test_guessing_passwords_is_throttled(db):
    User.objects.create_user("sam", password="plum-tree-61")
    client = Client()
    for guess in range(10):
        client.post("/sign-in/", {"username": "sam", "password": guess})
    assert client.post("/sign-in/", {"username": "sam", "password": "plum-tree-61"}).status_code == 429


def test_a_guest_link_admits_each_visitor_apart_until_it_expires(signed_in):
    link = secret(signed_in().post("/users/guest-links/", {"hours": 1}))
    first, second = Client(), Client()
    first.get(link), second.get(link)
    assert first.session["_auth_user_id"] != second.session["_auth_user_id"]
    assert first.get("/account/").status_code == 403

    SignInLink.objects.update(expires_at=timezone.now())
    guests.end_expired()
    assert first.get("/account/").url.startswith("/sign-in/")
    assert Client().get(link).status_code == 403
    assert list(User.objects.values_list("username", flat=True)) == ["admin"]


def test_a_changed_role_and_a_removal_hold_at_once(signed_in):
    admin, olga = signed_in(), signed_in(Role.OPERATOR, "olga")
    pk = User.objects.get(username="olga").pk
    assert olga.get("/activity/").status_code == 200
    admin.post(f"/users/{pk}/role/", {"role": Role.SUPPORT})
    assert olga.get("/activity/").status_code == 403
    admin.post(f"/users/{pk}/remove/")
    assert olga.get("/activity/").url.startswith("/sign-in/")
    assert "Removed a user" in admin.get("/activity/?q=olga").text


def test_an_admin_cannot_lock_themselves_out(signed_in):
    admin = signed_in()
    pk = User.objects.get().pk
    assert admin.post(f"/users/{pk}/role/", {"role": Role.GUEST}).status_code == 403
    assert admin.post(f"/users/{pk}/remove/").status_code == 403
    assert not Activity.objects.exists()


def test_a_key_works_until_it_is_revoked_and_is_shown_once(signed_in):
    admin = signed_in()
    made = admin.post("/keys/", {"name": "bot", "role": "admin", "agent": "Main"})
    program = Program(secret(made))
    assert program.get("/api/v1/agents/main/policy").status_code == 200
    assert secret(made) not in admin.get("/keys/").text

    admin.post(re.search(r"/keys/\d+/revoke/", made.text)[0])
    assert program.get("/api/v1/agents/main/policy").status_code == 401


def test_a_key_is_tied_to_one_person_at_a_time(signed_in):
    admin = signed_in()
    tie = re.search(r"/keys/\d+/person/", admin.post("/keys/", {"name": "k", "role": "gateway", "agent": "main"}).text)[
        0
    ]
    assert "provider:id" in admin.post(tie, {"person": "777"}).context["form"].errors["person"][0]
    admin.post(tie, {"person": "Telegram:777"})
    assert "Tied to telegram:777" in admin.get("/keys/").text
    admin.post(tie, {"person": "slack:U1"})
    assert "Tied to slack:U1" in admin.get("/keys/").text
    admin.post(tie, {"person": ""})
    assert "Tied to" not in admin.get("/keys/").text
