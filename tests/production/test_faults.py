"""Each trial asserts for itself that nothing acknowledged is lost, and that service comes back unaided."""

import sys

import pytest

from tests import databases
from tests.production import trials


def test_kill_9_under_eight_writers_loses_and_doubles_nothing(tmp_path):
    assert "each stored once" in trials.killed(tmp_path / "data", times=2)


@pytest.mark.sqlite_only
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can limit a running process")
def test_a_full_disk_is_a_503_until_there_is_room(tmp_path):
    assert "each stored once" in trials.disk_full(tmp_path / "data")


@pytest.mark.postgres_only
def test_a_lost_database_is_a_503_until_it_is_back(tmp_path):
    assert "each stored once" in trials.postgres_restarts(tmp_path / "data")


@pytest.mark.postgres_only
def test_without_redis_turns_go_on_and_live_pages_rejoin(tmp_path):
    assert "each stored once" in trials.redis_is_gone(tmp_path, databases.fresh_database())


def test_a_missing_model_means_keywords_until_it_appears(tmp_path, embed):
    assert "embedded" in trials.model_is_missing(tmp_path / "data", trials.cached_model())
