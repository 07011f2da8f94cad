"""Small exports of other products, written after what those produce."""

import io
import json
import zipfile

START = 1_780_000_000
ASKED, ANSWERED = "I am allergic to peanuts, sadly", "Then skip the satay, Zoë."


def chatgpt_row(role, *parts, kind="text", **fields):
    return {"author": {"role": role}, "content": {"content_type": kind, "parts": parts}, "recipient": "all"} | fields


def chatgpt_talk(name, rows, **fields):
    """Each row follows the one before. The nodes are listed from the last to the root."""
    nodes = {f"{name}-root": {"message": None, "parent": None}}
    for number, row in enumerate(rows):
        nodes[f"{name}-{number}"] = {"message": {"create_time": START + number + 0.5} | row, "parent": [*nodes][-1]}
    mapping = dict(reversed(nodes.items()))
    return {
        "title": "Lunch",
        "id": name,
        "create_time": START,
        "mapping": mapping,
        "current_node": [*nodes][-1],
    } | fields


def chatgpt(name="c1"):
    return [chatgpt_talk(name, [chatgpt_row("user", ASKED), chatgpt_row("assistant", ANSWERED)])]


def claude_row(name, sender, text, **fields):
    said = {"uuid": name, "sender": sender, "text": text, "content": [{"type": "text", "text": text}]}
    return said | {"created_at": "2026-05-08T13:56:00.120000Z"} | fields


def claude(name="c1", **fields):
    rows = [claude_row("m1", "human", ASKED), claude_row("m2", "assistant", ANSWERED)]
    return [{"uuid": name, "name": "Lunch", "chat_messages": rows} | fields]


def openai(*texts):
    return [
        {"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts or (ASKED, ANSWERED))
    ]


def mem0_row(name, text, user, **fields):
    times = {"created_at": "2026-05-08T06:56:00.000001-07:00", "updated_at": None}
    return {"id": name, "memory": text, "user_id": user, "metadata": None, "categories": None} | times | fields


def mem0():
    return {"results": [mem0_row("a", ASKED, "ana"), mem0_row("b", ANSWERED, "ana")]}


def telegram_row(text, sender, number=1, **fields):
    when = {"date": "2026-05-28T22:26:40", "date_unixtime": str(START + number)}
    return (
        {"id": number, "type": "message", "from": f"No. {sender}", "from_id": f"user{sender}", "text": text}
        | when
        | fields
    )


def telegram_chat(kind, id, rows):
    return {"name": "Café", "type": kind, "id": id, "messages": rows}


def telegram():
    return telegram_chat("bot_chat", 900, [telegram_row(ASKED, 777), telegram_row(ANSWERED, 900, 2)])


TABLE = f"""conversation,at,role,speaker,text
c1,2026-05-13 13:56:00,user,Zoë,"{ASKED}"
c1,2026-06-02 09:00:00,assistant,,"{ANSWERED}"
"""


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, str) else json.dumps(content))
    return packed.getvalue()
