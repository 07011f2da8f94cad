"""From what a gateway sent to what may be stored."""

from collections.abc import Hashable

from recall.text import recent_secrets
from recall.text.answers import without_asked_secret
from recall.text.envelopes import unwrap
from recall.text.inline_data import without_inline_data
from recall.text.reasoning import without_reasoning
from recall.text.redaction import redact


class Cleaned(str):
    """Text that `clean` has been through, and need not go through again."""

    def __new__(cls, text: str, *, reply: bool = False, after: str = "", conversation: Hashable = None) -> "Cleaned":
        return super().__new__(cls, clean(text, reply=reply, after=after, conversation=conversation))


def clean(text: str, *, reply: bool = False, after: str = "", conversation: Hashable = None) -> str:
    """`reply` says that a model wrote it. `after` is the stored message that it follows in its `conversation`."""
    if type(text) is Cleaned:
        return str(text)
    text = text.replace("\x00", "")
    told = without_inline_data(unwrap(without_reasoning(text) if reply else text))
    kept = without_asked_secret(redact(told), after, reply=reply) if after else redact(told)
    if reply:
        return recent_secrets.hide(conversation, kept)
    if conversation:
        recent_secrets.note(conversation, told, kept)
    return kept
