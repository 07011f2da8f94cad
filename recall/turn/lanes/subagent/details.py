"""The numbers, names and identifiers in a summary: what a model most often makes up, and a reader most trusts."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from pathlib import Path

from recall.text import words

# At the start of a sentence, a capital does not tell these from ordinary words.
GIVEN = frozenset(Path(__file__).with_name("given_names.txt").read_text(encoding="utf-8").split())

# Words that a summary needs in order to report what was said. They claim nothing themselves.
FRAMING = frozenset(
    words.keywords(
        words.split(
            """user assistant person said says told mentioned stated noted asked shared reported wrote previously
            earlier later recently according memory conversation summary source note named called prefers likes yes
            der die das er sie nutzer nutzerin benutzer benutzerin el la los usuario usuaria il lo utente de het hij zij
            gebruiker 用户 ユーザー 사용자"""
        )
    )
)

_COUNTS = """two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen
eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million"""
_NUMBERS = dict(zip(_COUNTS.split(), map(str, [*range(2, 20), *range(20, 101, 10), 10**3, 10**6]), strict=True))
_NUMBERS |= {"twice": "2", "dozen": "12", "billion": str(10**9), "两": "2"}
for _two_to_ten in (
    "zwei drei vier fünf sechs sieben acht neun zehn",
    "twee drie vier vijf zes zeven acht negen tien",
    "dos tres cuatro cinco seis siete ocho nueve diez",
    "2 tre quattro cinque 6 sette otto nove dieci",  # Its words for two and six are other words too.
    "二 三 四 五 六 七 八 九 十",
):
    _NUMBERS |= {word: str(number) for number, word in enumerate(_two_to_ten.split(), 2)}
_TENS_AND_ONES = re.compile(rf"(?i)(?<=ty)-(?=(?:one|{'|'.join(_COUNTS.split()[:8])})\b)")
_HAN_NUMBER = "[二两三四五六七八九十百千万][一二三四五六七八九十百千万]*"
_LETTER = r"[\dA-Za-zÀ-ɏͰ-ӿ]"
_TOKEN = re.compile(rf"{_LETTER}+(?:(?:[-_./@:]+|(?<=\d),(?=\d)){_LETTER}+)*|[ァ-ヺー]{{3,}}|{_HAN_NUMBER}")
_IDENTIFIER = re.compile(rf"[\d_@]|\w\w[./]\w\w|{_HAN_NUMBER}")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}(?!\d))")
_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")
_NUMBER_WITH_ENDING = re.compile(rf"({_NUMBER.pattern})(?:st|nd|rd|th|am|pm|(?:-[a-z]+)+)?")
_MEASURE = re.compile(rf"([$€£¥])? ?({_NUMBER.pattern}) ?([$€£%]|(?:[ap]m|[mk]?[gm]|m?l|cm|[kmgt]b)\b)?")
_INFLECTED = re.compile(r"[a-z]{2,}(?:ed|ing|ly|[^aiou]s)")


def without_dates(summary: str, days: Iterable[date]) -> str:
    """A summary may say when its sources were written, though their words do not."""
    for day in days:
        month, number = rf"(?:{day:%B}|{day:%b}\.?)", rf"0?{day.day}(?:st|nd|rd|th)?"
        spelled = rf"(?:{number} (?:of )?{month}|{month} {number})(?:,? {day.year})?|{month} {day.year}"
        summary = re.sub(rf"\b(?:{day:%Y-%m-%d}|{spelled}|(?<=[Ii]n ){day.year})\b", " ", summary)
    return summary


def invented(summary: str, sources: str, question: str) -> list[str]:
    """The details in `summary` that `sources` do not hold. The question is no source: it may be a leading one."""
    summary, sources = _plain(summary), _plain(sources)
    known = {_NUMBERS.get(token, token) for token in _TOKEN.findall(sources.casefold())}
    known |= {part for token in known for part in re.split(r"[/@]", token)} | set(_NUMBER.findall(sources))
    known_terms = set(words.terms(words.split(sources))) | FRAMING
    found = _in_other_units(summary, sources)
    for match in _TOKEN.finditer(summary):
        token = match[0]
        folded = _NUMBERS.get(token.casefold(), token.casefold())
        if folded in known:
            continue
        if _IDENTIFIER.search(folded):
            number = _NUMBER_WITH_ENDING.fullmatch(folded)
            if not (number and number[1] in known):
                found.append(token)
        elif not token.islower() and not known_terms.issuperset(words.keywords(words.split(token))):
            opens_sentence = summary[: match.start()].rstrip(" \"'“(")[-1:] in ("", ".", "!", "?", ":")
            ordinary = folded not in GIVEN and (_INFLECTED.fullmatch(folded) or folded in question.split())
            if not (opens_sentence and ordinary):
                found.append(token)
    return list(dict.fromkeys(found))


def _in_other_units(summary: str, sources: str) -> list[str]:
    """8pm where the sources have only 8am, or 5 g for 5 mg."""
    known, claimed = (
        [(number, sign or unit) for sign, number, unit in _MEASURE.findall(text.casefold()) if sign or unit]
        for text in (sources, summary)
    )
    numbers = {number for number, _ in known}
    return [f"{number} {unit}" for number, unit in claimed if number in numbers and (number, unit) not in known]


def _plain(text: str) -> str:
    return _TENS_AND_ONES.sub(" ", _THOUSANDS.sub("", unicodedata.normalize("NFKC", text)))
