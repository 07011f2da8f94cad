"""What search holds in this process's memory."""

from recall.search import asking, embedding
from recall.search.backends import backend
from recall.store import passages


def purge() -> None:
    """Keep nothing of the memories that were removed. Call it after the commit."""
    passages.forget()
    embedding.forget()
    asking.forget()
    backend().refresh()


def reset() -> None:
    """Drop it all. It is read again when needed."""
    backend().reset()
