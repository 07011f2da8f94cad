"""Runs the tests on PostgreSQL when TEST_POSTGRES_URL is set, as `.ci/services` sets it. Also a pytest plugin."""

import atexit
import os
import uuid
from functools import cache
from urllib.parse import urlsplit

import pytest

POSTGRES_URL = os.environ.get("TEST_POSTGRES_URL", "")
REDIS_URL = os.environ.get("TEST_REDIS_URL", "")


def unique_name():
    return f"memoryconsole_test_{uuid.uuid4().hex[:12]}"


def fresh_database():
    """The URL of an empty PostgreSQL database, which is dropped when this process ends."""
    name = unique_name()
    _administer(f"CREATE DATABASE {name}")
    atexit.register(_administer, f"DROP DATABASE {name} WITH (FORCE)")
    return urlsplit(POSTGRES_URL)._replace(path=name).geturl()


@cache
def settings_for(folder):
    """The database that goes with a data folder, so that two consoles on one folder are one store."""
    return {"DATABASE_URL": fresh_database(), "REDIS_URL": REDIS_URL} if POSTGRES_URL else {}


def _administer(statement):
    import psycopg

    with psycopg.connect(POSTGRES_URL, autocommit=True) as server:
        server.execute(statement)


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite_only: skipped when the tests run on PostgreSQL")
    config.addinivalue_line("markers", "postgres_only: skipped unless the tests run on PostgreSQL")


def pytest_runtest_setup(item):
    if POSTGRES_URL and item.get_closest_marker("sqlite_only"):
        pytest.skip("This is about SQLite")
    if not POSTGRES_URL and item.get_closest_marker("postgres_only"):
        pytest.skip('This needs PostgreSQL and Redis: eval "$(.ci/services)"')
