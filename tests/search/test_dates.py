from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recall.text import dates

WEDNESDAY = datetime(2026, 5, 13, 12, tzinfo=UTC)


def days(text):
    span = next(iter(dates.find(text, WEDNESDAY, ZoneInfo("UTC"))), None)
    return span and " ".join(
        f"{datetime.fromtimestamp(moment, UTC):%y-%m-%d}" for moment in (span.start, span.stop - 1)
    )


@pytest.mark.parametrize(
    ("first_and_last", "phrases"),
    [
        ("26-05-12 26-05-12", ["Yesterday?", "last night", "gestern", "我昨天说的", "어제 뭐 했지", "on Tuesday"]),
        ("26-05-11 26-05-11", ["the day before yesterday", "two days ago", "vor 2 Tagen", "hace dos días", "两天前"]),
        (
            "25-03-09 25-03-09",
            ["9 March 2025", "March 9th, 2025", "2025-03-09", "9.3.2025", "2025年3月9日に", "3/9/2025"],
        ),
        ("25-12-24 25-12-24", ["on 24 December", "dec 24", "24/12/2025", "el 24 de diciembre"]),
        ("26-03-01 26-03-31", ["in March", "March 2026", "im März", "3月に"]),
        ("26-04-26 26-05-02", ["two weeks ago"]),
        ("26-05-04 26-05-10", ["last week", "letzte Woche", "先週の"]),
        ("26-05-09 26-05-10", ["last weekend"]),
        ("26-04-01 26-04-30", ["last month"]),
        ("25-06-01 25-08-31", ["last summer"]),
        ("25-01-01 25-12-31", ["last year", "in 2025"]),
        (None, ["May I sit?", "we sat down", "port 8080", "31 February", "version 1.2.3", "a long march"]),
    ],
)
def test_a_phrase_names_its_days(first_and_last, phrases):
    assert {phrase: days(phrase) for phrase in phrases} == dict.fromkeys(phrases, first_and_last)


PARTS = "0 1 31 99 999 2025 may ſep İ years ago last the of in 月 年 日 - / . ٣"


@given(st.lists(st.sampled_from(PARTS.split()), max_size=6))
def test_any_words_give_a_forward_span_or_none(parts):
    for text in (" ".join(parts), "".join(parts)):
        assert all(span.start < span.stop for span in dates.find(text, WEDNESDAY, ZoneInfo("Asia/Kolkata")))
