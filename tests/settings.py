"""The product's settings, on a throwaway data folder."""

import atexit
import os
import shutil
import tempfile

os.environ["MEMORYCONSOLE_DATA_DIR"] = tempfile.mkdtemp(prefix="memoryconsole-test-")
atexit.register(shutil.rmtree, os.environ["MEMORYCONSOLE_DATA_DIR"], ignore_errors=True)

from memoryconsole.settings import *  # noqa: E402, F403
from memoryconsole.settings import DATA_DIR, DATABASES  # noqa: E402

DATABASES["default"]["TEST"] = {"NAME": str(DATA_DIR / "test.sqlite3")}  # type: ignore[index]
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
