"""Writes a small store and its export, to be kept for every later release: python -m tests.formats.write VERSION"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from tests.console import Console, chat, group

NOTES = "- Always pick an aisle seat. <!-- trigger: flight -->\n"


def main(version):
    target = Path(__file__).with_name(version)
    target.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        notes = Path(scratch, "MEMORY.md")
        notes.write_text(NOTES)
        with Console(Path(scratch, "data"), DATABASE_URL="") as console:
            api = console.api
            api.policy(allowed_chat_types=["direct", "group"], denied_chat_ids=["hr"], time_zone="Europe/Lisbon")
            api.turn("We rejected Coolify because its backups kept failing", turn_id="t1", at="2026-05-08T13:56:00Z")
            api.reply("Then Fly.io it is. 来週は京都で会議があります", "t1", at="2026-05-08T13:57:00Z")
            api.turn("Why did we reject Coolify?", chat(session="s2"), turn_id="t2")
            api.tell("The standup moves to ten", group())
            api.save("The desk is on floor 2", topic_key="desk")
            api.save("The desk is on floor 5", topic_key="desk")
            api.turn("/active-memory off", chat("tom"))
            erased = api.tell("My salary is 61k", chat("eve"), message_id="salary")
            api.call("/erasures", {"agent": "main", "memory_id": erased})
            api.save("Answer in short sentences", chat("uma"), pinned=True)
            api.turn("I'm allergic to peanuts", chat("uma", sender_name="Uma"), turn_id="t3")
            api.turn("/active-memory never", chat("vic"))
            console.run("import", notes, "--agent", "main", "--shared")
            console.settle()
            turn = api.turn("Suggest a snack", chat("uma", "s2"), turn_id="t4")
            contexts = {pk: api.record({"id": pk})["context"] for pk in range(1, turn["id"] + 1)}
        (target / "contexts.json").write_text(json.dumps(contexts, ensure_ascii=False, indent=1) + "\n")
        console.run("export", "-o", target / "export.jsonl")
        store = (console.folder / "memory.sqlite3").read_bytes()
        (target / "memory.sqlite3.gz").write_bytes(gzip.compress(store, mtime=0))


if __name__ == "__main__":
    main(sys.argv[1])
