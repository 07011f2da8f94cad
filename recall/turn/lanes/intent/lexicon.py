"""Splits a sentence into words and gives each its classes, from the language's file in `words/`.

The classes are the same in every language, so what the weights learn in one carries over to the others.

    [words]      the classes on the left belong to each entry on the right. In an entry, _ is a space, and a closing *
                 any ending. Accents may be left out. Korean entries are parts of words, and _ marks a word's edge.
    [shapes]     the classes on the left belong to each word that the regular expression matches, accents included
    [spellings]  what is read in place of a word
    script       the letters that give away a language which is not split at spaces
    letters      pairs of characters, of which the second is read in place of the first
"""

import re
import tomllib
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from recall.text.names import FAMOUS, GIVEN, PLACES

Word = list[str]  # Its features: classes such as "past", its ending as "-Ent", and last its spelling as "=went".

_TOKEN = re.compile(r"[^\W\d_]+(?:'[^\W\d_]+)?|\d+|[?!,:;¿]")
_FOREIGN = re.compile(r"[A-Za-z]+|\d+")
_TITLE = re.compile(r"(?<=[a-z] )(?:[A-Z][a-z']* ){3,}[A-Z][a-z']*")
_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_YEAR = re.compile(r"1\d{3}")
_SHORTEST_STEM, _LONGEST_ENTRY = 3, 8


def _bare(word: str) -> str:
    return word if word.isascii() else unicodedata.normalize("NFD", word).translate(_ACCENTS).replace("ß", "ss")


@dataclass
class Lexicon:
    name: str
    words: dict[str, str]
    shapes: dict[str, str] = field(default_factory=dict)
    spellings: dict[str, str] = field(default_factory=dict)
    script: str = ""
    letters: str = ""
    capitalises_nouns: bool = False

    def __post_init__(self) -> None:
        self.classes: dict[str, list[str]] = {}
        for classes, entries in self.words.items():
            for entry in entries.split():
                self.classes.setdefault(entry, []).extend(classes.split())
        if not self.script:
            self.classes = {_bare(entry): classes for entry, classes in self.classes.items()} | self.classes
        self._shapes = [(classes.split(), re.compile(shape)) for classes, shape in self.shapes.items()]
        pairs = "".join(self.letters.split())
        self._letters = str.maketrans(pairs[::2], pairs[1::2])

    def read(self, sentence: str) -> list[Word]:
        return list(self._unspaced(sentence) if self.script else self._spaced(sentence))

    def _spaced(self, sentence: str) -> Iterator[Word]:
        written = [
            part
            for token in _TOKEN.findall(_TITLE.sub(" that ", sentence))
            for part in self.spellings.get(token.lower(), token).replace("'", " ").split()
        ]
        bare = ["", *(_bare(word.lower()) for word in written), ""]
        capital = [False, False, *(word.istitle() and len(word) > 1 for word in written[1:]), False]
        for place, word in enumerate(written, 1):
            lower, plain = word.lower(), bare[place]
            classes = self.classes.get(lower) or self.classes.get(plain) or self._by_stem(plain)
            is_capital = capital[place] and bare[place - 1] != "¿"
            if word.isdigit():
                yield ["number", "world"] if _YEAR.fullmatch(word) else ["number"]
            elif not classes and (name := self._name(plain, is_capital, capital[place - 1] or capital[place + 1])):
                yield name
            else:
                yield [
                    *(classes or ["other" if word.isalpha() else word]),
                    *self.classes.get(f"{bare[place - 1]}_{plain}", ()),
                    *self.classes.get(f"{plain}_{bare[place + 1]}", ()),
                    *self._by_shape(lower),
                    *([f"-{self.name[0]}{lower[-2:]}"] if len(word) > 3 else []),
                    f"={lower}",
                ]

    def _name(self, word: str, is_capital: bool, beside_capital: bool) -> Word:
        """People call their friends by one name, and the famous by two."""
        if word in PLACES:
            return ["place"]
        if word in FAMOUS or word.removesuffix("s") in FAMOUS:
            return ["world", "famous"]
        is_given = word in GIVEN or word.removesuffix("s") in GIVEN
        if self.capitalises_nouns:
            return ["name", "given_name"] if is_given else []
        if beside_capital and (is_given or is_capital):
            return ["full_name"]
        return ["name", "given_name"] if is_given else ["name", "capital"] if is_capital else []

    def _unspaced(self, sentence: str) -> Iterator[Word]:
        """The longest entries that the text holds, and single characters between them."""
        text = f"_{'__'.join(_TOKEN.findall(sentence.translate(self._letters)))}_"
        place = 0
        while place < len(text):
            if foreign := _FOREIGN.match(text, place):
                word = foreign[0]
                yield ["number"] if word.isdigit() else self._name(word.lower(), False, False) or ["foreign"]
            else:
                pieces = (text[place : place + size] for size in range(_LONGEST_ENTRY, 1, -1))
                word = next((piece for piece in pieces if piece in self.classes), text[place])
                if word != "_":
                    classes = self.classes.get(word) or ["other" if word.isalpha() else word]
                    shapes = [name for letter in word for name in self._by_shape(unicodedata.normalize("NFD", letter))]
                    yield [*classes, *shapes, f"={word}"]
            place += len(word)

    def _by_stem(self, word: str) -> list[str]:
        for size in range(len(word), _SHORTEST_STEM - 1, -1):
            if classes := self.classes.get(f"{word[:size]}*"):
                return classes
        return []

    def _by_shape(self, word: str) -> list[str]:
        return [name for classes, shape in self._shapes if shape.fullmatch(word) for name in classes]


def read(sentences: list[str]) -> list[list[Word]]:
    """Each sentence is read by its script, or else in the language that knows the most words of the whole message."""
    tokens = _TOKEN.findall(" ".join(sentences).lower())
    spaced = sorted((each for each in lexicons() if not each.script), key=lambda each: each.name != "English")
    usual = max(spaced, key=lambda each: sum(token in each.classes or token in each.spellings for token in tokens))
    return [(_by_script(sentence) or usual).read(sentence) for sentence in sentences]


def _by_script(sentence: str) -> Lexicon | None:
    # In reverse, because Japanese must come before Chinese, whose characters it shares.
    return next((each for each in reversed(lexicons()) if each.script and re.search(each.script, sentence)), None)


@cache
def lexicons() -> list[Lexicon]:
    files = sorted(Path(__file__).with_name("words").glob("*.toml"))
    return [Lexicon(**tomllib.loads(file.read_text(encoding="utf-8"))) for file in files]
