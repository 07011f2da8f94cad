"""Formats that are known and not read, so that a refusal can name them."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Any

from recall.transfer.importers.records import Unreadable

UNKNOWN = (
    "it is in no format that can be imported: an export of ChatGPT, Claude, Telegram Desktop, Mem0, Engram, OpenClaw "
    "or Memory Console, messages as JSON or CSV, or notes in Markdown"
)
_CONVERT = "to import its messages, put them in a CSV with the columns text, sender_id, chat_id and at"
_AS_CSV = "save the sheet as “CSV UTF-8”"
_WHATSAPP = re.compile(
    r"(?m)^\u200e?\[?\d{1,4}[./-]\d\d?[./-]\d{1,4},? \d\d?[:.]\d\d[^\n\]-]{0,12}(?:]| -) [^:\n]{1,80}: "
)
_TELEGRAM_PAGE = ("Telegram's export as web pages", "export the chat again, and choose JSON as the format")
_BY_KEYS = {
    ("ts", "user", "text"): "a Slack export",
    ("ts", "subtype"): "a Slack export",
    ("team_id", "profile"): "a Slack export",
    ("is_archived", "members"): "a Slack export",
    ("guild", "channel"): "a Discord export",
    ("ID", "Timestamp", "Contents"): "a Discord export",
    ("participants", "messages", "thread_path"): "a Messenger or Instagram export",
    ("conversationId", "endpoint"): "a LibreChat export",
    ("chat", "user_id", "title"): "an Open WebUI export",
    ("header", "title", "products"): "a Google Takeout export",
}
_BY_MEMBER = {
    r"channels\.json": ("a Slack export", _CONVERT),
    r"_chat\.txt|.*WhatsApp.*\.txt": ("a WhatsApp export", _CONVERT),
    r"message_1\.(?:json|html)": ("a Messenger or Instagram export", _CONVERT),
    r"messages\.html": _TELEGRAM_PAGE,
    r"archive_browser\.html|My ?Activity\.\w+": ("a Google Takeout export", _CONVERT),
    r"workbook\.(?:xml|bin)": ("an Excel workbook", _AS_CSV),
    r"content\.xml|Document\.iwa": ("an office document", _AS_CSV),
    r"document\.xml": ("a Word document", "save its notes as Markdown"),
}


def check_bytes(start: bytes) -> None:
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise _refusal("an Excel workbook or another office document", _AS_CSV)
    if start.startswith(b"%PDF"):
        raise _refusal("a PDF", _CONVERT)
    if start.startswith((b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a")):
        raise Unreadable("it is compressed; unpack it first")


def check_text(head: str) -> None:
    if _WHATSAPP.search("\n".join(head.lstrip().split("\n", 5)[:5])):
        raise _refusal("a WhatsApp export", _CONVERT)


def check_page(head: str) -> None:
    if "<title>ChatGPT Data Export" in head:
        raise _refusal("ChatGPT's export as a web page", "import the zip, or conversations.json beside this file")
    if "<title>Exported Data" in head:
        raise _refusal(*_TELEGRAM_PAGE)


def check_object(value: dict[str, Any]) -> None:
    for keys, product in _BY_KEYS.items():
        if all(key in value for key in keys):
            raise _refusal(product, _CONVERT)


def check_members(paths: Collection[str]) -> None:
    """Of a zip or a folder."""
    for pattern, refusal in _BY_MEMBER.items():
        if any(re.fullmatch(pattern, PurePosixPath(path).name) for path in paths):
            raise _refusal(*refusal)


def _refusal(product: str, advice: str) -> Unreadable:
    return Unreadable(f"it is {product}, which cannot be imported; {advice}")
