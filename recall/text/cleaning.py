"""From what a gateway sent to what may be stored."""

from recall.text.answers import without_asked_secret
from recall.text.envelopes import unwrap
from recall.text.inline_data import without_inline_data
from recall.text.reasoning import without_reasoning
from recall.text.redaction import redact


class Cleaned(str):
    """Text that `clean` has been through, and need not go through again."""

    def __new__(cls, text: str, *, reply: bool = False, after: str = "") -> "Cleaned":
        return super().__new__(cls, clean(text, reply=reply, after=after))


def clean(text: str, *, reply: bool = False, after: str = "") -> str:
    """`reply` says that a model wrote it. `after` is the stored message that it follows."""
    if type(text) is Cleaned:
        return str(text)
    text = text.replace("\x00", "")
    text = redact(without_inline_data(unwrap(without_reasoning(text) if reply else text)))
    return without_asked_secret(text, after, reply=reply) if after else text
