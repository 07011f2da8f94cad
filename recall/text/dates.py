"""The stretch of time that a question names. A date without a year is the latest one that is not in the future."""

import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

Days = tuple[date, date]  # The first day, and the day after the last.
DAY = timedelta(1)


def _numbered(lines: str, start: int) -> dict[str, int]:
    return {name: number for number, names in enumerate(lines.split(","), start) for name in names.split()}


_MONTHS = _numbered(
    """january jan januar januari enero gennaio janvier, february feb februar februari febrero febbraio février,
    march mar märz maart marzo mars, april apr abril aprile avril, may mai mei mayo maggio,
    june jun juni junio giugno juin, july jul juli julio luglio juillet, august aug augustus agosto août,
    september sep sept septiembre settembre septembre, october oct oktober octubre ottobre octobre,
    november nov noviembre novembre, december dec dezember diciembre dicembre décembre""",
    1,
)
_WEEKDAYS = _numbered(
    """monday montag maandag lunes lunedì, tuesday dienstag dinsdag martes martedì, wednesday mittwoch woensdag
    miércoles mercoledì, thursday donnerstag donderdag jueves giovedì, friday freitag vrijdag viernes venerdì,
    saturday samstag zaterdag sábado sabato, sunday sonntag zondag domingo domenica""",
    0,
)
_COUNTS = _numbered(
    """a an one einem einer een un una 一, two couple zwei twee dos due 二 两, three few drei drie tres tre 三,
    four vier cuatro quattro 四, five fünf vijf cinco cinque 五, six sechs zes seis sei 六, seven 七, eight 八, nine 九,
    ten 十, eleven, twelve""",
    1,
)
_UNITS = _numbered(
    """day days tag tagen dag dagen día días giorno giorni 天 日 일,
    week weeks woche wochen weken semana semanas settimana settimane 周 星期 週間 週 주,
    month months monat monaten maand maanden mes meses mese mesi 个月 ヶ月 か月 개월 달 月,
    year years jahr jahren jaar año años anno anni 年 년""",
    0,
)
_SEASONS = _numbered("spring, summer, autumn fall, winter", 1)
_DAYS_BACK = {
    "day before yesterday|vorgestern|eergisteren|anteayer|l.altro ieri|前天|一昨日|おととい|그저께": 2,
    "yesterday|last night|gestern|gisteren|ayer|anoche|ieri|昨天|昨晚|昨日|昨夜|어제|вчера": 1,
    "earlier today|this morning|heute morgen|vanochtend|esta mañana|stamattina|今天早上|今朝|오늘 아침": 0,
}


class Span(NamedTuple):
    start: int  # Seconds since 1970.
    stop: int
    where: tuple[int, int]  # Of its words in the question.


def find(text: str, at: datetime, zone: ZoneInfo) -> list[Span]:
    """Every reading of the first date that is found: 3/9/2025 has two."""
    spans: list[Span] = []
    for pattern, read in _RULES if _ANY.search(text.lower()) else ():
        for match in pattern.finditer(text):
            try:
                days = read(match, at.astimezone(zone).date())
                start, stop = (int(datetime.combine(day, time(), zone).timestamp()) for day in days)
            except (ValueError, OverflowError, KeyError):  # Such as 31 February.
                continue
            if (span := Span(start, stop, match.span())) not in spans and (not spans or spans[0].where == span.where):
                spans.append(span)
        if spans and "/" not in text:
            break
    return spans


def _calendar(match: re.Match[str], today: date) -> Days:
    parts = match.groupdict()
    name = (parts.get("month") or "1").lower()
    month, day = int(name) if name.isdigit() else _MONTHS[name], int(parts.get("day") or 1)
    if month > 12 and parts.get("day"):
        month, day = day, month
    first = date(int(parts.get("year") or today.year - ((month, day) > (today.month, today.day))), month, day)
    return first, first + (DAY if parts.get("day") else relativedelta(months=1 if parts.get("month") else 12))


def _period(unit: int, back: int, today: date) -> Days:
    """The calendar's day, week, month or year that lies `back` before this one."""
    first = (today, today - DAY * today.weekday(), today.replace(day=1), today.replace(month=1, day=1))[unit]
    step = _step(unit)
    return first - step * back, first - step * (back - 1)


def _step(unit: int) -> relativedelta:
    return (relativedelta(days=1), relativedelta(weeks=1), relativedelta(months=1), relativedelta(years=1))[unit]


def _amount(match: re.Match[str]) -> tuple[int, int]:
    count = (match["count"] or "1").lower()
    return int(count) if count.isdigit() else _COUNTS[count], _UNITS[match["unit"].lower()]


def _ago(match: re.Match[str], today: date) -> Days:
    count, unit = _amount(match)
    slack = DAY * ((0, 3, 15, 180)[unit] + 2 * (match["count"].lower() in ("few", "couple")))
    middle = today - _step(unit) * count
    return middle - slack, middle + slack + DAY


