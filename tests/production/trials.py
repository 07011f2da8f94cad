"""Faults under a running server. The tests run each briefly, and the `faults` benchmark in full."""

import itertools
import json
import random
import resource
import shutil
import threading
import time
import uuid
from collections import Counter
from contextlib import contextmanager, suppress

import httpx

from tests.console import Console, chat, wait_for
from tests.production.services import Postgres, Redis, metric, signed_in, socket


class Writers:
    """Clients that send turns and replies, and send each again until it is acknowledged, as a gateway would."""

    def __init__(self, console, count=8, padding=""):
        self.console, self.padding = console, padding
        self.acknowledged, self.refusals, self.done = [], [], threading.Event()
        self.threads = [threading.Thread(target=self._write, args=(f"writer{n}",)) for n in range(count)]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *problem):
        self.done.set()
        for thread in self.threads:
            thread.join()

    def _write(self, person):
        headers = {"Authorization": f"Bearer {self.console.key}"}
        with httpx.Client(base_url=f"{self.console.url}/api/v1", headers=headers, timeout=60, verify=False) as client:
            while not self.done.is_set():
                turn_id = uuid.uuid4().hex[:12]
                for path in ("/turns", "/replies"):
                    text = f"Parcel {turn_id} is {path[1:]}{self.padding}"
                    self._insist(client, path, {"chat": chat(person), "text": text, "turn_id": turn_id})

    def _insist(self, client, path, body):
        while not self.done.is_set():
            with suppress(httpx.TransportError):
                if (response := client.post(path, json=body)).status_code == 200:
                    return self.acknowledged.append(body["text"])
                self.refusals.append(response)
            time.sleep(0.1)

    def progress(self, count=16):
        """Wait for this many more acknowledgements, and give the seconds until the first."""
        started, before = time.monotonic(), len(self.acknowledged)
        wait_for(lambda: len(self.acknowledged) > before)
        seconds = time.monotonic() - started
        wait_for(lambda: len(self.acknowledged) >= before + count)
        return seconds

    def verify(self):
        """Every acknowledged message is stored once and embedded, and every refusal was a 503 with Retry-After."""
        if self.console.health()["semantic"] != "unavailable":
            self.console.settle(600)
        lines = map(json.loads, self.console.run("export").stdout.splitlines())
        stored = Counter(line["text"] for line in lines if "text" in line)
        assert {stored[text] for text in self.acknowledged} == {1}
        assert all(each.status_code == 503 and each.headers["Retry-After"] for each in self.refusals), self.causes
        return f"{len(self.acknowledged):,} acknowledged, each stored once"

    @property
    def causes(self):
        return sorted({f"{each.status_code} {each.text[:120]}" for each in self.refusals})


def killed(folder, times, **settings):
    dice = random.Random(9)
    with Console(folder, **settings) as console:
        with Writers(console) as writers:
            for _ in range(times):
                writers.progress(dice.randint(10, 100))
                console.process.kill()
                console.process.wait()
                console.http.close()
                console.start()
            writers.progress()
        return f"{writers.verify()}; {console.health()['pending_embeddings']} left to embed"


@contextmanager
def file_size_limit(console):
    """To the server, its disk is full: no file may grow."""
    resource.prlimit(console.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    yield
    resource.prlimit(console.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


@contextmanager
def ballast(disk):
    """Really fill a small file system."""
    free = shutil.disk_usage(disk).free
    assert free < 2**28, "this takes a file system of its own, of at most 256 MB"
    with suppress(OSError):
        (disk / "ballast").write_bytes(bytes(free + 2**20))
    yield
    (disk / "ballast").unlink()


def disk_full(folder, disk=None, database_url=""):
    with Console(folder, DATABASE_URL=database_url) as console:
        key = console.api.tell("The shed key is under the pot")
        with Writers(console, padding=" and more" * 20) as writers:
            writers.progress()
            with ballast(disk) if disk else file_size_limit(console):
                wait_for(lambda: len(writers.refusals) > 16)
                assert [hit["id"] for hit in console.api.search("shed key")] == [key], "reading goes on"
            seconds = writers.progress()
        assert all("disk is full" in cause for cause in writers.causes), writers.causes
        return f"503 naming the disk, searches go on; back after {seconds:.1f} s; {writers.verify()}"


def postgres_restarts(folder, seconds_down=0):
    with Postgres() as postgres, Console(folder, DATABASE_URL=postgres.url) as console:
        with Writers(console, count=3) as writers:
            writers.progress()
            postgres.stop()
            wait_for(lambda: writers.refusals)
            time.sleep(seconds_down)
            postgres.start()
            seconds = writers.progress()
        assert all("database" in cause or "more work" in cause for cause in writers.causes), writers.causes
        wait_for(lambda: metric(console, "memoryconsole_runs_jobs"))
        return f"503 naming the database; back after {seconds:.1f} s; {writers.verify()}"


def hears(page, console):
    """Send turns to `console` until this live page is told of one."""
    for number in itertools.islice(itertools.count(), 120):
        console.api.turn(f"News number {number}")
        with suppress(TimeoutError):
            return page.recv(0.5)
    raise AssertionError("the page heard nothing")


def redis_is_gone(folder, database_url):
    with Redis() as redis:
        first, second = (Console(folder / name, DATABASE_URL=database_url, REDIS_URL=redis.url) for name in "ab")
        with first, second, socket(first, signed_in(first)) as page:
            hears(page, second)
            redis.stop()
            wait_for(lambda: not metric(first, "memoryconsole_channel_layer_up"))
            with Writers(second, count=2) as writers:
                writers.progress()
            hears(page, first)
            with suppress(TimeoutError):
                while page.recv(1.5):
                    pass
            redis.start()
            started = time.monotonic()
            hears(page, second)
            seconds = time.monotonic() - started
            assert not writers.refusals and "MEMORYCONSOLE_REDIS_URL" in first.log.read_text()
            return f"No error, pages follow their own process; back after {seconds:.1f} s; {writers.verify()}"


def model_is_missing(folder, model_files):
    """`model_files` maps the names in a model's folder to files that are put there later."""
    model = folder.with_name("model")
    model.mkdir()
    with Console(folder, EMBEDDING_MODEL=model) as console:
        wait_for(lambda: console.health()["semantic"] == "unavailable")
        key = console.api.tell("The shed key is under the pot")
        with Writers(console, count=2) as writers:
            writers.progress()
        assert not writers.refusals and [hit["id"] for hit in console.api.search("shed key")] == [key]
        started = time.monotonic()
        for name, file in model_files.items():
            (model / name).symlink_to(file)
        wait_for(lambda: console.health()["semantic"] == "ready")
        seconds = time.monotonic() - started
        return f"No error, keywords alone; back after {seconds:.0f} s; {writers.verify()} and embedded"


def cached_model():
    """The light model's files, which need no converting."""
    from recall.search.embedding.files import LIGHT, ONNX, Files

    return {"tokenizer.json": Files(LIGHT).need("tokenizer.json"), "model.onnx": Files(LIGHT).need(*ONNX)}
