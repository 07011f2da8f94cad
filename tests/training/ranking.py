"""Fitting the ranker, the check for an answer and the check for a change, on what the product itself measures."""

import random
from dataclasses import dataclass
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np

from policies.chats import Address
from recall.models import Observation
from recall.search import (
    SAMPLE,
    candidates,
    changes,
    choosing,
    embedding,
    fitted,
    labels,
    query,
    ranker,
    rivals,
    signals,
)
from recall.search.backends import FACTS, backend
from recall.search.classifier import unit
from recall.search.query import Asker
from recall.store import passages
from recall.store.caller import identify
from recall.store.passages import Trait
from recall.text import lexicon, sentences, words
from recall.turn import profile
from tests.training import corpus, stores
from tests.training.optimise import logistic, minimise

SHRINK = 3.0  # How hard the weights for each sort of question are drawn towards their mean.
OWN_WORDS = 30  # Questions for each history.
_ASKING = (
    "What did {who} say about {what}",
    "Which {what} did {who} have",
    "How did {who} {what}",
    "When did {who} {what}",
)
# The histories seldom have sessions on days that follow each other, codes that differ by one digit,
# or several people who say the same of themselves. So these weights are kept from falling too low.
LEAST = {
    "Date: within": 2.5,
    "Speaker: the asker": 0.7,
    "Speaker: the asker, about themselves": 1.3,
    "Keywords: share": 0.3,
    "Keywords: share, allowing for spelling": 0.8,
    "Keywords: the only exact match": 3.5,
    "Keywords: a code": 4.0,
}
REFUSED = 0.82  # Most of those questions are near misses on purpose, so far more of the ordinary ones are refused.
OWN_SHARE = {0: 2.0, 2: 1.0}  # In a question about the past, holding its words must beat lying next to them.
CHANGED = 1.0  # Missing a change is worse than suspecting one, so each counts this much more.
UNRANKED = ("resume", "overview", "forget")


@dataclass
class Case:
    question: dict
    found: candidates.Candidates
    signals: dict
    texts: list

    def holding(self, string):
        return np.array([string.casefold() in text.casefold() for text in self.texts])

    @property
    def replies(self):
        return self.found.facts["traits"] & Trait.REPLY > 0


def planted(history, bearings):
    """The history with further statements let drop in and between its messages, and the requests that they bear on."""
    chance, messages, questions = random.Random(history.name), list(history.messages), list(history.questions)
    for statement, *requests in bearings:
        place = chance.choice([place for place, each in enumerate(messages) if each["role"] == "user"])
        if chance.random() < 0.5:
            messages.insert(place, messages[place] | {"text": statement})
        else:
            messages[place] = messages[place] | {"text": f"{messages[place]['text']}\n{statement}"}
        asker = messages[place]["speaker"]
        questions += [{"kind": "planted", "question": text, "expect": [statement], "asker": asker} for text in requests]
    return corpus.History(history.name, messages, questions)


def in_own_words(history):
    """The written questions avoid the words of their answers, as people often do not. These repeat a few of them."""
    chance, questions = random.Random(history.name), []
    told = [each for each in history.messages if each["role"] == "user" and len(each["text"].encode()) > 40]
    for message in chance.sample(told, min(OWN_WORDS, len(told))):
        sentence = message["text"][slice(*chance.choice(sentences.spans(message["text"])))]
        said = _telling(sentence)
        if len(said) < 3:
            continue
        dated = chance.random() < 0.2
        picked = chance.sample(said, 1 if dated else chance.choice([1, 2, 2, 3]))
        if not dated and chance.random() < 0.2 and len(word := picked[0]) > 5:
            picked[0] = word[:2] + word[3] + word[2] + word[4:]
        # A question often takes its subject from elsewhere in the message, or from the one that it answered.
        before = history.messages[history.messages.index(message) - 1]
        if chance.random() < 0.6 and (near := _telling(chance.choice([message, before])["text"])):
            picked = [*picked[: chance.choice([0, 1, 1, 2])], *chance.sample(near, min(len(near), 2))]
        if chance.random() < 0.5:  # A word that leads elsewhere.
            picked.append(chance.choice(words.split(chance.choice(told)["text"])))
        day = stores.NOW - timedelta(days=message["days_ago"] + chance.choice([0, 0, 1, 3]))
        who = message["speaker"] if message["speaker"] and chance.random() < 0.8 else "I"
        text = chance.choice(_ASKING).format(who=who, what=" ".join(picked))
        text += f" on {day.day} {day:%B %Y}?" if dated else "?"
        questions.append({"kind": "own words", "question": text, "expect": [sentence], "asker": message["speaker"]})
    for message in chance.sample(told, 3):
        day = stores.NOW - timedelta(days=message["days_ago"])
        text = chance.choice(("What did I do on {}?", "What happened on {}?", "What did we talk about on {}?"))
        question = {"kind": "own words", "question": text.format(f"{day.day} {day:%B %Y}"), "asker": message["speaker"]}
        questions.append(question | {"expect": [message["text"]]})
    return corpus.History(history.name, history.messages, history.questions + questions)


