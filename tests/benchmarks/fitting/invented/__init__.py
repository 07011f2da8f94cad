"""Invented talk, with later messages that it bears on.

A line of these files is `role|text|question|question...`, under a `## topic`. It opens an episode, unless it starts
with `+` (the same session goes on) or `>` (a later session). A question that starts with `~` is a request that the
text only bears on, and one with `!` is a near miss. A question that stands on two lines needs both.
In a text, `¦` stands for `|`.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Line(NamedTuple):
    session: int
    role: str
    text: str
    questions: tuple[str, ...] = ()


@dataclass(eq=False)
class Episode:
    topic: str
    lines: list[Line] = field(default_factory=list)

    @property
    def questions(self):
        return list(dict.fromkeys(question for line in self.lines for question in line.questions))

    def evidence(self, question):
        return [line.text for line in self.lines if question in line.questions and question[0] != "!"]


def lines(name):
    text = Path(__file__).with_name(f"{name}.txt").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if line and not line.startswith("# ")]


def episodes(name):
    found, topic, session = [], "", 0
    for line in lines(name):
        if line.startswith("## "):
            topic = line[3:]
            continue
        if line[0] not in "+>":
            found.append(Episode(topic))
        session += line[0] != "+"
        role, text, *questions = line.lstrip("+>").replace("\\n", "\n").split("|")
        found[-1].lines.append(Line(session, role, text.replace("¦", "|"), tuple(questions)))
    return found


def plain(question):
    return question.lstrip("~!")
