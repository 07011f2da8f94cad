"""The settings that each kind of client needs, as text to paste."""

import json
from typing import Any

from django.conf import settings

PLUGIN = "memory-console"
PLUGIN_FOLDER = f"~/.openclaw/{PLUGIN}"
PLUGIN_FILES = sorted((settings.PACKAGE_DIR / "openclaw_plugin").glob("*.js*"))


def openclaw(url: str, key: str, folder: str) -> str:
    entry = {"enabled": True, "hooks": {"allowConversationAccess": True}, "config": {"url": url, "key": key}}
    # OpenClaw's own plugin would recall a second time, and claims the same command.
    entries = {PLUGIN: entry, "active-memory": {"enabled": False}}
    # Without this, WhatsApp tells plugins of no inbound message.
    channels = {"whatsapp": {"pluginHooks": {"messageReceived": True}}}
    return _json({"plugins": {"load": {"paths": [folder]}, "entries": entries}, "channels": channels})


def engram(url: str, key: str) -> str:
    return _json({"plugins": {"entries": {"openclaw-memory-engram": {"config": {"url": f"{url}/engram/{key}"}}}}})


def mcp(url: str, key: str) -> str:
    server = {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {key}"}}
    return _json({"mcpServers": {PLUGIN: server}})


def curl(url: str, key: str, agent: str) -> str:
    chat = {"agent": agent, "session_key": f"agent:{agent}:explicit:first"}
    body = json.dumps({"chat": chat, "text": "We deploy on Fridays."})
    lines = [f"curl {url}/api/v1/turns", f"-H 'Authorization: Bearer {key}'", "-H 'Content-Type: application/json'"]
    return " \\\n  ".join([*lines, f"-d '{body}'"])


def _json(values: dict[str, Any]) -> str:
    return json.dumps(values, indent=2, ensure_ascii=False)
