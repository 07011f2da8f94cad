"""The product's settings, on a throwaway data folder."""

import atexit
import os
import shutil
import tempfile

from tests import databases

os.environ["MEMORYCONSOLE_REDIS_URL"] = ""
os.environ["MEMORYCONSOLE_DATABASE_URL"] = databases.POSTGRES_URL
os.environ["MEMORYCONSOLE_DATA_DIR"] = tempfile.mkdtemp(prefix="memoryconsole-test-")
atexit.register(shutil.rmtree, os.environ["MEMORYCONSOLE_DATA_DIR"], ignore_errors=True)

from memoryconsole.settings import *  # noqa: E402, F403
from memoryconsole.settings import DATA_DIR, DATABASES  # noqa: E402

del os.environ["MEMORYCONSOLE_DATABASE_URL"]
DATABASES["default"]["TEST"] = {
    "NAME": databases.unique_name() if databases.POSTGRES_URL else str(DATA_DIR / "test.sqlite3")
}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