def _telling(text):
    return [word for word in words.keywords(words.split(text)).values() if word not in lexicon.COMMON]


def cases(history, *, meaning):
    texts = dict(Observation.objects.filter(agent__name=history.name).values_list("pk", "content"))
    for question in history.questions:
        if question["kind"] in UNRANKED:
            continue
        caller = identify(Address(**stores.where(history, "asking", question["asker"])))
        exchange = [
            Observation(content=each["text"], type="prompt" if each["role"] == "user" else "conversation")
            for each in question.get("recent", ())
        ]
        reader, asker = backend().read(caller.reach), Asker(profile.people(caller), exchange[-2:])
        sample = reader.sample(SAMPLE)
        speakers = set(reader.facts(sample)["speaker"].tolist()) - {0}
        asked = query.parse(question["question"], stores.NOW, ZoneInfo("UTC"), speakers, asker.exchange)
        if question["kind"] == "planted" and asked.wants.past > 0.5:
            continue  # The history may well hold an answer of its own.
        if not meaning:
            asked.reading = asked.earlier_reading = None
        if (found := candidates.gather(reader, asked, asker, sample, candidates.DEEP_BREADTH)) and meaning == bool(
            found.meaning
        ):
            said = [texts[pk][start:stop] for pk, start, stop in found.facts[["observation", "start", "stop"]].tolist()]
            yield Case(question, found, signals.refine(found, signals.measure(found)), said)


def _wanted(case, string):
    """Which candidates hold the answer, and which count at all: a reply that repeats it is neither right nor wrong."""
    holds = case.holding(string) | np.array([len(text) > 25 and text in string for text in case.texts])
    right = holds & ~case.replies if (holds & ~case.replies).any() else holds
    stale = case.holding(case.question["stale"]) if case.question.get("stale") else False
    return right, right | ~(holds | stale)


def rank_weights(all_cases):
    lists = []
    for case in all_cases:
        table, blend = np.array(list(case.signals.values()), np.float32).T, ranker.blend(case.found.query)
        expected = case.question.get("expect", ())
        pairs = [_wanted(case, string) for string in expected]
        for right, counted in pairs:
            counted = right | counted & ~np.any([each for each, _ in pairs], axis=0)
            if right.any():
                lists.append((table[counted], right[counted], blend, 1 / np.sqrt(len(expected))))
        for string in case.question.get("forbid", ()):
            lists.append((table, ~case.holding(string), blend, 0.5))
    names = list(all_cases[0].signals)
    table, right = np.concatenate([each[0] for each in lists]), np.concatenate([each[1] for each in lists])
    sizes = [len(each[1]) for each in lists]
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(lists)), sizes)
    blends, counts = np.array([each[2] for each in lists])[owner], np.array([each[3] for each in lists])

    def loss(flat):
        weights = flat.reshape(-1, len(names))
        logits = ((table @ weights.T.astype(np.float32)) * blends).sum(axis=1, dtype=float)
        powers = np.exp(logits - np.maximum.reduceat(logits, starts)[owner]) + 1e-30
        every, wanted = np.add.reduceat(powers, starts), np.add.reduceat(powers * right, starts)
        slope = (powers / every[owner] - powers * right / wanted[owner]) * counts[owner]
        apart = weights - weights.mean(axis=0)
        value = counts @ np.log(every / wanted) + SHRINK * (apart**2).sum() / 2 + (flat @ flat) / 4
        return value, ((blends * slope[:, None]).astype(np.float32).T @ table + SHRINK * apart + weights / 2).ravel()

    bounds = [(LEAST.get(name, 0 if name.startswith(ranker.MATCHES) else None), None) for name in names] * blends.shape[
        1
    ]
    for row, least in OWN_SHARE.items():
        bounds[row * len(names) + names.index("Keywords: share")] = (least, None)
    # A follow-up names so little that holding all of it means nothing.
    bounds[3 * len(names) + names.index("Keywords: the only exact match")] = (0, 0)
    return minimise(loss, np.zeros(len(bounds)), bounds).reshape(-1, len(names))


def _logits(case, weights):
    logits = np.array(list(case.signals.values()), np.float32).T @ (ranker.blend(case.found.query) @ weights)
    return logits - choosing.demotions(case.found, choosing.cuts(case.found))


