import os
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from django.conf import settings

from memoryconsole.commands import Refusal
from memoryconsole.models import Activity, ApiKey
from policies.models import Agent
from recall.transfer import export


def run(arguments: Namespace) -> None:
    agent = arguments.agent.lower()
    if agent and not Agent.objects.filter(name=agent).exists():
        raise Refusal(f"there is no agent called {agent!r}")
    Activity.log("command line", "Exported", agent=agent)
    lines = export.lines(agent, key_names=ApiKey.portable_names())
    try:
        if arguments.output == "-":
            sys.stdout.buffer.writelines(lines)
            sys.stdout.buffer.flush()
        else:
            _save(lines, Path(arguments.output))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # The reader has seen enough.
    except OSError as error:
        raise Refusal(f"cannot write {arguments.output}: {error.strerror}") from None


def _save(lines: Iterable[bytes], path: Path) -> None:
    """Only its owner can read the file, and it replaces an earlier one only once it is whole."""
    if path.exists() and not path.is_file():
        with path.open("wb") as device:
            return device.writelines(lines)
    path = path.resolve()
    if path.exists() and path.parent == settings.DATA_DIR.resolve() and path.suffix not in (".jsonl", ".json"):
        raise Refusal(f"{path} may be part of the store, which an export must not replace. Name another file")
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".export-") as folder:
        draft = Path(folder, path.name)
        draft.touch(mode=0o600)
        with draft.open("wb") as file:
            file.writelines(lines)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
