"""Which notes of a Markdown file are edits of those that it gave before."""

from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process

from recall.models import NOTES, Observation
from recall.transfer.importers.entries import Entry, digest

ALIKE = 70  # Of 100.
MOST_PAIRS = 1_000_000  # Beyond this many comparisons, the file was not edited but replaced.
COMPARED_CHARS = 300


class _Old(NamedTuple):
    pk: int
    key: str
    title: str
    content: str
    extra: dict[str, str]


def match(name: str, entries: list[Entry]) -> int:
    """Set `replaces` on the edited ones of a file's notes. Gives how many earlier notes the file no longer holds."""
    file, place = digest(name.lower()), entries[0].place
    for entry in entries:
        draft = entry.draft
        draft.extra = (draft.extra or {}) | {"file": file, "markup": digest(draft.triggers, draft.project)}
    stored = Observation.objects.filter(NOTES, agent__name=place.agent, realm="", pool=place.pool, extra__file=file)
    old = {row[1]: _Old(*row) for row in stored.order_by("pk").values_list(*_Old._fields)}
    now = {entry.draft.key: entry for entry in entries}
    for key in (kept := old.keys() & now.keys()):
        if old[key].extra.get("markup") != now[key].draft.extra["markup"]:
            now[key].replaces = old[key].pk
    gone, new = [old[key] for key in old if key not in kept], [now[key] for key in now if key not in kept]
    pairs = _alike(gone, new) if 0 < len(gone) * len(new) <= MOST_PAIRS else {}
    if 2 * (len(kept) + len(pairs)) < min(len(old), len(now)):
        return 0  # It is another workspace's file of the same name.
    pairs |= _in_place(
        list(old.values()), entries, {key: key for key in kept} | {e.draft.key: o.key for e, o in pairs.items()}
    )
    for entry, earlier in pairs.items():
        entry.replaces = earlier.pk
    return len(gone) - len(pairs)


def _alike(gone: list[_Old], new: list[Entry]) -> dict[Entry, _Old]:
    """Each at most once, the closest first."""
    texts = [[each.content[:COMPARED_CHARS] for each in side] for side in (gone, [entry.draft for entry in new])]
    scores = process.cdist(*texts, scorer=fuzz.ratio, score_cutoff=ALIKE)
    pairs: dict[Entry, _Old] = {}
    taken = set()
    for row, column in sorted(np.argwhere(scores).tolist(), key=lambda cell: -scores[cell[0], cell[1]]):
        if row not in taken and new[column] not in pairs:
            pairs[new[column]] = gone[row]
            taken.add(row)
    return pairs


def _in_place(old: list[_Old], entries: list[Entry], same: dict[str, str]) -> dict[Entry, _Old]:
    """A note in other words, where just one has gone from between the same two. `same` has old keys by new ones."""
    before: list[str | None] = ["", *(each.key for each in old), ""]
    staying = set(same.values())
    gaps = {(before[n], before[n + 2]): each for n, each in enumerate(old) if each.key not in staying}
    now = ["", *(same.get(entry.draft.key) for entry in entries), ""]
    found = {entry: gaps.get((now[n], now[n + 2])) for n, entry in enumerate(entries) if now[n + 1] is None}
    return {entry: earlier for entry, earlier in found.items() if earlier and earlier.title == entry.draft.title}
