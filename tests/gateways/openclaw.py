"""A real OpenClaw gateway on loopback, with the plugin loaded and a stand-in for Telegram."""

import json
import os
import queue
import subprocess
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

import httpx
import pytest

from tests.console import free_port, wait_for

TOOLS = os.environ.get("OPENCLAW_TEST_PATH")
needs_openclaw = pytest.mark.skipif(
    not TOOLS, reason='Needs Node 24 and OpenClaw. Install them, with micromamba, by: eval "$(.ci/openclaw)"'
)
OFFLINE = ["DISABLE_BONJOUR", "NO_AUTO_UPDATE", "OFFLINE", "NO_RESPAWN", "SKIP_CRON"]


class Telegram(ThreadingHTTPServer):
    """Hands the bot what people write, and keeps what it answers."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Bot)
        self.updates, self.answers, self.ids = queue.Queue(), queue.Queue(), count(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def write(self, text, person, group=None):
        number, sender = next(self.ids), {"id": person, "is_bot": False, "first_name": f"Person {person}"}
        chat = {"id": group, "type": "supergroup", "title": "A group"} if group else {"id": person, "type": "private"}
        message = {"message_id": number, "date": int(time.time()), "from": sender, "chat": chat, "text": text}
        self.updates.put({"update_id": number, "message": message})

    def say(self, text, person, group=None):
        self.write(text, person, group)
        return self.answers.get(timeout=180)


class _Bot(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        method, result = self.path.partition("?")[0].rpartition("/")[2], True
        if method == "getMe":
            result = {"id": 1, "is_bot": True, "first_name": "Bot", "username": "test_bot"}
        elif method == "getUpdates":
            result = []
            with suppress(queue.Empty):
                result = [self.server.updates.get(timeout=1)]
        elif method in ("getWebhookInfo", "getChat"):
            result = {"url": "", "id": body.get("chat_id"), "type": "supergroup"}
        elif method == "sendMessage":
            self.server.answers.put(body["text"])
            result = {"message_id": next(self.server.ids), "date": 0, "chat": {"id": int(body["chat_id"])}}
        with suppress(ConnectionError):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"ok": True, "result": result}).encode())

    do_GET = do_POST

    def log_message(self, *arguments):
        pass


def merged(settings, more):
    both = {name: merged(settings[name], more[name]) for name in settings.keys() & more if type(more[name]) is dict}
    return settings | more | both


def _environment(home, settings):
    """Writes the settings, and gives what keeps OpenClaw in `home` and off the network."""
    (home / ".openclaw").mkdir(exist_ok=True)
    (home / ".openclaw" / "openclaw.json").write_text(json.dumps(settings))
    env = {"PATH": TOOLS + os.pathsep + os.environ["PATH"], "HOME": str(home), "DO_NOT_TRACK": "1"}
    return env | {f"OPENCLAW_{name}": "1" for name in OFFLINE}


def validated(home, settings):
    command = ["openclaw", "config", "validate", "--json"]
    return json.loads(subprocess.run(command, env=_environment(home, settings), cwd=home, capture_output=True).stdout)


class Gateway:
    """`settings` are merged into those that keep it on loopback. `home` is its HOME."""

    def __init__(self, home, settings, model_url):
        self.telegram, port, self.log = Telegram(), free_port(), home / "gateway.out"
        model = {"id": "m", "name": "m", "contextWindow": 128000, "maxTokens": 4096}
        provider = {"baseUrl": model_url, "apiKey": "none", "api": "openai-completions", "models": [model]}
        agent = {"model": {"primary": "local/m"}, "skipBootstrap": True, "heartbeat": {"every": "0m"}}
        own = {
            "plugins": {"allow": ["memory-console", "telegram"]},
            "update": {"checkOnStart": False},
            "telemetry": {"enabled": False},
            "discovery": {"mdns": {"mode": "off"}},
            "logging": {"file": str(home / "gateway.log")},
            "gateway": {
                "mode": "local",
                "bind": "loopback",
                "port": port,
                "auth": {"mode": "token", "token": "for-tests"},
                "controlUi": {"enabled": False},
                "http": {"endpoints": {"chatCompletions": {"enabled": True}}},
            },
            "models": {"mode": "replace", "catalogRefresh": {"enabled": False}, "providers": {"local": provider}},
            "agents": {"defaults": agent},
            "memory": {"search": {"provider": "none"}},
            "tools": {"toolSearch": False, "allow": ["memory-console"]},
            "channels": {
                "whatsapp": {"enabled": False},
                "telegram": {
                    "enabled": True,
                    "botToken": "1:test",
                    "apiRoot": f"http://127.0.0.1:{self.telegram.server_port}",
                    "dmPolicy": "open",
                    "allowFrom": ["*"],
                    "groupPolicy": "open",
                    "groups": {"*": {"requireMention": False}},
                    "streaming": {"mode": "off"},
                },
            },
        }
        env = _environment(home, merged(own, settings))
        with self.log.open("w") as log:
            self.process = subprocess.Popen(["openclaw", "gateway", "run"], env=env, cwd=home, stdout=log, stderr=log)
        headers = {"Authorization": "Bearer for-tests"}
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=180)

    def __enter__(self):
        try:
            wait_for(self._ready, 400)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *problem):
        self.http.close()
        self.process.terminate()
        self.process.wait(120)
        self.telegram.shutdown()
        self.telegram.server_close()

    def say(self, text, session_key, channel="webchat"):
        headers = {"x-openclaw-session-key": session_key, "x-openclaw-message-channel": channel}
        body = {"model": "openclaw", "messages": [{"role": "user", "content": text}]}
        response = self.http.post("/v1/chat/completions", json=body, headers=headers)
        assert response.status_code == 200, response.text
        return response.json()["choices"][0]["message"]["content"]

    def _ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").is_success
