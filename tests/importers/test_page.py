"""The import page's guards, and what becomes of an upload."""

import os
import tempfile

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from memoryconsole import uploads
from memoryconsole.access.roles import Role
from memoryconsole.models import Activity
from tests.importers.samples import bare, jsonl, line

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def operator(signed_in, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return signed_in(Role.OPERATOR)


@pytest.fixture
def url(operator):
    content = jsonl(line(f"{MARKUP} my password is hunter22", speaker=MARKUP), line("x", at=MARKUP))
    return operator.post("/import/", {"files": SimpleUploadedFile("a.jsonl", content.encode())}).url


def left_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_preview_shows_redacted_text_as_text_and_stores_nothing(operator, url, stored):
    page = operator.get(url).text
    assert "my password is [REDACTED]" in page and "a.jsonl, line 2" in page
    assert MARKUP not in page and stored() == []


def test_an_import_is_logged_and_leaves_no_text_behind(operator, url, stored, tmp_path):
    for _ in range(2):
        operator.post(url, {"confirm": ""})
    assert len(stored()) == 1 and b"password" not in left_in(tmp_path)
    assert Activity.objects.filter(actor="operator", action="Imported", agent="main").count() == 1


def test_changed_options_are_previewed_before_they_are_used(operator, url, stored):
    operator.post(url, {"confirm": "", "shared": "on"})
    assert stored() == []


def test_a_discarded_or_abandoned_upload_is_deleted(operator, url, tmp_path):
    operator.post(f"{url}cancel/")
    assert not any(tmp_path.iterdir())
    operator.post("/import/", {"files": SimpleUploadedFile("a.md", b"- Note")})
    uploads.remove_abandoned()
    [folder] = tmp_path.iterdir()
    os.utime(folder, (0, 0))
    uploads.remove_abandoned()
    assert not any(tmp_path.iterdir()) and operator.get(url).url == "/import/"


def test_an_upload_is_its_uploaders_alone_and_support_has_no_access(url, signed_in, stored):
    other, support = signed_in(Role.OPERATOR, "other"), signed_in(Role.SUPPORT)
    assert other.post(url, {"confirm": ""}).url == "/import/" and stored() == []
    assert [support.get(each).status_code for each in ("/import/", url, "/export/")] == [403] * 3


def test_bad_input_gets_a_message(operator):
    assert "Choose a file" in operator.post("/import/", {"agent": "main"}).text
    assert "such as telegram:777" in operator.post("/import/", {"person": "Ana"}).text
    assert "Null characters" in operator.post("/import/", {"agent": "\x00"}).text
    assert operator.get("/export/?agent=%00x").status_code == 404


def upload(client, content, **options):
    return client.post("/import/", {"files": SimpleUploadedFile("a.jsonl", content.encode()), **options}).url


def test_only_an_upload_with_something_left_to_do_is_said_to_wait(operator):
    content = jsonl(line("Hello"))
    first, second = upload(operator, content), upload(operator, content)
    assert operator.get("/import/").text.count("has a preview waiting") == 1
    assert "uploaded again" in operator.get(first, follow=True).text
    operator.post(second, {"confirm": ""})
    assert "nothing new" in operator.get(upload(operator, content)).text
    assert "has a preview waiting" not in operator.get("/import/").text


def test_a_preview_from_before_back_changes_nothing_and_claims_nothing_false(operator, url, stored):
    operator.post(url, {"confirm": ""})
    for target, form in ((url, {"confirm": "", "person": "telegram:tom"}), (f"{url}cancel/", {})):
        page = operator.post(target, form, follow=True).text
        assert "The uploaded files are deleted" in page and "othing is imported" not in page
    assert stored("person") == ["telegram:ana"]


def test_activity_credits_each_agent_with_its_own_part(operator):
    lines = [bare("One", "s"), bare("Two", "s"), bare("Three", "s", agent="shop")]
    operator.post(upload(operator, jsonl(*lines)), {"confirm": ""})
    logged = dict(Activity.objects.filter(action="Imported").values_list("agent", "detail"))
    assert (logged["main"][:10], logged["shop"][:10]) == ("2 messages", "1 message ")


def test_the_preview_warns_when_several_speakers_go_to_one_person(operator):
    content = jsonl(bare("Hi", speaker="Ana"), bare("Hey", speaker=MARKUP))
    page = operator.get(upload(operator, content, person="telegram:ana")).text
    assert "several speakers (Ana, &lt;img" in page and "leave out “Person”" in page
