"""What recall is compared with. Both run on a plain FTS5 table in this process, so they pay nothing for HTTP."""

import math
import re
import sqlite3
from collections import Counter

from recall.text.lexicon import STOP


class Baselines:
    def __init__(self, path, texts):
        self.db = sqlite3.connect(path)
        if not self.db.execute("SELECT 1 FROM sqlite_master").fetchone():
            self.db.execute("CREATE VIRTUAL TABLE messages USING fts5(content)")
            self.db.executemany("INSERT INTO messages (rowid, content) VALUES (?, ?)", enumerate(texts))
            self.db.commit()

    def _ranked(self, words, limit):
        query = "SELECT rowid, rank FROM messages WHERE messages MATCH ? ORDER BY rank LIMIT ?"
        return self.db.execute(query, [" OR ".join(f'"{word}"' for word in words), limit]).fetchall() if words else []

    def bare(self, question):
        """One OR query without stop words; the top 100 by BM25."""
        return [number for number, _ in self._ranked(_keywords(question), 100)]

    def fan_out(self, question, describe):
        """The Engram plugin's way. `describe(number)` gives a message's title and its age in days.

        The plugin picks nouns with a tagger. The five longest keywords stand in for them here.
        """
        keywords = sorted(_keywords(question), key=len, reverse=True)[:5]
        answers = [rows for word in keywords if (rows := self._ranked([word], 20))]
        ranks, finders = Counter(), Counter()
        for number, rank in (row for rows in answers for row in rows):
            ranks[number] = max(ranks[number], abs(rank))
            finders[number] += 1
        scores = {}
        for number, rank in ranks.items():
            title, age = describe(number)
            scores[number] = (
                0.35 * rank / max(ranks.values())
                + 0.30 * finders[number] / len(answers)
                + 0.20 * math.exp(-max(age, 0) / 30)
                + 0.15 * sum(word in title.lower() for word in keywords) / len(keywords)
            )
        return sorted(scores, key=scores.get, reverse=True)


def _keywords(question):
    return list(dict.fromkeys(word for word in re.findall(r"[^\W_]+", question.lower()) if word not in STOP))
