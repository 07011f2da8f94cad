"""The questions that the ranker is fitted on: the evaluation sets, and rewrites of them into other kinds of store.

Every case is made from the agents of one fold alone, so that a held-out fold is unseen in every form.
"""

import random
import re
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from recall.search import embedding
from tests.benchmarks import evaluation
from tests.benchmarks.fitting.stores import Said

FOLDS = 5
ACKNOWLEDGEMENTS = ["Got it.", "Noted, I'll keep that in mind.", "Thanks for telling me!", "Okay! Anything else?"]
ASIDES = [
    "I'm trying to get more organised this year. By the way, {}. Do you have tips for keeping a to-do list short?",
    "Thanks, that really helps. {}. Anyway, could you suggest some ways to wind down in the evening?",
    "Can you help me word a polite complaint about a late parcel? Unrelated, but {}.",
    "haha true. {}. anyway how was your weekend",
    "{}. It has been a hectic week, honestly, and I have barely had a moment to sit down and think.",
]
BY_DATE = [
    *("What happened {}?", "What did we talk about {}?", "What did I tell you {}?", "that thing we discussed {}"),
    *("What did I do {}?", "Remind me what was said {}", "What was that thing you said {}?"),
]
NOT_BY_DATE = ["Who won the cricket {}?", "What was the exchange rate {}?", "Was there an earthquake {}?"]
SHRUGS = ["I don't know that yet.", "I don't have any record of that.", "Sorry, I can't find it in my memory."]
SHRUGS += ["Hmm, that hasn't come up. Want to tell me?"]  # Not every shrug is recognised as one.


@dataclass
class Case:
    kind: str
    store: list[Said]
    question: str
    at: datetime
    evidence: list[str]  # Empty if nothing should be injected.


def cases(folder, fold):
    rng = random.Random(fold)
    chats, likes = _agents(folder / "locomo", fold), _agents(folder / "preferences", fold)
    idle = [row["text"] for row in evaluation.read(folder / "no-memory.jsonl")][fold::FOLDS]
    requests = [line for [line] in _lines("requests.txt")][fold::FOLDS]
    facts = _lines("facts.txt")[fold::FOLDS]
    wishes = [case for _, asked in likes for case in asked]

    for number, (store, asked) in enumerate(chats):
        other = chats[number - 1][0]
        at = asked[0].at
        yield from asked
        yield from (Case("quiet", store, text, at, []) for text in idle)
        yield from (Case("quiet, other requests", store, text, at, []) for text in requests)
        yield from (Case("absent topics", store, wish.question, at, []) for wish in wishes)
        yield from _with_an_assistant(rng, store, asked, other, idle + requests)
        busy = _asked_before(rng, store, rng.sample(asked, 60))
        yield from (replace(case, kind="asked before", store=busy) for case in rng.sample(asked, 50))
        busy = _asked_before(rng, store, [Case("", [], text, at, []) for text in idle + requests])
        yield from (Case("quiet, asked before", busy, text, at, []) for text in idle + requests)
        busy = _asked_before(rng, store, wishes)
        yield from (Case("absent topics, asked before", busy, wish.question, at, []) for wish in wishes[::2])
        for case in rng.sample(asked, 30):
            yield from _few(rng, case, other, rng.choice(idle))
        yield from _by_date(rng, store, [fact for fact in facts if fact[0] != "exchange"])
        yield from _told_once(rng, facts, store, other, idle + requests)

    for number, (store, asked) in enumerate(likes):
        yield from asked
        yield from (Case("quiet", store, text, asked[0].at, []) for text in idle[number::2])
        busy = _asked_before(rng, store, asked)
        yield from (replace(case, kind="preferences, asked before", store=busy) for case in asked)
        wanted = {case.evidence[0] for case in asked}
        echoed = [each for said in store for each in ([said, _echo(said)] if said.id in wanted else [said])]
        yield from (replace(case, kind="preferences, echoed", store=echoed) for case in asked)
        long = _long_replies(rng, store, likes[number - 1][0])
        yield from (replace(case, kind="preferences, long replies", store=long) for case in asked)
        for case in asked * 2:
            yield from _few(rng, case, [said for said in store if said.id not in wanted], rng.choice(idle))


