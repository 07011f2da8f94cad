import pytest
from hypothesis import given
from hypothesis import strategies as st

from recall.search import snippets
from recall.text import words

FILLER = ["Lorem", "ipsum,", "dolor", "amet.", "(elit)", "tempor!"]
SAID = st.lists(st.sampled_from(FILLER), max_size=60)


def around(text, question, width=60):
    return snippets.around(text, words.keywords(words.split(question)), width)


@pytest.mark.parametrize(
    ("stored", "asked"),
    [("studies", "study"), ("went", "going"), ("C++", "c++"), ("Crème", "creme"), ("来週は京都で", "京都")],
)
@given(before=SAID, after=SAID, width=st.integers(40, 120))
def test_a_snippet_shows_the_word_that_was_asked_for_and_cuts_no_other(stored, asked, before, after, width):
    shown = around(" ".join([*before, stored, *after]), asked, width)
    assert len(shown) <= width
    assert words.keywords(words.split(asked)).keys() <= set(words.terms(words.split(shown)))
    assert {word for word in shown.strip("…").split() if word.isascii()} <= {stored, *FILLER}


def test_text_without_any_break_is_cut_at_the_width():
    assert around("x" * 500, "parcel") == "x" * 58 + "…"
