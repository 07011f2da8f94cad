"""What search holds in this process's memory."""

from recall.search import embedding, statements
from recall.search.backends import backend
from recall.store import passages


def purge() -> None:
    """Keep nothing of the memories that were removed. Call it after the commit."""
    passages.forget()
    embedding.forget()
    statements.forget()
    backend().refresh()


def reset() -> None:
    """Drop it all. It is read again when needed."""
    backend().reset()
