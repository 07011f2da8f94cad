import re
from argparse import Namespace
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from memoryconsole.access import guests
from memoryconsole.access.roles import Role
from memoryconsole.commands import login
from memoryconsole.models import Activity, SignInLink

NEW_PASSWORD = {"new_password1": "plum-tree-61", "new_password2": "plum-tree-61"}


def secret(response):
    return re.search(r'id="secret">([^<]+)', response.text)[1]


def works(link):
    return Client().post(link).status_code == 302


def link_for(name, admin):
    return secret(admin.post(f"/users/{User.objects.get(username=name).pk}/link/"))


def logged(action):
    return list(Activity.objects.filter(action=action).order_by("pk").values_list("actor", "detail"))


def test_a_new_user_signs_in_by_link_once_and_then_by_password(signed_in):
    link = secret(signed_in().post("/users/", {"username": "sam", "role": Role.SUPPORT}))
    sam = Client()
    assert "Sign in as" in Client().get(link).text  # A preview does not use it up.
    assert sam.post(link).status_code == 302
    assert not works(link)
    sam.post("/account/", NEW_PASSWORD)

    again = Client()
    again.post("/sign-in/", {"username": "Sam", "password": "plum-tree-61"})
    assert again.get("/account/").status_code == 200
    assert again.get("/users/").status_code == 403
    assert logged("Signed in") == [
        ("sam", "With a link made by admin, from 127.0.0.1"),
        ("sam", "With a password, from 127.0.0.1"),
    ]


def test_a_link_replaces_a_forgotten_password_once(signed_in):
    User.objects.create_user("sam", password="forgotten-61")
    sam = Client()
    sam.post(link_for("sam", signed_in()))
    assert sam.post("/account/", NEW_PASSWORD).status_code == 302
    assert User.objects.get(username="sam").check_password("plum-tree-61")
    assert "old_password" in sam.post("/account/", NEW_PASSWORD).context["form"].errors


def test_a_link_ends_with_a_newer_one_and_with_a_new_password(signed_in):
    admin, sam = signed_in(), signed_in(Role.SUPPORT, "sam")
    older, newer = link_for("sam", admin), link_for("sam", admin)
    assert not works(older) and Client().get(newer).status_code == 200
    sam.post("/account/", NEW_PASSWORD)
    assert not works(newer)


@pytest.mark.parametrize(("change", "form"), [("remove", {}), ("role", {"role": Role.OPERATOR})])
def test_links_end_when_their_maker_stops_being_an_admin(signed_in, change, form):
    admin, mallory = signed_in(), signed_in(name="mallory")
    made = [link_for("admin", mallory), secret(mallory.post("/users/guest-links/", {"hours": 1}))]
    assert works(made[1])
    admin.post(f"/users/{User.objects.get(username='mallory').pk}/{change}/", form)
    assert not any(map(works, made))
    assert not User.objects.filter(username__startswith="guest-").exists()


def test_the_login_command_is_logged(db, capsys):
    login.run(Namespace(user=None))
    assert works(capsys.readouterr().out.strip())
    assert logged("Made a sign-in link") == [("command line", "admin")]
    assert logged("Added a user") == [("command line", "admin, Admin")]


def test_there_is_no_second_way_to_manage_users(signed_in):
    assert signed_in().get("/admin/").status_code == 404


@pytest.mark.parametrize(("first", "second"), [("sam", "Sam"), ("émile", "ÉMILE")])
def test_two_names_must_differ_by_more_than_case(signed_in, first, second):
    admin = signed_in()
    admin.post("/users/", {"username": first, "role": Role.SUPPORT})
    assert f"already a user called {first}" in admin.post("/users/", {"username": second, "role": Role.ADMIN}).text
    assert User.objects.count() == 2


def test_a_guest_with_a_name_can_set_a_password(signed_in):
    assert signed_in(Role.GUEST).post("/account/", NEW_PASSWORD).status_code == 302


def test_an_expired_link_signs_nobody_in(signed_in):
    link = secret(signed_in().post("/users/", {"username": "sam", "role": Role.SUPPORT}))
    SignInLink.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert Client().get(link).status_code == 403


def test_guessing_passwords_is_throttled(db):
    User.objects.create_user("sam", password="plum-tree-61")
    client = Client()
    for guess in range(10):
        client.post("/sign-in/", {"username": "sam", "password": guess})
    assert client.post("/sign-in/", {"username": "SAM", "password": "plum-tree-61"}).status_code == 429
    assert logged("Was locked out") == [("sam", "After 10 wrong passwords from 127.0.0.1")]


def test_a_guest_link_admits_each_visitor_apart_until_it_expires(signed_in):
    link = secret(signed_in().post("/users/guest-links/", {"hours": 1}))
    first, second = Client(), Client()
    first.get(link), first.post(link), first.post(link), second.post(link)
    assert User.objects.count() == 3
    assert first.session["_auth_user_id"] != second.session["_auth_user_id"]
    assert "need no password" in first.post("/account/", NEW_PASSWORD).text
    assert "guest link has ended" not in first.get("/sign-in/").text

    SignInLink.objects.update(expires_at=timezone.now())
    guests.end_expired()
    assert "Your guest link has ended" in first.get("/playground/", follow=True).text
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
