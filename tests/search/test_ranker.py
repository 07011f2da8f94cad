"""A better match never lowers a rank."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from policies.chats import Address
from recall.search import NOBODY, candidates, fitted, query, ranker, signals
from recall.search.backends import backend
from recall.search.embedding.files import GRANITE, LIGHT
from recall.store.caller import identify
from tests.console import chat

TOLD = ["I row on Tuesdays", "My boat is a red skiff", "We painted the boathouse on 3 March", "I like olives"]


@pytest.mark.parametrize("model", [GRANITE, LIGHT])
def test_each_known_model_has_weights_of_its_own(model):
    assert fitted.named(model).keys() == fitted.named(GRANITE).keys() >= {"rank", "sentences out", "bridge out"}


def test_raising_any_match_never_lowers_a_score_or_a_rank(api, settle):
    for text in TOLD:
        api.tell(text)
    settle()
    reader = backend().read(identify(Address(**chat(session="later"))).reach)

    @settings(max_examples=60)
    @given(st.sampled_from(["Which boat do I row?", "Plan a day out in the boat", "and the boathouse?"]), st.data())
    def holds(text, data):
        asked = query.parse(text, datetime.now(UTC), ZoneInfo("UTC"), set(), ())
        found = candidates.gather(reader, asked, NOBODY, reader.sample(99), 20)
        measured = signals.measure(found)
        name = data.draw(st.sampled_from([name for name in measured if name.startswith(ranker.MATCHES)]))
        one = data.draw(st.integers(0, len(found.facts) - 1))
        better = measured | {name: measured[name] + np.eye(len(found.facts))[one] * data.draw(st.floats(0.01, 2))}
        before, after = ranker.rank(found, measured).logits, ranker.rank(found, better).logits
        assert after[one] >= before[one] and (after > after[one]).sum() <= (before > before[one]).sum()

    holds()


def test_the_only_exact_match_beats_unrelated_messages(api, settle):
    for number, text in enumerate(TOLD):
        api.tell(text, chat(session=f"s{number}"))
    names = ["Zorblatt", "Quillon", "Vexhaven", "Marlpit", "Okonjo"]
    frames = [
        "ok the {} thing is done",
        "{} rang, no message",
        "ask me about {} later",
        "what about {}, then",
        "ugh, {}",
    ]
    told = {name: api.tell(frame.format(name), chat(session=name)) for name, frame in zip(names, frames, strict=True)}
    settle()
    for name, memory in told.items():
        for text in (name, f"What did I say about {name}?"):
            assert api.search(text, chat(session="later"))[0]["id"] == memory, text
