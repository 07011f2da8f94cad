"""Questions that no search answers: "Where did we leave off?" and "What do you know about me?"."""

import numpy as np

from recall.search import labels, statements
from recall.search.backends import Reader
from recall.search.labels import Label
from recall.search.query import Asker
from recall.search.results import Hit
from recall.search.rewind import Load
from recall.store.passages import Trait
from recall.text import sentences

MOST_STATEMENTS = 300
WHO = Label.NAME | Label.IDENTITY
LAST_MESSAGES = 8
CHARS = 320  # Of one message.


def last_conversation(load: Load, reader: Reader, asker: Asker, at: int) -> list[Hit]:
    """The last messages that said anything and that the model no longer has, newest first."""
    facts = reader.facts(reader.between(0, at + 1, 80 + 4 * min(len(asker.history), 200)))
    facts = facts[~np.isin(facts["observation"], list(asker.history))]
    facts = facts[np.lexsort((-facts["observation"], -facts["at"]))]
    facts = facts[~labels.has(facts, Label.SMALL_TALK | Label.ASKS_PAST | Label.DOES_NOT_KNOW)]
    if not len(spoken := facts[facts["traits"] & (Trait.REPLY | Trait.NOTE) == 0]):
        return []
    # A last session of a single message is seldom the one that is meant, so the one before it comes too.
    sessions = [spoken["session"][0], *spoken["session"][spoken["observation"] != spoken["observation"][0]][:1]]
    ids = list(dict.fromkeys(facts["observation"][np.isin(facts["session"], sessions)].tolist()))[:LAST_MESSAGES]
    memories = load(ids)
    return [
        Hit(memory, 0.9, sentences.opening(memory.content, CHARS), {"The last conversation": 1.0})
        for memory in (memories[pk] for pk in ids if pk in memories)
    ]


def overview(load: Load, reader: Reader, asker: Asker, limit: int) -> list[Hit]:
    """The asker's current statements: who they are, their limits, and then the newest facts."""
    said = statements.of(reader, asker, labels.LASTING_KINDS, MOST_STATEMENTS)
    # An introduction tells several things, and a later sentence seldom overtakes them all.
    told = [each for each in said if each.label & (Label.NAME | Label.IDENTITY | Label.FACT) or _is_limit(each)]
    current = [each for each in told if each.overtaken_by is None or (each.label & WHO and each.stop - each.start > 60)]
    worth: dict[int, float] = {}
    for each in current:
        # What overtook a line about who they are is about that too.
        about = [each, *(old for old in said if old.overtaken_by is not None and said[old.overtaken_by] is each)]
        identity = max(0.5 + one.certainty if one.label & WHO or _is_limit(one) else 0 for one in about)
        worth[each.observation] = worth.get(each.observation, 0) + 0.1 + identity
    if worth:
        worth[current[-1].observation] += 0.5  # People tend to begin by saying who they are.
    ids = sorted(worth.keys() - asker.history, key=lambda pk: (-worth[pk], -pk))[:limit]
    memories, hits = load(ids), []
    for memory in (memories[pk] for pk in ids if pk in memories):
        own = [each for each in current if each.observation == memory.pk]
        start = own[0].start
        stop = max(each.stop for each in own if each.stop - start <= CHARS or each is own[0])
        hits.append(Hit(memory, 0.9, memory.content[start:stop], {"About the asker": 1.0}))
    return hits


def _is_limit(said: statements.Said) -> bool:
    """The profile may have no room for all of them."""
    return bool(said.label & Label.CONSTRAINT) and said.certainty > 0.8
