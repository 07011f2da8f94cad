"""Uploaded files on their way through a preview and an import.

They hold text that is not redacted yet. So each upload is a private folder among the system's temporary files, never
in the data folder, and it is emptied when its import ends or nobody attends to it.
"""

import atexit
import hashlib
import logging
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import orjson
from django.conf import settings
from django.core.files import File

from memoryconsole.models import Activity, ApiKey
from memoryconsole.serving import outages
from recall.transfer.importers.records import Options
from recall.transfer.importers.run import Import

log = logging.getLogger(__name__)

KEPT_SECONDS = 30 * 60
SILENT_SECONDS = 5 * 60  # Work that has not reported for this long has died.
INLINE_BYTES = 500_000  # More is worked on in a process of its own, where it cannot slow the server's turns.
CHECKING, CHECKED, IMPORTING, DONE = "checking", "checked", "importing", "done"
_WORKER = "import django, sys; django.setup(); from memoryconsole.uploads import Upload; Upload(sys.argv[1]).work()"
_CUT_SHORT = "The work ended unexpectedly"


class Stopped(Exception):
    pass


class Upload:
    def __init__(self, token: str) -> None:
        self.token, self.folder = token, Path(tempfile.gettempdir(), _prefix() + token)

    @classmethod
    def receive(cls, files: Iterable[File], user: str) -> "Upload":
        upload = cls(secrets.token_hex(16))
        upload.folder.mkdir(mode=0o700)
        atexit.register(upload.abandon)
        (upload.folder / "files").mkdir()
        names, digests, size = [], [], 0
        for number, file in enumerate(files):
            name = Path(file.name or "file").name.encode()[-200:].decode(errors="ignore")
            # Side by side, so that a database finds its WAL and a transcript its list of sessions.
            names.append(f"{number}-{name}" if name in names else name)
            with (upload.folder / "files" / names[-1]).open("w+b") as copy:
                copy.writelines(file.chunks())
                copy.seek(0)
                digests.append(hashlib.file_digest(copy, "sha256").hexdigest())
            size += file.size
        # An earlier upload of the same files would go on asking to be imported.
        for earlier, state in of_user(user):
            if state["phase"] in (CHECKING, CHECKED) and set(state["digests"]) <= set(digests):
                earlier.discard()
        upload._save({"user": user, "names": names, "digests": digests, "bytes": size, "phase": CHECKED})
        return upload

    def state(self) -> dict[str, Any] | None:
        """None once it is gone."""
        try:
            if hasattr(os, "getuid") and self.folder.lstat().st_uid != os.getuid():  # Planted by another account.
                return None
            state: dict[str, Any] = orjson.loads((self.folder / "state").read_bytes())
        except OSError:
            return None
        if state["phase"] in (CHECKING, IMPORTING) and time.time() - state["saved"] > SILENT_SECONDS:
            return self._end(state | {"failure": _CUT_SHORT})
        return state

    def begin(self, phase: str, options: Options | None = None) -> None:
        """Start a check with new options, or the import with those last checked. Pressing twice starts one."""
        state = self.state()
        if not state or state["phase"] != CHECKED:
            return
        try:
            (self.folder / "busy").mkdir()
        except OSError:
            return
        self._save(state | {"phase": phase, "share": 0} | ({"options": asdict(options)} if options else {}))
        if state["bytes"] <= INLINE_BYTES:
            return self.work()
        worker = subprocess.Popen([sys.executable, "-P", "-c", _WORKER, self.token], stdin=subprocess.DEVNULL)
        threading.Thread(target=self._watch, args=[worker], daemon=True).start()

    def work(self) -> None:
        if not (state := self.state()):
            return
        checking = state["phase"] == CHECKING

        def progress(share: float) -> None:
            if (self.folder / "stop").exists() or not self.folder.exists():
                raise Stopped
            self._save(state | {"share": share, "report": _shown(run)})

        options, names = Options(**state["options"]), ApiKey.portable_names()
        run = Import(options, actor=state["user"], key_names=names, dry_run=checking, progress=progress)
        try:
            run.files([self.folder / "files" / name for name in state["names"]])
        except Stopped:
            state["failure"] = "You stopped it"
        except Exception as error:
            if not (cause := outages.handle(error)):
                log.exception("An import failed")
            state["failure"] = cause or _CUT_SHORT
        state["report"] = _shown(run)
        if checking and "failure" not in state:
            self._save(state | {"phase": CHECKED})
            with suppress(OSError):
                (self.folder / "busy").rmdir()
        else:
            self._end(state)
        for agent, counts in () if checking else sorted(run.report.agents.items()):
            Activity.log(state["user"], "Imported", agent=agent, detail=counts.summary)

    def stop(self) -> None:
        with suppress(OSError):
            (self.folder / "stop").touch()

    def discard(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)

    def abandon(self) -> None:
        """An import that is under way finishes without the server."""
        if (state := self.state()) and state["phase"] != IMPORTING:
            self.discard()

    def _watch(self, worker: subprocess.Popen[bytes]) -> None:
        if worker.wait() and (state := self.state()) and state["phase"] != DONE:
            self._end(state | {"failure": _CUT_SHORT})

    def _end(self, state: dict[str, Any]) -> dict[str, Any]:
        """Keep only the counts."""
        shutil.rmtree(self.folder / "files", ignore_errors=True)
        report = state.get("report", {}) if state["phase"] == IMPORTING else {}
        state = state | {"imported": state["phase"] == IMPORTING, "digests": []}
        state |= {"phase": DONE, "report": report and report | {"sample": []}}
        self._save(state)
        return state

    def _save(self, state: dict[str, Any]) -> None:
        with suppress(FileNotFoundError):  # Discarded meanwhile.
            draft = self.folder / f"state-{os.getpid()}-{threading.get_ident()}"
            draft.write_bytes(orjson.dumps(state | {"saved": time.time()}))
            draft.replace(self.folder / "state")


