"""A sub-agent's turn from the model's wire to the audit pages and the erasure."""

import pytest

from memoryconsole.access.roles import Role
from tests.audit.traces import in_tables
from tests.console import chat
from tests.model_server import ModelServer, calls

ASKING = chat(session="s2")


@pytest.fixture
def summed_up(api, settings):
    """The model searches, opens a memory that it does not use, and sums up another."""
    api.policy(mode="always", pointers=False, profile=False)
    ids = {
        "source": api.tell("We rejected Coolify because of the zyquokka licence."),
        "opened": api.tell("The zywombat cluster is in Porto."),
    }
    summary = "The user rejected Coolify because of the zyquokka licence."
    script = calls("memory_search", {"query": "zyquokka"}), calls("memory_get", {"id": ids["opened"]}), summary
    with ModelServer(*script) as model:
        settings.MODEL_URL, settings.MODEL = model.url, "small"
        turn = api.turn("Why did we reject Coolify?", ASKING, turn_id="t")
    assert turn["outcome"] == "deep_hit" and summary in turn["context"]
    api.reply("Coolify was rejected for its zyquokka licence.", "t", ASKING)
    return turn, ids


def test_the_record_and_the_page_show_each_step_and_the_exact_context(api, signed_in, summed_up):
    turn, ids = summed_up
    assert api.record(turn)["context"] == turn["context"]
    page = signed_in(Role.SUPPORT).get(f"/turns/{turn['id']}/").text
    assert all(words in page for words in ("“zyquokka”", f"Memory #{ids['opened']}", "Answer accepted"))


@pytest.mark.parametrize(("memory", "word", "replies"), [("source", "zyquokka", 1), ("opened", "zywombat", 0)])
def test_an_erasure_reaches_the_summary_and_the_steps(api, erase, signed_in, summed_up, memory, word, replies):
    turn, ids = summed_up
    assert erase(memory_id=ids[memory])["replies"] == replies
    assert in_tables(word) == set()
    assert api.record(turn)["outcome"] == "deep_hit"
    assert "has since been erased" in signed_in(Role.SUPPORT).get(f"/turns/{turn['id']}/").text
