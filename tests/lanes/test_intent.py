from statistics import mean

import pytest

from recall.search import wants
from recall.turn.lanes.intent import ENOUGH
from tests.training import corpus

LOG = "2027-01-01 12:00:01 ERROR worker.py could not reach the database: timeout\n" * 7000


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("我上回说的那家面馆叫什么?", True),
        ("Welchen Tarif hatte ich damals gewählt?", True),
        ("Why did we reject Coolify?", True),
        ("What is my favourite food?", True),
        ("Erinnere mich am Freitag an die Miete", False),
        ("Can we move the meeting earlier?", False),
        ("I am used to vim", False),
        ("Why did my build fail?", False),
        ("How do I rename my branch?", False),
        pytest.param(f"{LOG}What did we decide about retries?", True, id="after a log"),
        pytest.param(f"{LOG.replace(chr(10), ' ')}what did we decide about retries", True, id="on a log's line"),
        pytest.param(f"Which timeout did we pick?\n{LOG}", True, id="before a log"),
        pytest.param(f"{LOG}How do I fix it?", False, id="no intent after a log"),
    ],
)
def test_a_turn_says_whether_it_asks_about_the_past(api, embed, text, found):
    assert api.turn(text)["intent"] is found


def test_most_questions_that_were_not_fitted_on_are_caught_and_few_near_misses(embed):
    cases = [(wants.read(text).past >= ENOUGH, label) for text, label in corpus.intent("unseen/intent.txt")]
    assert mean(found for found, label in cases if label) >= 0.88
    assert mean(found for found, label in cases if not label) <= 0.05


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("check THE   vault please", True),
        ("paint the vaulted ceiling", False),
        ("看看档案室吧", True),
        ("run c++ (old)", True),
    ],
)
def test_operators_add_phrases_of_their_own(api, text, found):
    api.policy(intent_phrases=["The Vault", "档案室", "C++ (old)"])
    assert api.turn(text)["intent"] is found
