"""Schemathesis, seeded, against a console of its own."""

import re
import subprocess
import sys
from pathlib import Path

from tests.console import Console


def run(folder, examples, phases="coverage,fuzzing", **settings):
    with Console(folder, **settings) as console:
        console.api.turn("We chose Hetzner")
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{console.url}/api/v1/openapi.json"]
        command += ["--header", f"Authorization: Bearer {console.key}", "--checks", "not_a_server_error"]
        command += ["--max-examples", str(examples), "--phases", phases, "--seed", "8", "--request-timeout", "30"]
        command += ["--generation-database", "none", "--suppress-health-check", "all", "--no-color"]
        done = subprocess.run(command, cwd=folder.parent, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr + console.log.read_text()
        assert "Traceback" not in (log := console.log.read_text()) and " ERROR " not in log, log
        return f"{int(re.search(r'([0-9]+) generated', done.stdout)[1]):,} requests, no 500 and no hang"