def _within(match: re.Match[str], today: date) -> Days:
    count, unit = _amount(match)
    return today - _step(unit) * count, today + DAY


def _weekday(match: re.Match[str], today: date) -> Days:
    day = today - DAY * ((today.weekday() - _WEEKDAYS[match["day"].lower()]) % 7 or 7)
    return day, day + DAY


def _weekend(match: re.Match[str], today: date) -> Days:
    monday = today - DAY * today.weekday()
    return monday - 2 * DAY, monday


def _season(match: re.Match[str], today: date) -> Days:
    first = date(int(match["year"] or today.year), 3 * _SEASONS[match["season"].lower()], 1)
    if not match["year"] and first > today:
        first -= relativedelta(years=1)
    return first, first + relativedelta(months=3)


def _either(names: dict[str, int]) -> str:
    return "|".join(sorted(names, key=len, reverse=True))


def _fixed(unit: int, back: int) -> Callable[[re.Match[str], date], Days]:
    return lambda match, today: _period(unit, back, today)


_MONTH, _YEAR = rf"(?P<month>{_either(_MONTHS)})\.?", r"(?P<year>(?:19|20)\d\d)"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_COUNT, _UNIT = rf"(?P<count>\d{{1,3}}|{_either(_COUNTS)})", rf"(?P<unit>{_either(_UNITS)})"
_LAST = "last|past|letzte[nsm]?|vorige?|afgelopen"
_PATTERNS: list[tuple[str, Callable[[re.Match[str], date], Days]]] = [
    (rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)", _calendar),
    (rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.{_YEAR}", _calendar),
    (rf"(?P<month>\d\d?)/(?P<day>\d\d?)/{_YEAR}", _calendar),
    (rf"(?P<day>\d\d?)/(?P<month>\d\d?)/{_YEAR}", _calendar),
    (rf"(?:{_YEAR} ?[年년] ?)?(?P<month>\d\d?) ?[月월](?: ?(?P<day>\d\d?) ?[日号일])?", _calendar),
    (rf"{_DAY} (?:of |de )?{_MONTH}(?:,? ?(?:de )?{_YEAR})?", _calendar),
    (rf"{_MONTH} (?:the )?{_DAY}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH},? (?:of |de )?{_YEAR}", _calendar),
    (rf"(?:in|im|en|nel|during|last|this|since|early|late|mid|(?:end|start|beginning|week) of)[ -]{_MONTH}", _calendar),
    (rf"(?:last|in|during|over|this|the) (?:the )?(?P<season>{_either(_SEASONS)})(?: (?:of )?{_YEAR})?", _season),
    (rf"{_COUNT}(?: of)? ?{_UNIT} ?(?:ago|back|geleden|fa|前|전)", _ago),
    (rf"(?:vor|hace) {_COUNT} {_UNIT}", _ago),
    *((phrases, _fixed(0, back)) for phrases, back in _DAYS_BACK.items()),
    (rf"(?:{_LAST}) (?:weekend|wochenende)|(?:over|at|on) the weekend|上个?周末|先週末|지난 ?주말", _weekend),
    (rf"(?:{_LAST}|on|am|op|el) (?P<day>{_either(_WEEKDAYS)})", _weekday),
    (rf"(?:the last|past) (?:{_COUNT}(?: of)? )?{_UNIT}(?! of)", _within),
    (
        rf"(?:{_LAST}) (?:week|woche)|semana pasada|settimana scorsa|scorsa settimana|上个?(?:周|星期)|先週|지난 ?주",
        _fixed(1, 1),
    ),
    (rf"(?:{_LAST}) (?:month|monat|maand)|mes pasado|mese scorso|上个?月|先月|지난 ?달", _fixed(2, 1)),
    (rf"(?:{_LAST}) (?:year|jahr|jaar)|año pasado|anno scorso|去年|昨年|작년", _fixed(3, 1)),
    ("this week", _fixed(1, 0)),
    ("this month", _fixed(2, 0)),
    (rf"(?:in|during|of|en|nel|im jahr) {_YEAR}", _calendar),
]
# Only Latin letters and digits make a word's edge, so that a date is found in text without spaces too.
_EDGES = r"(?:(?<![a-zà-ÿ\d])|(?=[^\0-ÿ]))(?:{})(?:(?![a-zà-ÿ\d])|(?<=[^\0-ÿ]))"
_RULES = [(re.compile(_EDGES.format(pattern), re.IGNORECASE), read) for pattern, read in _PATTERNS]
# Most messages name no date, and this one cheap look spares them the rules.
_CUES = [*_MONTHS, *_WEEKDAYS, *_UNITS, *_SEASONS, "weekend", "wochenende", *_DAYS_BACK]
_ANY = re.compile(rf"[\d\u0400-\uffff]|\b(?:{'|'.join(_CUES)})\b")
