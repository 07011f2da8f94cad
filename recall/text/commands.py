"""Telling a command from a message."""

import re

COMMAND = re.compile(r"/active[-_]memory(?:@\w+)?(?:\s+(.{0,40}))?", re.IGNORECASE)


def is_command(text: str) -> bool:
    return bool(COMMAND.fullmatch(text))