def rival_weights(all_cases, weights):
    """From each question's answer, or its outdated answer, beside every later candidate."""
    rows, truth = [], []
    for case in all_cases:
        said, own, stale = rivals.as_sentences(case.found), ~case.replies, case.question.get("stale")
        if not stale and case.question["kind"] not in ("direct", "when", "safety", "sideways", "followup", "code"):
            continue
        logits, old = (
            _logits(case, weights),
            np.flatnonzero(case.holding(stale or case.question["expect"][0]) & own)[:1],
        )
        # A lesser leader stands for what has nothing to do with the question.
        checked = np.unique([*old, *np.argsort(-logits)[4:5]]).astype(int)
        unasked = changes.overtaking(said.some(checked), said)
        later = (unasked > 0) & (logits > logits.max() - 14)
        rows.append(rivals.evidence(case.found, checked, logits, case.signals, unasked)[later])
        truth.append((np.isin(checked, old)[:, None] & case.holding(case.question["expect"][0]) & bool(stale))[later])
    truth = np.concatenate(truth)
    return logistic(np.concatenate(rows), truth, weights=1 + CHANGED * truth)


def answer_weights(all_cases, weights):
    """The bias is set so that `REFUSED` of the questions about things never said come out below one half."""
    rows, truth, kinds = [], [], []
    for case in all_cases:
        best = int((_logits(case, weights) - 99 * np.array(list(map(bool, choosing.cuts(case.found))))).argmax())
        if case.question["kind"] not in ("decoy", "sideways", "safety", "standing", "planted"):
            rows.append(ranker.evidence(case.found, case.signals, best))
            truth.append(any(_wanted(case, string)[0][best] for string in case.question["expect"]))
            kinds.append(case.question["kind"])
    rows, absent = np.array(rows), np.array(kinds) == "absent"
    found = logistic(rows, truth, weights=1 + 2.0 * absent, bounds=[(0, None)] * rows.shape[1])
    found[-1] = -np.quantile(rows[absent] @ found[:-1], REFUSED)
    return found


def change_weights(all_cases, *, meaning):
    """From the written pairs, and from the histories, where most sentences have nothing to do with each other."""
    pairs = corpus.rows("pairs")
    earlier, later = (_sentences([pair[side] for pair in pairs], meaning) for side in (1, 2))
    unseen = [place for place, pair in enumerate(pairs) if corpus.held_out(pair[1], 2)]  # By the classifiers.
    written = np.array([changes.evidence(earlier.some([place]), later.some([place]))[0, 0] for place in unseen])
    kinds = np.array([pairs[place][0] for place in unseen])
    rows, truth, counts = [written], [np.ones(len(written))], [np.where(kinds == "replaces", 1.5, 0.5)]
    # Two people's rules are both rules, and both may announce a change. That must not make them seem related.
    kind = earlier.facts["label"][unseen] & (labels.LASTING_KINDS & ~labels.Label.WITHDRAWAL)
    for some in np.array_split(
        np.array(unseen)[np.lexsort((np.random.default_rng(0).random(len(kind)), kind))], len(kind) // 8
    ):
        crossed = changes.evidence(earlier.some(some), later.some(some))[~np.eye(len(some), dtype=bool)]
        rows.append(crossed)
        truth.append(np.zeros(len(crossed)))
        counts.append(np.full(len(crossed), 0.6))
    for case in all_cases:
        said, own = rivals.as_sentences(case.found), ~case.replies
        stale = case.question.get("stale")
        for string in [stale] if stale else case.question.get("expect", ())[:1]:
            for place in np.flatnonzero(case.holding(string) & own)[:1]:
                after = own & (said.facts["at"] > said.facts["at"][place])
                after &= said.facts["person"] == said.facts["person"][place]
                if stale or (case.question["kind"] in ("direct", "safety", "changed") and after.any()):
                    rows.append(changes.evidence(said.some([place]), said)[0][after])
                    truth.append((case.holding(case.question["expect"][0]) & bool(stale))[after])
                    counts.append(np.where(truth[-1], 3, 0.4))
    related = logistic(np.concatenate(rows), np.concatenate(truth), weights=np.concatenate(counts))
    return np.array([related, logistic(written[kinds != "repeats"], kinds[kinds != "repeats"] == "replaces")])


def _sentences(texts, meaning):
    cut = [next(passages.rows(Observation(pk=1, agent_id=1, type="prompt", content=text))) for text in texts]
    facts, terms = np.zeros(len(texts), FACTS), [words.terms(words.split(text)) for text in texts]
    readings = np.array(list(map(embedding.read, texts))) if meaning else None
    facts["traits"], facts["length"] = [row.traits for row in cut], list(map(len, terms))
    facts["label"] = labels.of(readings, texts, facts["traits"])
    return changes.Sentences(
        facts, terms, unit(embedding.embed(texts) - fitted.meaning()["centre"]) if meaning else None
    )


def fit(histories, *, meaning):
    found = [case for history in histories for case in cases(history, meaning=meaning)]
    rank = rank_weights(found)
    for name, column in zip(found[0].signals, rank.T, strict=True):
        print(f"{name:50}", *(f"{weight:6.2f}" for weight in column))
    change = change_weights(found, meaning=meaning)
    (fitted.meaning() if meaning else fitted.wording())["change" if meaning else "keywords change"] = change
    return {"rank": rank, "answer": answer_weights(found, rank), "change": change, "rival": rival_weights(found, rank)}
