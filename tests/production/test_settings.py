import os
import re
import socket
import stat
import subprocess
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured

from memoryconsole import environment, folder
from tests.console import COMMAND, Console, free_port


@pytest.mark.parametrize(
    ("name", "value", "fix"),
    [
        ("DATABASE_URL", "mysql://me:hunter2@db/memory", "postgres://USER"),
        ("DATABASE_URL", "postgres://me:hunter2@db:port/memory", "postgres://USER"),
        ("DATABASE_URL", "postgres://me:hunter2@db", "/NAME"),
        ("DATABASE_URI", "postgres://me:hunter2@db/memory", "Did you mean MEMORYCONSOLE_DATABASE_URL"),
        ("REDIS_URL", "localhost:6379", "redis://HOST"),
        ("MODEL_URL", "localhost:11434/v1", "https://"),
        ("PUBLIC_URL", "https://example.com/memory", "no path"),
        ("ALLOWED_HOSTS", "a.example.com, https://b.example.com", "no scheme"),
        ("PROXIES", "nginx", "addresses or networks"),
        ("SECRET_KEY", "hunter2", "32 characters"),
        ("LOG_LEVEL", "loud", "'info'"),
        ("RATE_LIMIT", "0", "1"),
    ],
)
def test_a_wrong_setting_is_named_with_its_fix_and_without_its_value(monkeypatch, name, value, fix):
    monkeypatch.setenv(f"MEMORYCONSOLE_{name}", value)
    with pytest.raises(ImproperlyConfigured) as problem:
        environment.read()
    assert f"MEMORYCONSOLE_{name}" in str(problem.value) and fix in str(problem.value)
    assert "hunter2" not in str(problem.value)


def test_blank_and_foreign_variables_are_no_mistake(monkeypatch):
    for name, value in {"RATE_LIMIT": " ", "KEY": "x", "URL": "x", "PORT": "tcp://x", "LOG_LEVEL": "INFO"}.items():
        monkeypatch.setenv(f"MEMORYCONSOLE_{name}", value)
    assert (environment.read().RATE_LIMIT, environment.read().LOG_LEVEL) == (60_000, "info")


@pytest.mark.parametrize("name", ["DATA_DIR", "DATABASE_URL"])
def test_a_store_that_cannot_be_opened_stops_a_command_without_a_traceback(tmp_path, name):
    (tmp_path / "file").touch()
    wrong = {"DATA_DIR": tmp_path / "file", "DATABASE_URL": f"postgres://me:hunter2@127.0.0.1:{free_port()}/memory"}
    done = Console(tmp_path / "data", **{name: wrong[name]}).run("login", check=False)
    assert done.returncode and f"MEMORYCONSOLE_{name}" in done.stderr
    assert "Traceback" not in done.stderr and "hunter2" not in done.stderr


def test_first_commands_at_once_share_one_private_store_and_a_taken_port_is_named(tmp_path):
    console = Console(tmp_path / "data")
    console.folder.mkdir(mode=0o755)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        commands = [["key", "create", "a", "--role", "admin"], ["serve", "--port", str(taken.getsockname()[1])]]
        started = [subprocess.Popen([COMMAND, *each], env=console.env, stderr=subprocess.PIPE) for each in commands]
        errors = [process.communicate()[1].decode() for process in started]
    assert [process.returncode for process in started] == [0, 1], errors
    assert "already in use" in errors[1] and "--port" in errors[1]
    assert not any(path.stat().st_mode & 0o077 for path in [console.folder, *console.folder.rglob("*")])


def test_a_folder_that_others_use_keeps_its_mode(tmp_path):
    (tmp_path / "neighbour").mkdir()
    tmp_path.chmod(0o755)
    assert folder.prepare(os.fspath(tmp_path)) == folder.prepare(os.fspath(tmp_path))
    assert [stat.S_IMODE(path.stat().st_mode) for path in (tmp_path, tmp_path / "secret")] == [0o755, 0o600]


def test_the_docs_list_every_setting_with_its_default():
    page = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    listed = dict(re.findall(r"^\| `MEMORYCONSOLE_(\w+)` \| (?:`(.*?)`)?", page, re.MULTILINE))
    assert listed == {name: str(value or "") for name, value in environment.Environment()}
