from collections.abc import Callable
from typing import Literal


def load() -> None:
    """Download the model if need be, and load it. Blocks."""


def status() -> Literal["ready", "loading", "unavailable"]:
    return "unavailable"
