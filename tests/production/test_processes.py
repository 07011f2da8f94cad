"""Two servers with a data folder each, as on two machines."""

import pytest

from tests import databases
from tests.console import Console, chat, wait_for
from tests.production.services import metric, signed_in, socket
from tests.production.trials import hears

pytestmark = pytest.mark.postgres_only


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    shared = {"DATABASE_URL": databases.fresh_database(), "REDIS_URL": databases.REDIS_URL}
    with Console(folder / "a", **shared) as first, Console(folder / "b", **shared) as second:
        yield first, second


def test_both_give_the_same_answers_and_obey_a_change_at_once(pair):
    first, second = pair
    for text in ("We chose Hetzner for hosting", "Hosting at Fly was too dear", "The cat is called Miso"):
        first.api.tell(text)
    first.settle(), second.settle()
    answers = [each.api.search("where do we host?", at="2030-01-01T00:00:00Z") for each in pair]
    assert answers[0] and answers[0] == answers[1]
    first.api.policy(denied_chat_ids=["ana"])
    assert second.api.turn("Where do we host?")["reason"] == "chat_denied"
    first.api.policy(denied_chat_ids=[])
    first.api.call("/erasures", {"agent": "main", "person": "telegram:ana"})
    assert second.api.search("Hetzner") == [] and second.api.get(answers[0][0]["id"], chat()) is None


def test_a_sign_in_holds_on_both_and_a_live_page_hears_both(pair):
    first, second = pair
    with socket(second, signed_in(first)) as page:
        assert hears(page, first)


def test_one_runs_the_jobs_and_the_other_takes_over(pair):
    running = wait_for(lambda: [each for each in pair if metric(each, "memoryconsole_runs_jobs")])
    [leader], [other] = running, set(pair) - set(running)
    leader.stop()
    wait_for(lambda: metric(other, "memoryconsole_runs_jobs"))
    assert not metric(leader.start(), "memoryconsole_runs_jobs")
