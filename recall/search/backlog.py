"""Embedding and labelling what is stored, and cutting again what an earlier release cut.

The passages themselves are the queue, so it survives a restart.
"""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from django.db.models import F, Q
from django.db.models.functions import Substr

from policies.prepared import Prepared, fetch, given
from recall.models import Passage
from recall.search import embedding, labels
from recall.search.backends import backend
from recall.store import capture, index, passages
from recall.store.schema import FRESH, Embedded, schema

BATCH = 64
SECONDS = 0.05  # A step saves what it has after this long, so that a fresh message never waits for much longer.


class Queue(NamedTuple):
    """The passages of one version and model. They are a range of one index, in order of agent and pool."""

    version: int
    model: int


class _Rota:
    """Whose turn it is in a queue: each agent's in order, and within an agent each pool's."""

    def __init__(self) -> None:
        self.agent = -1
        self.pools: dict[int, int] = {}

    def next(self, queue: Queue) -> tuple[int, int] | None:
        within = queue._asdict()
        if not (agents := _AGENT.rows(**within, after=self.agent) or _AGENT.rows(**within, after=-1)):
            return None
        self.agent, first = agents[0]
        later = _POOL.rows(**within, agent=self.agent, after=self.pools.get(self.agent, -1))
        self.pools[self.agent] = later[0][0] if later else first
        return self.agent, self.pools[self.agent]


_QUEUED = Passage.objects.filter(version=given("version"), model=given("model"))
_AGENT = Prepared(_QUEUED.filter(agent__gt=given("after")).order_by("agent", "pool").values("agent", "pool")[:1])
_POOL = Prepared(_QUEUED.filter(agent=given("agent"), pool__gt=given("after")).order_by("pool").values("pool")[:1])
_IN_POOL = _QUEUED.filter(agent=given("agent"), pool=given("pool")).values("pk")
_OLDEST, _NEWEST = Prepared(_IN_POOL.order_by("pk")), Prepared(_IN_POOL.order_by("-pk"))
_rotas: defaultdict[Queue, _Rota] = defaultdict(_Rota)


def pending() -> int:
    """How many passages wait to be embedded or cut again. One query, or it would miss those that change queues."""
    version, model = passages.VERSION, embedding.model_code()
    others = Q(version__lt=version), Q(version=version, model__lt=model), Q(version=version, model__gt=model)
    first, *rest = (Passage.objects.filter(each).values("pk") for each in (*others, Q(version__gt=version)))
    return first.union(*rest, all=True).count()


def embed_some() -> int:
    """Do one step of the work, and say for how many passages. It starts at the end that a server comes to last."""
    return _step(_OLDEST)


def catch_up() -> bool:
    """A server's step, which says whether more wait. A trickle is left to gather, since each step is a write."""
    started = time.monotonic()
    done = _step(_NEWEST)
    return done >= BATCH // 4 or (done > 0 and time.monotonic() - started > SECONDS)


def _step(end: Prepared[Passage]) -> int:
    backend().keep_up()
    queues = _queues()
    current = [queue for queue in queues if queue.version == passages.VERSION and embedding.status() == "ready"]
    current.sort(key=lambda queue: queue.model != FRESH)
    ids = [pk for queue in current for pk in _batch(queue, end)]
    done = _embed(ids) if ids else 0
    # Old passages serve until their successors can be embedded at once. The oldest go first, to keep the ids' order.
    outdated = [queue for queue in queues if queue.version != passages.VERSION]
    if outdated and done == len(ids) < BATCH and embedding.status() != "loading":
        done += index.cut_again([pk for queue in outdated for pk in _batch(queue, _OLDEST)])
    return done


def _queues() -> list[Queue]:
    return [queue for queue in _in_use() if queue != (passages.VERSION, embedding.model_code())]


def _in_use() -> Iterator[Queue]:
    """Skipping through the index from one to the next. With row values, SQLite would read every entry between."""
    after = "SELECT version, model FROM recall_passage WHERE {} ORDER BY version, model LIMIT 1"
    found = fetch(after.format("true"), [])
    while found:
        yield (queue := Queue(*found[0]))
        found = fetch(after.format("version = %s AND model > %s"), queue) or fetch(
            after.format("version > %s"), [queue.version]
        )


def _batch(queue: Queue, end: Prepared[Passage]) -> list[int]:
    """The passages of the scopes whose turn it is."""
    ids: list[int] = []
    served = set()
    while len(ids) < BATCH and (scope := _rotas[queue].next(queue)) and scope not in served:
        served.add(scope)
        ids += [pk for [pk] in end.rows(**queue._asdict(), agent=scope[0], pool=scope[1], limit=BATCH - len(ids))]
    return ids


def _embed(ids: list[int]) -> int:
    span = Substr("observation__content", F("start") + 1, F("stop") - F("start"))
    rows = Passage.objects.filter(pk__in=ids).values_list("pk", "traits", "observation__title", span)
    found = {row[0]: row for row in rows}
    made, deadline = [], time.monotonic() + SECONDS
    for pk, traits, title, text in filter(None, map(found.get, ids)):
        made.append((pk, traits, text, embedding.of_passages([passages.text_of(title, text)])[0]))
        if time.monotonic() > deadline:
            break
    if made:
        pks, kinds, texts, each = map(list, zip(*made, strict=True))
        read = np.array(each)
        save(pks, read[:, : embedding.dimensions()], labels.of(read, texts, np.array(kinds)))
        capture.embedded(pks)
    return len(made)


def save(ids: list[int], vectors: np.ndarray, labelled: np.ndarray) -> None:
    """Store what the loaded model made of these passages."""
    quantised = embedding.quantise(vectors)
    schema().save(Embedded(ids, embedding.model_code(), quantised, embedding.signs(quantised), labelled))
