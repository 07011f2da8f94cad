"""`make bench` runs the usual benchmarks; `make bench ARGS="NAME [options]"` runs one module of this folder."""

import subprocess
import sys
from importlib import import_module

USUAL = ["everyday", "recall", "intent", "speed"]

if sys.argv[1:]:
    import_module(f"tests.benchmarks.{sys.argv.pop(1)}").main()
else:
    for name in USUAL:
        subprocess.run([sys.executable, "-m", "tests.benchmarks", name], check=True)
