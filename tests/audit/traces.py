"""Looking for words wherever they could be left."""

from contextlib import suppress
from pathlib import Path

from django.apps import apps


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
