"""Small files in each format, written after what the real programs produce."""

import base64
import hashlib
import json
import sqlite3

import zstandard

MAIN, GROUP = "agent:main:main", "agent:main:telegram:group:-42"
START = 1_780_000_000_000


def jsonl(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def line(text, **fields):
    """A message of Ana's on Telegram. A field that is None is left out."""
    usual = {"agent": "main", "session_key": "agent:main:telegram:direct:ana", "provider": "telegram"}
    usual |= {"chat_id": "ana", "sender_id": "ana", "at": "2026-05-08T13:56:00Z", "text": text}
    return {name: value for name, value in (usual | fields).items() if value is not None}


def bare(text, session_key=MAIN, **fields):
    return {"agent": "main", "session_key": session_key, "text": text} | fields


def reference(kind, peer):
    parts = json.dumps(["telegram", "default", kind, peer, "", ""], separators=(",", ":"))
    return f"conv_{hashlib.sha256(parts.encode()).hexdigest()[:32]}"


def said(text, sender=None, group=None, **meta):
    if sender:
        where = reference("group", group) if group else reference("direct", sender)
        transport = {"channel": "telegram", "conversationRef": where, "messageId": f"t{len(text)}"}
        meta |= {"senderId": sender, "senderName": sender.title(), "transport": transport}
    return {"role": "user", "content": text, "__openclaw": {"transport": {"clients": [{"id": "cli"}]}} | meta}


def answer(text, run=None, **fields):
    content = [{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": text}]
    return {"role": "assistant", "content": content, "stopReason": "stop", "__openclaw": {"runId": run}} | fields


def entries(messages, name):
    found = [{"type": "custom", "id": f"{name}-x", "parentId": None}]
    for n, message in enumerate(messages):
        message = message | {"timestamp": START + n * 1000}
        found.append({"type": "message", "id": f"{name}-{n}", "parentId": None, "message": message})
    return found


IN_GROUP = entries(
    [
        said("Shall we paint the café teal?", "ana", "-42"),
        answer("Let me look.", "r1", stopReason="toolUse"),
        {"role": "toolResult", "content": [{"type": "text", "text": "{}"}]},
        answer("Teal suits it.", "r1"),
        said("/status", "tom", "-42"),
        answer("All is well", model="gateway-injected"),
        said("I would rather have ochre", "tom", "-42"),
        answer("Ochre it is.", "r2"),
        answer("Active Memory: status=ok", model="delivery-mirror"),
    ],
    "g",
)
GROUP_TEXTS = ["Shall we paint the café teal?", "Teal suits it.", "I would rather have ochre", "Ochre it is."]
ON_MAIN = entries(
    [
        said("My salary is 61k", "ines"),
        said("I keep bees", "tom", steerTargetRunId="r3"),
        answer("Noted your salary of 61k.", "r3"),
        said("Poll the inbox") | {"provenance": {"kind": "internal_system"}},
        answer("The inbox is empty.", "r4"),
        said("Lunch is at noon", "tom", "-7"),
        answer("NO_REPLY", "r5"),
    ],
    "m",
)


def header(session_id):
    return {"type": "session", "version": 4, "id": session_id}


def transcript(session_id="sid", events=IN_GROUP):
    return jsonl(header(session_id), *events)


def trajectory():
    common = {"traceSchema": "openclaw-trajectory", "sessionId": "sid", "sessionKey": GROUP}
    events = [
        common | {"type": f"{e['message']['role']}.message", "entryId": e["id"], "data": {"message": e["message"]}}
        for e in IN_GROUP[1:]
    ]
    return jsonl(common | {"type": "prompt.submitted", "data": {"prompt": "Context: not a message"}}, *events)


def chat_history():
    rows = [e["message"] | {"__openclaw": e["message"].get("__openclaw", {}) | {"id": e["id"]}} for e in IN_GROUP[1:]]
    return json.dumps({"sessionKey": GROUP, "sessionId": "sid", "messages": rows}, ensure_ascii=False, indent=2)


def session_page():
    data = base64.b64encode(json.dumps({"header": header("sid"), "entries": IN_GROUP}).encode()).decode()
    return f'<!DOCTYPE html>\n<html><script id="session-data" type="application/json">{data}</script></html>\n'


def database(path):
    """Left open, with all its rows still in the write-ahead log. Every second one is compressed."""
    db = sqlite3.connect(path, isolation_level=None)
    db.executescript("""
        PRAGMA journal_mode=WAL;
        CREATE TABLE session_windows (session_id, session_key, chat_type, channel);
        CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd, PRIMARY KEY (session_id, seq));
        CREATE TABLE conversations (conversation_id, channel, kind, peer_id);
        CREATE TABLE session_transcript_archives (session_id, session_key, reason, encoding, archive_blob);
    """)
    db.execute("INSERT INTO conversations VALUES (?, 'telegram', 'group', '-7')", [reference("group", "-7")])
    secret = entries([said("A surprise party")], "i")
    sessions = [("sid", GROUP, IN_GROUP), ("m", MAIN, ON_MAIN), ("i", "agent:main:dashboard:incognito-1", secret)]
    for session_id, key, events in sessions:
        db.execute("INSERT INTO session_windows VALUES (?, ?, NULL, 'telegram')", [session_id, key])
        for seq, event in enumerate(map(json.dumps, [header(session_id), *events])):
            columns = (None, zstandard.compress(event.encode())) if seq % 2 else (event, None)
            db.execute("INSERT INTO transcript_events VALUES (?, ?, ?, ?)", [session_id, seq, *columns])
    for reason in ("reset", "deleted"):
        blob = zstandard.compress(transcript(reason, entries([said(f"Before it was {reason}")], reason)).encode())
        db.execute("INSERT INTO session_transcript_archives VALUES (?, ?, ?, 'zstd', ?)", [reason, MAIN, reason, blob])
    return db


MEMORY = """# Memory

## Preferences
- Ship on Tuesdays only. <!-- trigger: release day; shipping schedule --> <!-- importance: 8 -->
- Zoë likes the crème theme,
  but not at night.

## Hosting
We left Heroku. <private>It cost

- 900 a month</private>
"""


def engram(**changes):
    times = {"created_at": "2026-02-03 10:00:00", "updated_at": "2026-02-04 10:00:00"}
    row = {"session_id": "s1", "type": "decision", "title": "Office", "project": "hq"} | times
    export = {
        "version": "0.1.0",
        "exported_at": "2026-03-01 00:00:00",
        "sessions": [{"id": "s1", "project": "hq", "started_at": times["created_at"], "summary": "Moved the café."}],
        "observations": [
            row | {"id": 1, "content": "The desk is on floor 2", "topic_key": "office/desk"} | changes,
            row | {"id": 2, "content": "Thrown away", "deleted_at": "2026-02-05 10:00:00"},
            row | {"id": 3, "type": "prompt", "content": "Said in the group", "topic_key": f"session/{GROUP}/user"},
        ],
        "prompts": [{"id": 1, "session_id": "s1", "content": "Where is my desk?", "created_at": times["created_at"]}],
    }
    return json.dumps(export, ensure_ascii=False, indent=1)
