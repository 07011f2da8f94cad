from collections.abc import Sequence

from recall.lanes.findings import Intent


def detect(text: str, phrases: Sequence[str] = ()) -> Intent:
    return Intent("?" in text, "")
