"""Reads a large file in a second process while this one writes. Each is about half of an import's work."""

import gc
import multiprocessing
import pickle
import signal
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from multiprocessing.connection import Connection
from typing import Any, TypeVar

T = TypeVar("T")

POSSIBLE = sys.platform == "linux"  # Elsewhere, forking is missing or unsafe.
WAITING = 6  # Items that may be ready before they are wanted, so that neither side waits out the other's slow moments.


def ahead(items: Iterator[T]) -> Iterator[T]:
    """The same items. Making them must not touch the database, and none may be None."""
    gc.freeze()  # So that the child neither copies nor closes what it inherits.
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=_send, args=(items, ours, theirs), daemon=True)
    child.start()
    theirs.close()
    try:
        while (item := ours.recv()) is not None:
            yield item
    finally:
        ours.close()
        child.terminate()
        child.join()


def _send(items: Iterator[Any], unused: Connection, pipe: Connection) -> None:
    unused.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Unwinds, which removes temporary files.
    sender, sending = ThreadPoolExecutor(1), deque[Future[None]]()
    try:
        for item in chain(items, [None]):
            sending.append(sender.submit(pipe.send_bytes, pickle.dumps(item, pickle.HIGHEST_PROTOCOL)))
            if len(sending) > WAITING:
                sending.popleft().result()
        sending[-1].result()
    except BrokenPipeError:
        pass
    finally:
        items.close()  # type: ignore[attr-defined]
