"""Secrets as people paste them from shells, files and Markdown."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recall.text.redaction import redact

SECRET = "Zx9Qm4Lp7Rt2Vb8N"
PASTED = [
    *("**Password:** §", "**Password**: §", "| password | § |", "<password>§</password>", "Password - §"),
    *("Wifi password:\n  §", "password:\n```\n§\n```", "Password (prod): §", "api key for openai: §", "pw: §"),
    *("my password is probably §", "password’s §", "my password is\xa0§", "password: a-§", "пароль: §"),
    *('password := "§"', "password == '§'", "PASSWORD:          §", r"{\"password\": \"§\"}", "senha: §"),
    *("DB_PASS=§", "ENCRYPTION_KEY=§", "SECRET_KEY_BASE=§", "--api-key §", "here is my token §"),
    *("curl -s \\\n  -u admin:§ https://x.org", "mysql -u root -p§ db", "sshpass -p § ssh x"),
    *("Authorization: Token §", "Authorization: §", "Cookie: theme=dark; sessionid=§"),
    *("https://x.org/a?v=1&sig=§", "https://§§@x.org/a.git", "postgres://app:§/1@db/x"),
    *("https://api.telegram.org/bot123456789:AA§§/getMe", r"keys:\nsk-§§", "the passphrase is blue horse § staple"),
]


@pytest.mark.parametrize("template", PASTED)
def test_a_pasted_secret_is_removed(template):
    assert SECRET not in redact(template.replace("§", SECRET))


@pytest.mark.parametrize(
    "text",
    [
        "My password is hard to remember, and the passcode was sent by SMS",
        "Password:\nI forgot it. The first pass: done",
        "def login(user, password: str): ...",
        "`password`: what you sign in with",
        "PWD=/home/ana",
        "Call hf_hub_download_with_retry_v2 with xai-grok-4-latest",
        "See http://host:8080?to=ana@x.org and http://[::1]:3000/@ana and https://x.org/?key=colour",
        "docker run -u 1000:1000 mysql -p3306:3306",
        "My favourite cookie: ginger",
    ],
)
def test_words_about_secrets_stay(text):
    assert redact(text) == text


@given(st.lists(st.sampled_from([*PASTED, '{"password": "a b"', "§", "password", "token", *" ,:=\n"]), max_size=6))
def test_redacting_again_changes_nothing(pieces):
    once = redact("".join(pieces).replace("§", SECRET))
    assert redact(once) == once
