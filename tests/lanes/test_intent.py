import re
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recall.turn.lanes.intent import detect
from recall.turn.lanes.intent.rules import Reading
from recall.turn.lanes.intent.wording import CUES
from tests.lanes import intent_cases

CASES = list(intent_cases.read("tuned"))
LOG = "2027-01-01 12:00:01 ERROR worker.py could not reach the database: timeout\n" * 7000


@pytest.mark.parametrize("language", dict.fromkeys(case[0] for case in CASES))
def test_questions_about_the_past_are_told_from_other_messages(language):
    assert [text for each, text, label in CASES if each == language and detect(text).found != label] == []


def test_most_questions_that_were_not_fitted_on_are_caught_and_few_near_misses():
    cases = [(detect(text).found, label) for _, text, label in intent_cases.read("unseen")]
    assert mean(found for found, label in cases if label) >= 0.88
    assert mean(found for found, label in cases if not label) <= 0.015


def test_the_held_out_cases_are_in_no_file_that_is_fitted_on():
    fitted = {text for name in intent_cases.FITTED_ON for _, text, _ in intent_cases.read(name)}
    assert sum(text in fitted for _, text, _ in intent_cases.read("fresh")) == 0


def test_a_turn_says_whether_it_found_intent_and_why(api):
    asked, other = api.turn("Welchen Tarif hatte ich damals gewählt?"), api.turn("Why did my build fail?")
    assert (asked["intent"], other["intent"], other["outcome"]) == (True, False, "no_intent")
    assert "done or said before (German)" in str(api.record(asked))


def test_the_reason_names_a_rule_or_kinds_of_word_and_never_the_users_words():
    fixed = [*(reading.value for reading in Reading), *CUES.values(), *(language for language, _, _ in CASES)]
    fixed += ["It is worded like", "a question about the past", "a request that needs no memory", "going by", "and"]
    phrase = re.compile("|".join(map(re.escape, sorted(set(fixed), key=len, reverse=True))))
    reasons = {detect(text).why for _, text, _ in list(intent_cases.read("varied"))[::5]}
    assert {phrase.sub("", why).strip(" ().") for why in reasons} == {""}


@pytest.mark.parametrize(
    ("text", "found", "why"),
    [
        ("Wo bewahren wir die Lichterketten auf?", True, "It is worded like a question about the past (going by "),
        ("What is my ideal weight?", False, "It is worded like a request that needs no memory (going by "),
    ],
)
def test_the_wording_decides_where_the_rules_are_wrong(text, found, why):
    assert (detect(text).found, detect(text).why[: len(why)]) == (found, why)


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("check THE   vault please", True),
        ("the vaulted ceiling", False),
        ("看看档案室吧", True),
        ("run c++ (old)", True),
    ],
)
def test_operators_add_phrases_of_their_own(api, text, found):
    api.policy(intent_phrases=["The Vault", "档案室", "C++ (old)"])
    assert api.turn(text)["intent"] is found


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (f"{LOG}What did we decide about retries?", True),
        (f"{LOG.replace(chr(10), ' ')}what did we decide about retries", True),
        (f"Which timeout did we pick?\n{LOG}", True),
        (f"{LOG}How do I fix it?", False),
    ],
    ids=["after", "on the same line", "before", "no intent"],
)
def test_a_question_beside_half_a_megabyte_of_log_is_understood(text, found):
    assert detect(text).found is found


def test_quoted_words_and_code_are_not_the_users_question():
    assert not detect('Play "Do You Remember" by Phil Collins').found
    assert not detect("Format it:\n```\n# what did we decide here?\n```").found
    assert detect('"What did we decide?"').found


@given(st.text() | st.text("我了の내?.\"'` \nwhat I’did"), st.lists(st.text(max_size=5), max_size=3))
def test_any_text_gets_a_verdict_with_a_reason(text, phrases):
    assert detect(text, phrases).why.endswith(".")
