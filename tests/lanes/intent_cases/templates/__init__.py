"""Model-labelled templates, one file for each language, from which training messages are drawn.

`slot = a|b` lists what <slot> may stand for, and {a|b} is a choice in place. A line that starts with + asks about the
past, and one with - does not. Both kinds share their slots, so that a topic alone decides nothing.
"""

import re
from pathlib import Path

CHOICE = re.compile(r"\{([^{}]*)\}|<(\w+)>")


class Templates:
    def __init__(self, language):
        lines = Path(__file__).with_name(f"{language.lower()}.txt").read_text(encoding="utf-8").splitlines()
        self.slots = dict(line.split(" = ") for line in lines if re.match(r"\w+ = ", line))
        self.cases = [(line[2:], line[0] == "+") for line in lines if line.startswith(("+", "-"))]

    def fill(self, template, random):
        def choose(match):
            return random.choice((self.slots[match[2]] if match[2] else match[1]).split("|"))

        while CHOICE.search(template):
            template = CHOICE.sub(choose, template)
        return re.sub(r"(?:^|(?<=[.!?] ))¿?\w", lambda start: start[0].upper(), template)