def _agents(folder, fold):
    questions = evaluation.by_agent(evaluation.read(folder / "questions.jsonl"))
    found = []
    for agent, rows in list(evaluation.by_agent(evaluation.read(folder / "messages.jsonl")).items())[fold::FOLDS]:
        store = [Said(r["id"], r["session_key"], r["role"], _time(r), r["text"], r["speaker"]) for r in rows]
        found.append(
            (store, [Case(folder.name, store, r["question"], _time(r), r["evidence"]) for r in questions[agent]])
        )
    return found


def _time(row):
    return datetime.fromisoformat(row["at"])


def _lines(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [line.split("|") for line in lines if not line.startswith("#")]


def _with_an_assistant(rng, store, asked, other, idle):
    """Each speaker in turn becomes a nameless user who says "I", and the other an assistant, at times a wordy one."""
    names = sorted({said.speaker for said in store})
    for user in names:
        plain = [replace(said, speaker="", role="user" if said.speaker == user else "assistant") for said in store]
        long = _long_replies(rng, plain, other)
        for case in asked:
            named = [name for name in names if name in case.question]
            if named == [user]:
                kind, messages = rng.choice([("first person", plain), ("long replies", long)])
                yield replace(case, kind=kind, store=messages, question=_reworded(case.question, user, "I", "my"))
                if rng.random() < 0.3:
                    sessions = {said.session for said in store if said.id in case.evidence}
                    few = [said for said in plain if said.session in sessions]
                    yield replace(
                        case, kind="one session", store=few, question=_reworded(case.question, user, "I", "my")
                    )
            elif len(named) == 1 and rng.random() < 0.15:
                question = _reworded(case.question, named[0], "you", "your")
                yield replace(case, kind="second person", store=rng.choice([plain, long]), question=question)
        yield from (Case("quiet, long replies", long, text, asked[0].at, []) for text in rng.sample(idle, 15))


def _reworded(question, name, person, whose):
    be = "am" if person == "I" else "are"
    for old, new in [
        (rf"{name}['’]s|\b(?:his|her)\b", whose),
        (rf"{name}|\b(?:he|she)\b", person),
        (rf"\bdoes {person}\b", f"do {person}"),
        (rf"\bhas {person}\b", f"have {person}"),
        (rf"\bis {person}\b", f"{be} {person}"),
    ]:
        question = re.sub(old, new, question)
    return question


def _long_replies(rng, store, other):
    """Replies that go on about the user's subject without adding a fact, borrowed from another conversation."""
    texts = [said.text for said in other if len(said.text) > 100 and said.id.startswith("D")]
    alike = embedding.embed([said.text for said in store]) @ embedding.embed(texts).T
    nearest = np.argsort(-alike, axis=1)[:, :12].tolist()
    return [
        replace(said, more=tuple(texts[pick] for pick in rng.sample(nearest[number - 1], rng.randint(1, 5))))
        if said.role == "assistant"
        else said
        for number, said in enumerate(store)
    ]


def _asked_before(rng, store, asked):
    extra = []
    for number, case in enumerate(asked):
        extra.append(Said("", f"asked {number // 8}", "user", case.at, case.question))
        if rng.random() < 0.5:
            extra.append(Said("", f"asked {number // 8}", "assistant", case.at, rng.choice(SHRUGS)))
    return store + extra


def _echo(said):
    text = re.sub(r"\bmy\b", "your", re.sub(r"\bI\b", "you", said.text))
    return replace(said, id="", role="assistant", text=f"Understood: {text} I'll keep that in mind.")


def _few(rng, case, filler, idle):
    """The evidence among a handful of other messages; and the same store asked in vain."""
    start = rng.randrange(len(filler) - 20)
    rest = [replace(said, id="") for said in filler[start : start + rng.choice([0, 1, 2, 4, 8, 16])]]
    own = [said for said in case.store if said.id in case.evidence]
    yield replace(case, kind="few messages", store=rest + own)
    if rest and not any(said.speaker in case.question for said in own):
        yield Case("few messages, absent", rest, case.question, case.at, [])
    yield Case("few messages, quiet", rest + own, idle, case.at, [])


def _by_date(rng, chat, facts):
    """Questions that give little but a date, and messages that name one but need no memory."""
    for _ in range(30):
        asked, days = rng.choice(BY_DATE), rng.choice([1, 1, 2, 7, 40])
        if rng.random() < 0.5:
            store, then = chat, rng.choice(chat).at
            evidence = [said.id for said in chat if said.at.date() == then.date() and len(said.text) > 120]
        else:
            then, some = chat[-1].at, rng.sample(facts, rng.choice([1, 3, 8]))
            store = [Said(f[1], f[1], f[0], then - timedelta(days=9 * n), f[1]) for n, f in enumerate(some)][::-1]
            evidence = [some[0][1]]
            if days == 40 and rng.random() < 0.7:
                store[-1] = replace(store[-1], at=then + timedelta(days=1), text=f"Yesterday: {store[-1].text}")
        when = {1: "yesterday", 2: "two days ago", 7: f"last {then:%A}", 40: f"on {then.day} {then:%B %Y}"}[days]
        now = then + timedelta(days=days)
        yield Case("by date", store, asked.format(when), now, evidence)
        yield Case("by date, quiet", store, rng.choice(NOT_BY_DATE).format(when), now, [])
        yield Case("by date, quiet", store, asked.format("on 3 May 2019"), now, [])


def _told_once(rng, facts, chat, other, idle):
    """A fact told once, in a store of other facts or in a long conversation, and asked for in a new session."""
    now = chat[-1].at

    def told(fact, session):
        role, text = fact[:2]
        at = now - timedelta(days=rng.choice([0.001, 0.01, 1, 10, 100]))
        if role == "exchange":
            asked, answer = text.split(">>")
            return [Said(text, session, "user", at, asked), Said(text, session, "assistant", at, answer)]
        said = Said(text, text if role == "note" else session, role, at, text)
        reply = Said("", session, "assistant", at, rng.choice(ACKNOWLEDGEMENTS))
        return [said, reply] if role == "user" and rng.random() < 0.5 else [said]

    def among(some, question):
        """These facts, and often what a store soon fills up with: questions, this one too, that got no answer."""
        sessions = rng.choice([1, 3, 20])
        store = [said for fact in rng.sample(some, len(some)) for said in told(fact, str(rng.randrange(sessions)))]
        asked = [rng.choice(rng.choice(facts)[2:]).lstrip("!") for _ in range(rng.choice([0, 0, 1, 4]))]
        asked += rng.sample(idle, rng.choice([0, 0, 0, 5]))
        session = rng.choice(["asked", store[-1].session])
        for text in asked + [question] * (rng.random() < 0.25):
            store.append(Said("", session, "user", now, text))
            store += [Said("", session, "assistant", now, rng.choice(SHRUGS))] * rng.randrange(2)
        return store

    nameless = [replace(said, speaker="") for said in chat]
    large = []
    for backdrop in (nameless, _long_replies(rng, nameless, other)):
        large.append(list(backdrop))
        for fact in facts:
            place = rng.randrange(len(backdrop))
            large[-1][place:place] = [replace(s, at=large[-1][place].at) for s in told(fact, large[-1][place].session)]
    for fact in facts:
        rest = [each for each in facts if each is not fact]
        for question in fact[2:]:
            for size in (rng.choice([0, 0, 1, 2]), rng.choice([3, 6, 12])):
                store = among([fact, *rng.sample(rest, size)], question.lstrip("!"))
                if question.startswith("!"):
                    yield Case("told once, near miss", store, question[1:], now, [])
                else:
                    yield Case("told once", store, question, now, [fact[1]])
                    yield Case("told once, absent", among(rng.sample(rest, size + 1), question), question, now, [])
            if question.startswith("!"):
                continue
            yield Case("told once, quiet", store, rng.choice(idle), now, [])
            yield Case("told once, in a long chat", rng.choice(large), question, now, [fact[1]])
            if fact[0] == "user" and fact[1].isascii():
                aside = ["user", rng.choice(ASIDES).format(fact[1].rstrip(".")), *fact[2:]]
                store = among([aside, *rng.sample(rest, rng.choice([0, 3, 12]))], question)
                if rng.random() < 0.5:
                    store = large[1][: rng.choice([40, 300])] + store
                    store = [said for said in store if said.id != fact[1]]
                yield Case("told once, in passing", store, question, now, [aside[1]])
            second = rng.choice(rest)
            if rng.random() < 0.4 and question.isascii() == second[2].isascii():
                some = [fact, second, *rng.sample(rest, rng.choice([1, 4, 9]))] + [fact] * rng.choice([0, 0, 3])
                both = f"{question} {second[2]}"
                yield Case("told once, two asked", among(some, both), both, now, [fact[1], second[1]])
