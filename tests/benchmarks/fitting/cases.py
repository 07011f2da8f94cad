"""The questions that the ranker is fitted on: the evaluation sets, and rewrites of them into other kinds of store.

Every case is made from the agents of one fold alone, so that a held-out fold is unseen in every form. Invented talk
is asked about in one fold only, but is filler in all.
"""

import random
import re
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from recall.search import embedding
from tests.benchmarks import evaluation
from tests.benchmarks.fitting import invented, told
from tests.benchmarks.fitting.stores import Case, Said

FOLDS = 5
BY_DATE = [
    *("What happened {}?", "What did we talk about {}?", "What did I tell you {}?", "that thing we discussed {}"),
    *("What did I do {}?", "Remind me what was said {}", "What was that thing you said {}?"),
]
NOT_BY_DATE = ["Who won the cricket {}?", "What was the exchange rate {}?", "Was there an earthquake {}?"]


def cases(folder, fold):
    rng = random.Random(fold)
    chats, likes = _agents(folder / "locomo", fold), _agents(folder / "preferences", fold)
    idle = [row["text"] for row in evaluation.read(folder / "no-memory.jsonl")][fold::FOLDS]
    requests = invented.lines("requests")[fold::FOLDS]
    facts, exchanges = invented.episodes("facts") + invented.episodes("preferences"), invented.episodes("exchanges")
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
        yield from _by_date(rng, store, [fact.lines[0] for fact in facts[fold::FOLDS] if len(fact.lines) == 1])
        yield from _in_bursts(rng, store, asked)

    nameless = [[replace(said, speaker="") for said in store] for store, _ in chats]
    backdrops = nameless + [_long_replies(rng, store, chats[number - 1][0]) for number, store in enumerate(nameless)]
    teller = told.Teller(rng, facts, exchanges, idle + requests, backdrops)
    yield from teller.cases(facts[fold::FOLDS], exchanges[fold::FOLDS])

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


def _in_bursts(rng, store, asked):
    """As people text: an opening reaction and a closing question are messages of their own."""
    bursts = []
    for said in store:
        sentences = re.split(r"(?<=[.!?]) ", said.text)
        opening = [sentences.pop(0)] if len(sentences) > 1 and len(sentences[0]) < 35 else []
        closing = [sentences.pop()] if len(sentences) > 1 and sentences[-1].endswith("?") else []
        bursts += [replace(said, id="", text=text) for text in opening]
        bursts += [replace(said, text=" ".join(sentences)), *(replace(said, id="", text=text) for text in closing)]
    return [replace(case, kind="bursts", store=bursts) for case in rng.sample(asked, len(asked) // 2)]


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
            extra.append(Said("", f"asked {number // 8}", "assistant", case.at, rng.choice(told.SHRUGS)))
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
            store = [Said(f.text, f.text, f.role, then - timedelta(days=9 * n), f.text) for n, f in enumerate(some)]
            store, evidence = store[::-1], [some[0].text]
            if days == 40 and rng.random() < 0.7:
                store[-1] = replace(store[-1], at=then + timedelta(days=1), text=f"Yesterday: {store[-1].text}")
        when = {1: "yesterday", 2: "two days ago", 7: f"last {then:%A}", 40: f"on {then.day} {then:%B %Y}"}[days]
        now = then + timedelta(days=days)
        yield Case("by date", store, asked.format(when), now, evidence)
        yield Case("by date, quiet", store, rng.choice(NOT_BY_DATE).format(when), now, [])
        yield Case("by date, quiet", store, asked.format("on 3 May 2019"), now, [])
