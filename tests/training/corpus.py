"""Reading the files in `data/`, and holding a part of them back from every fit."""

import re
import zlib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

DATA = Path(__file__).with_name("data")
_SPEAKER = re.compile(r"(>> )?([UA])(?:\((.*?)\))?: (.*)")
_KIND = re.compile(r"(\w+) ?(?:\((.*)\))?")


def digest(text):
    return zlib.crc32(text.encode())


def held_out(text, one_in=10):
    return digest(text) % one_in == 0


def lines(pattern):
    for path in sorted(DATA.glob(pattern)):
        yield from (line for line in path.read_text(encoding="utf-8").splitlines() if line and line[0] not in "#[")


def rows(folder, most=-1):
    return [[part.strip().replace("\\n", "\n") for part in line.split("|", most)] for line in lines(f"{folder}/*.txt")]


def by_language(folder):
    """The `label|text` lines of a folder, as a list for each language."""
    found, language = {}, None
    for path in sorted(DATA.glob(f"{folder}/*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("["):
                language = line
            elif line and line[0] != "#":
                found.setdefault(language, []).append([part.strip() for part in line.split("|", 1)])
    return list(found.values())


def intent(pattern):
    """Each message of these files, with whether it asks about the past."""
    return [(line[2:], line[0] == "+") for line in lines(pattern)]


@dataclass
class Episode:
    """A request to forget, or a message that only looks like one, with what led up to it."""

    language: str
    sessions: list = field(default_factory=lambda: [[]])  # The person's earlier messages.
    secrets: list = field(default_factory=list)  # Those of them that are to go.
    request: str = ""
    asking: str = ""  # The words of the request that ask. A look-alike has none.
    reply: str = ""


@cache
def episodes():
    found = []
    for path in sorted(DATA.glob("forgetting/*.txt")):
        for line in path.read_text(encoding="utf-8").splitlines():
            if line.startswith("["):
                language = line.strip("[]")
            elif line and line[0] != "#":
                found.append(_episode(language, line))
    return found


def _episode(language, line):
    episode = Episode(language)
    for part in line.split("|"):
        mark, text = part[0], part[2:].strip()
        if mark == "~":
            episode.sessions.append([])
        elif mark in "-.":
            episode.sessions[-1].append(text)
            episode.secrets += [text] * (mark == "-")
        elif mark == "<":
            episode.reply = text
        else:
            episode.request = text.replace("[[", "").replace("]]", "")
            episode.asking = text.partition("[[")[2].partition("]]")[0]
    return episode


@dataclass
class History:
    """In the shape of the everyday evaluation sets, so that one function measures both."""

    name: str
    messages: list = field(default_factory=list)
    questions: list = field(default_factory=list)

    @property
    def held_out(self):
        return held_out(self.name, 4)


@cache
def histories(folder="histories"):
    return [_history(path) for path in sorted(DATA.glob(f"{folder}/*.txt"))]


def _history(path):
    history, recent, session, days = History(path.stem), [], 0, 0
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith("=="):
            session, days = session + 1, int(line[2:])
        elif said := _SPEAKER.fullmatch(line):
            message = {"role": "user" if said[2] == "U" else "assistant", "text": said[4].replace("\\n", "\n")}
            message |= {"speaker": said[3], "session": session, "days_ago": days}
            (recent if said[1] else history.messages).append(message)
        elif line.startswith("??"):
            head, text, *rest = (part.strip() for part in line[2:].split("|"))
            kind, asker = _KIND.fullmatch(head).groups()
            strings = rest[0].split(" & ") if rest and rest[0] else []
            question = {"kind": kind, "question": text, "asker": asker, "recent": recent}
            question["forbid" if kind in ("decoy", "forget") else "expect"] = strings
            question["stale"] = rest[1].removeprefix("stale:").strip() if rest[1:] else None
            history.questions.append(question)
            recent = []
    return history
