"""Looking for words wherever they could be left, and leaving a turn of known lines."""

from contextlib import suppress
from pathlib import Path

from django.apps import apps

from policies.chats import Address
from recall.models import Outcome
from recall.store.caller import identify
from recall.turn import record
from recall.turn.record import Message
from recall.turn.trace import Trace
from tests.console import chat


def in_tables(*words):
    """The models that hold any of the words, in any column."""
    found = set()
    for model in apps.get_models():
        text = str(list(model._default_manager.values_list())).lower()
        found |= {(model.__name__, word) for word in words if word.lower() in text}
    return found


def in_files(folder, *words):
    """The files whose bytes hold any of the words, in any letter case."""
    found = set()
    for path in filter(Path.is_file, folder.rglob("*")):
        with suppress(FileNotFoundError), path.open("rb") as file:  # A lock file may go meanwhile.
            data = b""
            while piece := file.read(2**24):
                data = data[-100:] + piece.lower()
                found |= {(path.name, word) for word in words if word.lower().encode() in data}
    return found


def traced(lines, outcome=Outcome.NO_INTENT, **fields):
    """Saves a turn with just these lines, whatever the ranker would choose. Gives the record as it was answered."""
    caller, message = identify(Address(**chat(session="s2"))), Message("Good morning")
    trace = Trace(caller, outcome=outcome, lines=lines, **fields)
    return record.save(record.build(trace, message), caller, message)
