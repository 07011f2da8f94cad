"""A language's patterns, read from its file in `languages/`.

Each rule in a file is a list of regular expressions, one a line, matched against lower-case text:

    reference   an earlier conversation is mentioned; this is intent anywhere, in a question or not
    question    a clause asks something, even without a question mark
    no_memory   a question that seeks advice, help or live data; it overrules the rules below
    person      a question about a FRIEND or SOMEONE, as `names.marked` writes them
    at_hand     like no_memory, but weaker: a question about a person still counts
    past, own   a question about what was done or said, or about the user's own facts
    story       the user tells of themselves, which counts together with a...
    follow_up   ...question such as "what was it called?"
    quoting     the message opens by asking to translate or correct the rest
    ignore      idioms that only look like one of the above; they are dropped first

In a pattern, <name> stands for any entry of that list under [words] (with _ for a space), ~ for a short gap, and a
letter with an accent also for the letter without. `common` holds the words by which the language is recognised.
"""

import re
import tomllib
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

_UNACCENTED = str.maketrans(
    {letter: f"(?:{letter}|{bare}e?)" for letter, bare in zip("äöü", "aou", strict=True)}
    | {letter: f"[{letter}{bare}]" for letter, bare in zip("áàâãéèêíìóòôõúùñç", "aaaaeeeiioooouunc", strict=True)}
    | {"ß": "(?:ß|ss)"}
)
_WORD = re.compile(r"[^\W\d_]+")
_GAP = ".{0,60}?"


@dataclass
class Grammar:
    name: str
    rules: dict[str, str]
    words: dict[str, str] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    common: str = ""
    script: str = ""  # The letters that give away a language whose words need no spaces around them.
    capitalises_nouns: bool = False

    def __post_init__(self) -> None:
        self.common_words = frozenset(self.common.split())
        self._compiled: dict[str, re.Pattern[str]] = {}

    def finds(self, rule: str, text: str) -> bool:
        return bool(self._pattern(rule).search(text))

    def tidy(self, sentence: str) -> str:
        words = (self.spellings.get(word.lower(), word) for word in sentence.split())
        return self._pattern("ignore").sub("", " ".join(filter(None, words))).replace("  ", " ").strip()

    def _pattern(self, rule: str) -> re.Pattern[str]:
        if rule not in self._compiled:
            lines = "|".join(filter(None, self.rules.get(rule, "").splitlines())) or "(?!)"
            source = self._expanded(lines).translate(_UNACCENTED)
            if self.script:
                source = source.replace("~", _GAP)
            else:
                source = rf"\b(?:{source.replace(' ~ ', f' (?:{_GAP} )?')})(?!\B\w)"
            self._compiled[rule] = re.compile(source, re.IGNORECASE if rule == "ignore" else 0)
        return self._compiled[rule]

    def _expanded(self, source: str) -> str:
        def choices(name: re.Match[str]) -> str:
            return f"(?:{self._expanded('|'.join(self.words[name[1]].split()).replace('_', ' '))})"

        return re.sub(r"<([a-z]+)>", choices, source)


def compile_all() -> None:
    for grammar in _all():
        for rule in grammar.rules:
            grammar.finds(rule, "")


def grammars_for(sentences: list[str]) -> list[Grammar]:
    """The languages that these sentences seem to be in."""
    chosen: dict[str, Grammar] = {}
    for sentence in sentences:
        words = set(_WORD.findall(sentence.lower()))
        counts = [len(words & grammar.common_words) for grammar in _all()]
        most = max(counts)
        for grammar, count in zip(_all(), counts, strict=True):
            if count == most > 0 or (grammar.script and not sentence.isascii() and re.search(grammar.script, sentence)):
                chosen[grammar.name] = grammar
    return list(chosen.values())


@cache
def _all() -> list[Grammar]:
    files = sorted(Path(__file__).with_name("languages").glob("*.toml"))
    return [Grammar(**tomllib.loads(file.read_text(encoding="utf-8"))) for file in files]
