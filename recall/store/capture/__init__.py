"""Every write of a memory. Text is cleaned here, so that no caller can forget to."""

from recall.models.memories import message_key
from recall.store.capture.following import embedded
from recall.store.capture.messages import asked, heard, message, reply, was_erased
from recall.store.capture.notes import note, shared_note, writable
from recall.store.capture.writes import draft, lock, move, revise, set_muted, storable, store
from recall.text.cleaning import Cleaned, clean

__all__ = [
    "Cleaned",
    "asked",
    "clean",
    "draft",
    "embedded",
    "heard",
    "lock",
    "message",
    "message_key",
    "move",
    "note",
    "reply",
    "revise",
    "set_muted",
    "shared_note",
    "storable",
    "store",
    "was_erased",
    "writable",
]
