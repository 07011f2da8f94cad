"""From text in any script to the terms that are indexed and looked up."""

import re
import threading
import unicodedata
import zlib
from collections.abc import Iterable
from itertools import pairwise

import Stemmer

from recall.text import lexicon

_HAN = "\u3005\u3400-\u9fff\U00020000-\U0002ffff"
_HIRAGANA = "\u3041-\u309f"
_HANGUL = "\uac00-\ud7af"
_UNSPACED = f"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff{_HIRAGANA}\u30a1-\u30fa\u30fc{_HAN}{_HANGUL}"
_VOWEL_SIGNS = "\u0900-\u0963\u0966-\u0dff"  # Python does not count those of Indic scripts as letters.
WORD = re.compile(rf"[{_UNSPACED}]+|(?:[^\W_{_UNSPACED}]++|[{_VOWEL_SIGNS}]++)++")  # Possessive, so it keeps no trail.
UNSPACED = re.compile(rf"[{_UNSPACED}]")
_STANDS_ALONE = re.compile(rf"[{_HAN}]|^[{_HANGUL}]")
_GLUE = re.compile(rf"[{lexicon.PARTICLES}{_HIRAGANA}]+")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d]")
_PLAIN_LETTERS = (("ø", "o"), ("ł", "l"), ("đ", "d"), ("ı", "i"), ("æ", "ae"), ("œ", "oe"))
_ASCII_GAPS = bytes(code if chr(code).isalnum() else 32 for code in range(256)).lower()
_JOINED = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d{3})")
_COMPOUND = re.compile(r"(?<![A-Za-z\d])[A-Za-z\d]{0,40}?(?:[a-z]{2}[A-Z][a-z]|[A-Za-z]\d{3})[A-Za-z\d]{0,40}")
MAX_WORD = 64
SIGNED = ("cpp", "csharp")  # What stands for the names whose signs are part of them.


class _Stems(dict[str, str]):
    """Each word's indexed terms, remembered because stemming is most of the cost of an import."""

    stemmer, lock = Stemmer.Stemmer("english", 0), threading.Lock()

    def __missing__(self, word: str) -> str:
        if UNSPACED.match(word):
            return " ".join([*_pairs(word), *_STANDS_ALONE.findall(word)])
        if len(word) > MAX_WORD:
            return word[:MAX_WORD]
        with self.lock:
            if len(self) > 100_000:
                self.clear()
            stem = "" if word in lexicon.STOP else self.stemmer.stemWord(lexicon.IRREGULAR.get(word, word))
            self[word] = stem
        return stem


_stems = _Stems()
forget = _stems.clear


def split(text: str) -> list[str]:
    """The words, without case or accents. A run in a script without spaces is one word.

    The parts of a name in code or of a reference, such as applyDiscount or KT2286, follow at the end.
    """
    if _JOINED.search(text):
        text = " ".join([text, *(_JOINED.sub(" ", word) for word in _COMPOUND.findall(text))])
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold()))
        for letter, plain in _PLAIN_LETTERS:
            text = text.replace(letter, plain)
    text = (
        text.lower().replace("c++", "cpp ").replace("c#", "csharp ").replace("don't", "dont").replace("don’t", "dont")
    )
    return blanked(text).split() if text.isascii() else WORD.findall(text)


def blanked(text: str) -> str:
    """ASCII text in lower case, with a space for each character that is no part of a word."""
    return text.encode().translate(_ASCII_GAPS).decode()


def terms(words: Iterable[str]) -> list[str]:
    """What these words are indexed under, each term once."""
    return list(dict.fromkeys(" ".join(map(_stems.__getitem__, words)).split()))


def keywords(words: list[str]) -> dict[str, str]:
    """The terms to look up for these words, each with the word that it came from."""
    found: dict[str, str] = {}
    for word in words:
        if UNSPACED.match(word):
            for piece in [piece for piece in _GLUE.split(word) if piece] or [word]:
                found |= {term: term for term in [*_pairs(piece), *_STANDS_ALONE.findall(piece)]}
        elif stem := _stems[word]:
            found.setdefault(stem, word)
    return found


def name_code(word: str) -> int:
    return zlib.crc32(word.encode())


def _pairs(run: str) -> list[str]:
    return [first + second for first, second in pairwise(run)] or [run]