def of_user(user: str) -> list[tuple[Upload, dict[str, Any]]]:
    return [(each, state) for each in existing() if (state := each.state()) and state["user"] == user]


def existing() -> list[Upload]:
    return [Upload(folder.name[-32:]) for folder in Path(tempfile.gettempdir()).glob(_prefix() + "?" * 32)]


def remove_abandoned() -> None:
    for upload in existing():
        with suppress(OSError):
            if time.time() - upload.folder.stat().st_mtime > KEPT_SECONDS:
                upload.discard()


def _prefix() -> str:
    return f"memoryconsole-upload-{hashlib.sha256(bytes(settings.DATA_DIR)).hexdigest()[:8]}-"


def _shown(run: Import) -> dict[str, Any]:
    report = run.report
    sample = [
        {"agent": entry.place.agent, "text": entry.draft.content[:300]}
        | {name: getattr(entry.draft, name) for name in ("at", "type", "speaker", "person", "session_key", "trusted")}
        for entry in run.sample
    ]
    return {
        **{name: getattr(report, name) for name in ("messages", "notes", "repeats", "bad", "formats")},
        "agents": sorted(report.agents),
        "left_out": report.left_out.total(),
        "changes": report.messages + report.notes + report.moved + report.updated + report.settings,
        "revised": report.moved + report.updated,
        "warnings": list(map(_in_the_pages_words, report.warnings)),
        "remarks": list(map(_in_the_pages_words, report.remarks)),
        "problems": [(place, _in_the_pages_words(cause)) for place, cause in report.problems],
        "sample": sample,
    }


def _in_the_pages_words(sentence: str) -> str:
    labels = {"agent": "Agent", "person": "Person", "shared": "Share notes", "session-key": "Session key"}
    return re.sub(r"--(agent|person|shared|session-key)\b", lambda flag: f"“{labels[flag[1]]}”", sentence)
