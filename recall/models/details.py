"""The part of a turn's record that no query filters on. It is stored compressed, since every turn has one."""

import zlib
from itertools import accumulate, pairwise
from typing import Any

import orjson
from django.db import models
from pydantic import BaseModel

# What most records say, so that none has to. It is part of the store's format: a change makes them unreadable.
_USUAL = (
    b'"command_reply":"identities":"history_length":"read_with":["summary":"","failure":"","steps":[{"kind":"search",'
    b'"copy_of":[null,"overtaken_by":[null,"near_copy","small_talk","overtaken","echo","quiet","in_history","no_room",'
    b'"low_score","Trigger phrase":["Title":["Follow-up":["Date":["Recency":["Meaning":["Keywords":["Neighbours":['
    b'"Speaker":["Statement":["Wording":["intent":"It reads like a question about the past (9% sure).",'
    b'"remarks":[[12,"notice","No deep recall: this message does not ask about the past."]],'
    b'"intent":"It reads like a message that asks nothing about the past (9% sure).",'
    b'"threshold":0.,"semantic":true,"keywords":["columns":{"id":[,"score":[0.,"lane":["profile","deep","pointer",'
    b'"pointer",null,null],"cut":[null,null,"]},"signals":{"'
    b'{"failures":[null,null,null,null,null,null,null,null],"paths":["trigger","advanced","remember"],'
    b'"timings":{"trigger":0.,"search":,"profile":0.,"deep":0.},"mode":"escalate","identities":1,"history_steps":['
)


class Candidate(BaseModel):
    """A memory that was weighed, with its `lane` if it was used and else its `cut`."""

    id: int
    score: float
    signals: dict[str, float] = {}  # Each signal's part in the rank, to two decimals.
    lane: str | None = None
    cut: str | None = None
    copy_of: int | None = None
    overtaken_by: int | None = None


class Detail(BaseModel):
    """A field that is None stands for a stage that did not run."""

    failures: list[str | None] = []  # For each of the gate's checks, why it failed.
    paths: list[str] = []
    timings: dict[str, float] = {}
    mode: str = ""
    zone: str = "UTC"  # The time zone of the context's dates.
    identities: int | None = None  # Tells "why not?" whether links have changed since.
    history_length: int | None = None
    history: list[int] = []  # The messages that were left out because the model still had them.
    in_view: bool = False  # Whether the gateway also gave the text of its conversation, which is not kept.
    read_with: list[int] = []  # The messages that a follow-up leaned on.
    candidates: list[Candidate] = []
    threshold: float | None = None
    semantic: bool = False
    failure: str | None = None  # Empty if deep recall ran to its end.
    playground: dict[str, Any] = {}

    # Only these can hold somebody's words. See recall.erasure.records.
    command_reply: str | None = None
    intent: str = ""
    keywords: list[str] = []
    summary: str | None = None
    steps: list[dict[str, Any]] = []
    remarks: list[tuple[int, str, str]] = []  # The lines that are no span of a memory: place, lane and text.

    def pack(self) -> bytes:
        """Candidates go as columns, signals as hundredths and the history as steps, which all compress well."""
        data = self.model_dump(exclude_defaults=True, exclude={"candidates", "history"})
        if self.history:
            data["history_steps"] = [pk - before for before, pk in pairwise([0, *self.history])]
        if rows := self.candidates:
            columns = {name: [getattr(row, name) for row in rows] for name in _COLUMNS}
            data["columns"] = {name: column for name, column in columns.items() if column.count(None) < len(rows)}
            names = dict.fromkeys(name for row in rows for name in row.signals)
            data["signals"] = {name: [round(100 * row.signals.get(name, 0)) for row in rows] for name in names}
        packer = zlib.compressobj(wbits=13, memLevel=5, zdict=_USUAL)
        return packer.compress(orjson.dumps(data)) + packer.flush()

    @classmethod
    def unpack(cls, packed: bytes) -> "Detail":
        data = orjson.loads(zlib.decompressobj(zdict=_USUAL).decompress(packed))
        data.setdefault("history", list(accumulate(data.pop("history_steps", ()))))
        if columns := data.pop("columns", None):
            signals = data.pop("signals")
            data["candidates"] = [
                {name: column[n] for name, column in columns.items()}
                | {"signals": {name: parts[n] / 100 for name, parts in signals.items() if parts[n]}}
                for n in range(len(columns["id"]))
            ]
        return cls.model_validate(data)


_COLUMNS = [name for name in Candidate.model_fields if name != "signals"]


class DetailField(models.BinaryField):
    def deconstruct(self) -> Any:
        """Migrations see plain bytes, so that they need none of this code."""
        return self.name, "django.db.models.BinaryField", [], {}

    def get_default(self) -> Detail:
        return Detail()

    def from_db_value(self, value: bytes | None, expression: object, connection: object) -> Detail | None:
        return None if value is None else Detail.unpack(value)

    def get_prep_value(self, value: Any) -> Any:
        return Detail.model_validate(value).pack()
