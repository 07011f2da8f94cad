"""Putting a history into a real store, and judging what its questions get."""

import re
from datetime import UTC, datetime, timedelta

from tests.console import chat, group

NOW = datetime(2026, 6, 15, 12, tzinfo=UTC)


def is_group(history):
    return any(message.get("speaker") for message in history.messages)


def where(history, session, speaker=None):
    """Each history has an agent of its own, and is one person's direct chat or one group."""
    agent = history.name.lower()
    if not is_group(history):
        return chat("owner", f"s{session}", agent)
    key = f"agent:{agent}:telegram:group:talk:thread:s{session}"
    return group("talk", speaker or "somebody", agent, session_key=key, sender_name=speaker or "")


def store(api, history, messages, session=None):
    """Gives the ids of the people's messages."""
    ids, speaker, turn_id = [], None, None
    for number, message in enumerate(messages):
        at = NOW - timedelta(minutes=5) if session else NOW - timedelta(days=message["days_ago"], hours=6)
        fields = {"at": (at + timedelta(seconds=number * 20)).isoformat()}
        speaker = message.get("speaker") if message["role"] == "user" else speaker
        place = where(history, session or message["session"], speaker)
        if message["role"] == "user":
            turn_id = f"{session}-{number}"
            ids.append(api.tell(message["text"], place, message_id=turn_id, **fields))
        elif not (turn_id and api.reply(message["text"], turn_id, place, **fields)):
            ids.append(api.tell(message["text"], place, role="assistant", **fields))
        turn_id = turn_id if message["role"] == "user" else None
    return ids


def is_right(question, turn):
    """By the rules of the everyday sets."""
    context = turn["context"].casefold().replace("&amp;", "&")
    if question.get("forbid") and any(string.casefold() in context for string in question["forbid"]):
        return False
    if not question.get("expect"):
        return bool(question.get("forbid")) or all(memory["lane"] == "profile" for memory in turn["memories"])

    def line_of(string):
        either = re.compile("|".join(map(re.escape, string.casefold().split("|"))))
        return next((number for number, line in enumerate(context.split("\n")) if either.search(line)), None)

    lines, stale = list(map(line_of, question["expect"])), question.get("stale")
    stale = [line_of(each) for each in ([stale] if isinstance(stale, str) else stale or [])]
    return None not in lines and all(line is None or line >= min(lines) for line in stale)
