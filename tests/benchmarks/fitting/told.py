"""Stores made of the invented talk: a few messages, a long conversation, or many talks with an assistant."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from itertools import zip_longest

from tests.benchmarks.fitting.invented import Episode, plain
from tests.benchmarks.fitting.stores import Case, Said

ACKNOWLEDGEMENTS = [
    *("Got it.", "Noted, I'll keep that in mind.", "Thanks for telling me!", "Okay! Anything else?"),
    *("Sure, I'll remember that.", "That's useful to know. How can I help today?", "Interesting! Tell me more."),
]
ASIDES = [
    "I'm trying to get more organised this year. By the way, {}. Do you have tips for keeping a to-do list short?",
    "Thanks, that really helps. {}. Anyway, could you suggest some ways to wind down in the evening?",
    "Can you help me word a polite complaint about a late parcel? Unrelated, but {}.",
    "haha true. {}. anyway how was your weekend",
    "{}. It has been a hectic week, honestly, and I have barely had a moment to sit down and think.",
    "Those are good points, and I'll start with the second one. Oh, and {}. Could you go over the last step again?",
    "Before I forget: {}.",
    "Just so you know, {}",
]
FRAMES = [
    *("Hey, quick question. {}", "Sorry, my memory is terrible. {}", "One more thing: {} Thanks!", "ok so {}"),
    *("I was looking back over our earlier conversation and wanted to check something. {}", "{} I need it today."),
    *("I finally have a free moment to sort a few things out. {}", "Hope you can help with this one. {} No rush."),
]
SHRUGS = ["I don't know that yet.", "I don't have any record of that.", "Sorry, I can't find it in my memory."]
SHRUGS += ["Hmm, that hasn't come up. Want to tell me?"]  # Not every shrug is recognised as one.


def kind_of(setting, question):
    return setting + {"~": ", implied", "!": ", near miss"}.get(question[0], "")


class Teller:
    def __init__(self, rng, facts, exchanges, idle, backdrops):
        self.rng, self.facts, self.exchanges, self.idle, self.backdrops = rng, facts, exchanges, idle, backdrops
        self.now = max(store[-1].at for store in backdrops)

    def cases(self, facts, exchanges):
        for fact in facts:
            for question in fact.questions:
                yield from self._among_few(fact, question)
        yield from self._in_long_chats(facts)
        yield from self._with_an_assistant(facts, exchanges)

    def _case(self, setting, store, episode, question):
        return Case(kind_of(setting, question), store, self._worded(question), self.now, episode.evidence(question))

    def _in_vain(self, kind, store, question):
        return Case(kind, store, self._worded(question), self.now, [])

    def _worded(self, question):
        question, luck = plain(question), self.rng.random()
        if luck < 0.2 and question.isascii():
            return self.rng.choice(FRAMES).format(question if question.endswith("?") else f"{question}.")
        return question.lower().rstrip("?") if luck > 0.9 else question

    def _others(self, episodes, topic, count):
        """Another episode on the same topic might bear on the question too."""
        others = [each for each in episodes if each.topic != topic]
        return self.rng.sample(others, min(count, len(others)))

    def _said(self, episode, session=None):
        """An episode's messages. It begins in the given session, if any."""
        first, at = episode.lines[0].session, self.now - timedelta(days=self.rng.choice([0.001, 0.01, 1, 10, 100]))
        store = []
        for line in episode.lines:
            joins = session and line.session == first and line.role != "note"
            before = timedelta(days=20 * (episode.lines[-1].session - line.session))
            place = session if joins else f"{episode.lines[0].text} {line.session}"
            store.append(Said(line.text, place, line.role, at - before, line.text))
        if store[-1].role == "user" and self.rng.random() < 0.4:
            store.append(replace(store[-1], id="", role="assistant", text=self.rng.choice(ACKNOWLEDGEMENTS)))
        return store

    def _store(self, episodes, question):
        """These, and often what a store soon fills up with: questions, this one too, that got no answer."""
        rng, sessions = self.rng, self.rng.choice([1, 1, 3, 20])
        shuffled = rng.sample(episodes, len(episodes))
        store = [said for each in shuffled for said in self._said(each, f"s{rng.randrange(sessions)}")]
        asked = [rng.choice(each.questions) for each in rng.sample(self.facts, rng.choice([0, 0, 0, 1, 4]))]
        asked += rng.sample(self.idle, rng.choice([0, 0, 0, 0, 1, 5])) + [question] * (rng.random() < 0.2)
        session = rng.choice(["asked", store[-1].session])
        for text in asked:
            store.append(Said("", session, "user", self.now, plain(text)))
            store += [Said("", session, "assistant", self.now, rng.choice(SHRUGS))] * rng.randrange(2)
        return store

    def _in_passing(self, fact):
        line = fact.lines[0]
        if line.role != "user" or not line.text.isascii():
            return fact
        text = self.rng.choice(ASIDES).format(line.text.rstrip("."))
        return Episode(fact.topic, [line._replace(text=text), *fact.lines[1:]])

    def _among_few(self, fact, question):
        rng = self.rng
        for size in (rng.choice([0, 0, 1, 2]), rng.choice([3, 4, 6, 9]), rng.choice([2, 5, 12, 25])):
            rest = self._others(self.facts, fact.topic, size + 1)
            if rng.random() < 0.2:
                rest = [self._in_passing(each) if rng.random() < 0.5 else each for each in rest]
            alike = [each for each in self.facts if each.topic == fact.topic and each is not fact]
            rivals = rng.sample(alike, 1) if size > 2 and question[0] not in "~!" and rng.random() < 0.4 else []
            store = self._store([fact, *rivals, *rest[1:]], question)
            yield self._case("told beside its like" if rivals else "told once", store, fact, question)
            if question[0] != "!":
                yield self._in_vain(kind_of("told once", question) + ", absent", self._store(rest, question), question)
        if question[0] == "!":
            return
        rest = self._others(self.facts, fact.topic, rng.choice([0, 1, 3, 12]))
        yield self._in_vain("told once, quiet", self._store([fact, *rest], question), rng.choice(self.idle))
        if (aside := self._in_passing(fact)) is not fact and rng.random() < 0.6:
            yield self._case("told in passing", self._store([aside, *rest], question), aside, question)
        if rest and (second := rest[0].questions[0])[0] not in "~!" and question[0] != "~":
            both, evidence = f"{question} {second}", fact.evidence(question) + rest[0].evidence(second)
            if question.isascii() == second.isascii():
                store = self._store([fact] * rng.choice([1, 1, 4, 12]) + rest, both)
                yield Case("told once, two asked", store, both, self.now, evidence)

    def _batches(self, facts):
        """Groups in which no two share a topic."""
        topics = defaultdict(list)
        for fact in self.rng.sample(facts, len(facts)):
            topics[fact.topic].append(self._in_passing(fact) if self.rng.random() < 0.3 else fact)
        return [list(filter(None, batch)) for batch in zip_longest(*topics.values())]

    def _planted(self, backdrop, facts):
        store = list(backdrop)
        for fact in facts:
            place = self.rng.randrange(len(store))
            store[place:place] = [replace(said, at=store[place].at) for said in self._said(fact, store[place].session)]
        return store

    def _in_long_chats(self, facts):
        for batch in self._batches(facts):
            store = self._planted(self.rng.choice(self.backdrops)[: self.rng.choice([60, 300, 1000])], batch)
            for fact in batch:
                asked = [question for question in fact.questions if question[0] != "!"]
                yield from (self._case("told in a long chat", store, fact, question) for question in asked)

    def _with_an_assistant(self, facts, exchanges):
        rng = self.rng

        def talks(episodes):
            return [said for each in rng.sample(episodes, len(episodes)) for said in self._said(each)]

        for exchange in exchanges:
            stores = [talks([exchange, *self._others(self.exchanges, exchange.topic, n)]) for n in (0, 3, 15)]
            stores += [talks(self.exchanges), rng.choice(self.backdrops) + talks(self.exchanges)]
            for question in exchange.questions:
                yield from (self._case("exchanges", store, exchange, question) for store in stores)
            for count in (2, 10, 50):
                store = talks(self._others(self.exchanges, exchange.topic, count))
                asked = [q for each in (exchange, *facts) if each.topic == exchange.topic for q in each.questions]
                yield from (self._in_vain("exchanges, absent", store, q) for q in rng.sample(asked, min(len(asked), 8)))
                yield from (self._in_vain("exchanges, quiet", store, text) for text in rng.sample(self.idle, 4))
        for batch in self._batches(facts):
            store = self._planted(talks(rng.sample(self.exchanges, rng.choice([5, 20, 40]))), batch)
            for fact in batch:
                asked = [question for question in fact.questions if question[0] != "!"]
                yield from (self._case("told among exchanges", store, fact, question) for question in asked)
