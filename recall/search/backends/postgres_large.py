"""Searching a scope that is too large to read whole from PostgreSQL."""

from collections.abc import Sequence

import numpy as np

from recall.search import embedding
from recall.search.backends import FACTS, Postings
from recall.search.backends.catalogue import COLUMNS
from recall.search.backends.postgres_queries import (
    array,
    ask,
    ask_numbers,
    condition,
    load,
    matching,
    unindexed,
    unpacked,
)
from recall.store.passages import Trait
from recall.store.schema.postgres import HEARD, MARKS, PACKED, STEP, TURN, bit_string, quoted
from recall.store.scope import Scope

SCANNED = 8000  # Up to this many, or while the scope is a small part of the table, all its signs are compared.
NEWEST = 2000  # How many of a common term's passages go to the ranker.


class Large:
    """A Reader that leaves the scope in the database. Its ids are the passages' own."""

    def __init__(self, scope: Scope, lowest: np.ndarray, known: int) -> None:
        """`lowest` holds, among others, the `known` passages of the scope that come first in the even spread."""
        self.scope, self.dimensions = scope, embedding.dimensions()
        self.where = condition(scope)
        self._tables = [unpacked(None)]  # The rows seen so far. The first is in order of id.
        self._vectors: dict[int, np.ndarray] = {}
        self._terms: dict[int, str] = {}

        spread = lowest % TURN * STEP % TURN
        picks = np.argsort(spread)[:known]
        self._lowest, total = lowest[picks], known * TURN / (spread[picks[-1]] + 1)
        first = self.sample(256)
        # Where the sample is mostly out of scope, as in a replay of an early turn, it says too little.
        self.size = round(total * len(first) / 256) if len(first) > 64 else self._count()
        [[everything]] = ask("SELECT reltuples FROM pg_class WHERE oid = 'recall_passage'::regclass")
        self.minor = self.size * 10 < everything

    def _count(self) -> int:
        return ask(f"SELECT count(*) FROM recall_passage WHERE {self.where}")[0][0]

    def _keep(self, table: np.ndarray) -> np.ndarray:
        self._tables.append(table)
        return table[:, 0]

    def _fetch(self, ids: np.ndarray) -> np.ndarray:
        """Those of these passages that are in scope, whose rows and vectors are at hand afterwards."""
        if missing := [pk for pk in ids.tolist() if pk not in self._vectors]:
            table, vectors, terms = load(missing, self.dimensions, self.where)
            found = self._keep(table).tolist()
            self._vectors.update(zip(found, vectors, strict=True))
            self._terms.update(zip(found, terms, strict=True))
        return np.array([pk for pk in ids.tolist() if pk in self._vectors], np.int64)

    def sample(self, count: int) -> np.ndarray:
        return self._fetch(self._lowest[:count])

    def postings(self, terms: Sequence[str]) -> list[Postings]:
        """Of a common term, the newest passages, and older ones that also hold one of the rarer terms."""
        shares = self._shares(terms)
        common = [number for number, share in enumerate(shares) if share < 1]
        rarer = " | ".join(quoted(term) for term, share in zip(terms, shares, strict=True) if share == 1)
        floors = [int(np.quantile(self._lowest, 1 - share)) if share < 1 else 0 for share in shares]
        queries = [*zip(map(quoted, terms), floors, strict=True)]
        queries += [(f"{quoted(terms[number])} & ({rarer})", 0) for number in common if rarer]
        found = [self._keep(rows) for rows in matching(self.scope, queries, self.where, self.minor)]
        totals = [min(len(ids) / share, self.size) for ids, share in zip(found, shares, strict=False)]
        for number, older in zip(common, found[len(terms) :], strict=False):
            found[number] = np.concatenate([older, found[number]])
        return [Postings(np.unique(ids), total) for ids, total in zip(found, totals, strict=False)]

    def _shares(self, terms: Sequence[str]) -> list[float]:
        """For each term, how much of the scope holds about NEWEST passages with it, by the sample; 1 to read all."""
        if self.minor:  # A range of ids would be mostly other people's.
            return [1] * len(terms)
        sample = self.sample(256)
        words = "".join(self._terms[pk] for pk in sample.tolist())
        guesses = [words.count(f" {term} ") * self.size / max(len(sample), 1) for term in terms]
        return [NEWEST / guess if guess > 3 * NEWEST else 1 for guess in guesses]

    def nearest(self, vector: np.ndarray, count: int) -> np.ndarray:
        distance = f"signs <~> B'{bit_string(embedding.signs(vector))}'"
        scanned = self.minor or self.size <= SCANNED
        which = f"{self.where} ORDER BY {distance}, id" if scanned else f"{unindexed(self.where)} ORDER BY {distance}"
        settings = "set_config('hnsw.iterative_scan', 'relaxed_order', false), set_config('hnsw.ef_search', %s, false)"
        ask(f"SELECT {settings}", [str(min(8 * count, 1000))])
        alike = f"SELECT id FROM recall_passage WHERE {which} LIMIT {8 * count}"
        ids = self._fetch(np.sort(ask_numbers(f"SELECT string_agg(int8send(id), '') FROM ({alike}) alike")))
        vectors = self.vectors(ids)
        lengths = np.linalg.norm(vectors, axis=1)
        embedded = np.flatnonzero(lengths)
        return ids[embedded[np.argsort(-(vectors @ vector)[embedded] / lengths[embedded], kind="stable")[:count]]]

    def between(self, start: int, stop: int, count: int) -> np.ndarray:
        return self._newest(f"at >= {start} AND at < {stop}", count)[::-1]

    def _newest(self, wanted: str, count: int) -> np.ndarray:
        rows = f"""SELECT {PACKED} AS packed, at, id FROM recall_passage
                   WHERE {self.where} AND agent = {self.scope.agent_id} AND {wanted}
                   ORDER BY at DESC, id DESC LIMIT {count}"""
        [[packed]] = ask(f"SELECT string_agg(packed, '' ORDER BY at DESC, id DESC) FROM ({rows}) newest")
        return self._keep(unpacked(packed))

    def neighbours(self, ids: np.ndarray, reach: int) -> np.ndarray:
        side = (
            f"ARRAY(SELECT id FROM recall_passage WHERE session = p.session AND {HEARD} "
            f"AND (observation_id, id) {{0}} (p.observation_id, p.id) "
            f"ORDER BY observation_id {{1}}, id {{1}} LIMIT {reach})"
        )
        sides = ask(
            f"SELECT id, {side.format('<', 'DESC')}, {side.format('>', 'ASC')} FROM recall_passage p "
            f"WHERE id = ANY({array(ids)}) AND session > 0"
        )
        none = [-1] * reach
        rows = {pk: [*(before + none)[reach - 1 :: -1], pk, *(after + none)[:reach]] for pk, before, after in sides}
        around = np.array([rows.get(pk) or [*none, pk, *none] for pk in ids.tolist()], np.int64)
        around = around.reshape(len(ids), 2 * reach + 1)
        seen = np.isin(around, self._fetch(np.unique(around[around > 0])))
        seen[:, reach] = True
        return np.where(seen, around, -1)

    def terms(self, ids: np.ndarray) -> list[str]:
        self._fetch(ids)
        return [self._terms.get(pk, "").strip() for pk in ids.tolist()]

    def labelled(self, mask: int, people: Sequence[int] | None, count: int) -> np.ndarray:
        if people is None:
            return self._newest(f"{MARKS} > 0 AND {MARKS} & {mask | Trait.PINNED} > 0", count)
        # It skips through the index to each combination of marks that a person has, and reads the newest of each.
        theirs = f"FROM recall_passage WHERE agent = {self.scope.agent_id} AND person = who AND {MARKS} > 0"
        [[packed]] = ask(
            f"""WITH RECURSIVE used (who, marks) AS (
                    SELECT unnest({array(set(people))}), 0 UNION ALL
                    SELECT who, (SELECT min({MARKS}) {theirs} AND {MARKS} > marks) FROM used WHERE marks IS NOT NULL
                ) SELECT string_agg(packed, '' ORDER BY at DESC, id DESC) FROM used, LATERAL (
                    SELECT {PACKED} AS packed, at, id {theirs} AND {MARKS} = marks AND {unindexed(self.where)}
                    ORDER BY at DESC, id DESC LIMIT {count}
                ) newest WHERE marks & {mask | Trait.PINNED} > 0"""
        )
        return self._keep(unpacked(packed)[:count])

    def facts(self, ids: np.ndarray) -> np.ndarray:
        if len(self._tables) > 1:
            seen = np.concatenate(self._tables)
            self._tables = [seen.take(np.argsort(seen[:, 0], kind="stable"), axis=0)]
        [seen] = self._tables
        column = dict(zip(COLUMNS, seen.take(np.searchsorted(seen[:, 0], ids), axis=0).T, strict=True))
        facts = np.zeros(len(ids), FACTS)
        for name in FACTS.names or ():
            facts[name] = column["observation_id" if name == "observation" else name]
        return facts

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        self._fetch(ids)
        nothing = np.zeros(self.dimensions, np.int8)  # It was erased a moment ago.
        rows = [self._vectors.get(pk, nothing) for pk in ids.tolist()]
        return np.array(rows, np.float32).reshape(len(ids), len(nothing))
