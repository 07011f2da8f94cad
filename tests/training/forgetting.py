"""Requests to forget: what their classifier learns from, and fitting what they point at."""

import random
from difflib import SequenceMatcher
from functools import cache
from itertools import chain
from unittest.mock import patch

import numpy as np

from recall.search import embedding, requests, targets
from recall.search.classifier import softmax
from recall.turn.forgetting import BACK, BESIDE, READ
from tests.training import corpus
from tests.training.optimise import logistic, minimise

TALK, SECRETS = 200, 8  # So many other messages, and other episodes' secrets, are in the store.


def examples():
    """A request counts whole, and by the clauses that the product would cut it into."""
    anything = {"secret", "other"}
    for episode in corpus.episodes():
        is_last = episode.sessions[-1] and episode.sessions[-1][-1] in episode.secrets
        kinds = {"earlier" if is_last else "topic" if episode.secrets else "itself"}
        yield episode.request, kinds if episode.asking else anything
        yield from [(episode.asking, kinds)] * bool(episode.asking)
        for clause in requests.clauses(requests.own_sentences(episode.request)):
            shared = SequenceMatcher(None, clause, episode.asking, autojunk=False).find_longest_match().size
            if episode.asking and shared > 0.7 * len(episode.asking):
                yield clause, kinds
            elif not episode.asking:
                yield clause, anything
        yield episode.reply, {"promise"} if episode.asking else {"other"}
        yield from ((text, {"secret" if text in episode.secrets else "other"}) for text in chain(*episode.sessions))
    for statement, request in corpus.rows("secrets"):
        yield from ((statement, {"secret"}), (request, {"topic"}))
    yield from ((text, {label}) for label, text in corpus.rows("everything", 1))
    kinds = {"forget_last": {"earlier", "itself"}, "forget_topic": {"topic"}}
    for label, text in corpus.rows("messages", 1):
        yield text, kinds.get(label, anything if label in ("telling", "personal") else {"other"})
    yield from ((text, anything) for _, text in corpus.rows("sentences", 1))
    for history in corpus.histories():
        if not history.held_out and all(
            each["kind"] != "forget" for each in history.questions
        ):  # Their requests are not marked.
            for each in history.messages:
                own = requests.own_sentences(each["text"])
                texts = [each["text"], *requests.clauses(own)] if each["role"] == "user" else own[:1]
                yield from ((text, {"other"}) for text in dict.fromkeys(texts))


def is_kept_back(episode):
    """From the classifiers' first fit, or these weights would trust them too much."""
    return corpus.held_out(f"{episode.request} targets", 2)


def texts_of(episode):
    own = requests.own_sentences(episode.request)
    return [episode.request, episode.asking, *requests.clauses(own), *chain(*episode.sessions)]


def cases(episodes, *, meaning):
    """Each with its wish, the messages in their sessions, and those of them that a search or a look back finds."""
    chance = random.Random(0)
    for episode in episodes:
        asking = requests.to_forget(episode.request, promised=True)
        if not (episode.asking and asking):
            continue
        talk = _talk(episode.language)
        others = [text for each in corpus.episodes() if each.language == episode.language for text in each.secrets]
        others = [*chance.sample(talk, min(TALK, len(talk))), *chance.sample(others, SECRETS)]
        sessions = [chance.sample(talk, chance.choice([0, 1, 2, 4])) + list(each) for each in episode.sessions]
        if len(sessions) > 1:
            sessions[0] += chance.sample(talk, BESIDE)
            if chance.random() < 0.15:  # What it names may never have been stored.
                sessions = sessions[-1:]
        wish, recent = targets.Wish(asking), sessions[-1][::-1][:BACK]
        if meaning and wish.vectors is None:
            continue
        stored = dict.fromkeys([*(text for each in sessions for text in each), *others])
        stored = [text for text in stored if text not in episode.secrets or any(text in each for each in sessions)]
        found = wish.nearest(stored)[:READ]
        yield episode, wish, sessions, recent, list(dict.fromkeys([*recent, *found]))


@cache
def _talk(language):
    """A part of what people say in the histories, and the episodes' ordinary messages."""
    histories = [each for each in corpus.histories() if each.name.startswith(f"{language}-") and not each.held_out]
    said = [each["text"] for one in histories for each in one.messages if each["role"] == "user"]
    episodes = [each for each in corpus.episodes() if each.language == language]
    said = random.Random(0).sample(said, min(len(said), 1000))
    return said + [text for each in episodes for texts in each.sessions for text in texts if text not in each.secrets]


def fit(*, meaning):
    """The weights of `targets.meant` and `targets.goes_too`."""
    lists, rows, truth = [], [], []
    understands = embedding.understands if meaning else lambda text: False
    with patch.object(targets, "read", cache(targets.read)), patch.object(embedding, "understands", understands):
        for episode, wish, sessions, recent, found in cases(filter(is_kept_back, corpus.episodes()), meaning=meaning):
            right = [text in episode.secrets for text in found]
            back = [recent.index(text) + 1 if text in recent else 0 for text in found]
            lists.append((targets.evidence(wish, list(map(targets.read, found)), back), [*right, not any(right)]))
            for first in (text for text in found if text in episode.secrets):
                session = next(each for each in sessions if first in each)
                apart = {text: place - session.index(first) for place, text in enumerate(session)}
                apart = {text: steps for text, steps in apart.items() if abs(steps) <= BESIDE}
                for text in sorted({*found, *apart} - {first}):
                    rows.append(targets.further_evidence(wish, *map(targets.read, (first, text)), apart.get(text, 0)))
                    truth.append(text in episode.secrets)
    return {"meant": _choice_weights(lists), "meant too": logistic(np.array(rows), truth, penalty=1.0)}


def _choice_weights(lists):
    def loss(weights):
        value, slope = weights @ weights / 4, weights / 2
        for table, right in lists:
            chances = softmax(table @ weights)
            value -= np.log(wanted := chances @ right + 1e-12)
            slope += (chances - chances * right / wanted) @ table
        return value, slope

    return minimise(loss, np.zeros(lists[0][0].shape[1]))
