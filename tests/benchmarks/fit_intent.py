"""Fit the intent check's weights, and measure it on messages that they were not fitted on. It takes about a minute."""

import argparse
import gzip
import json
import re
import unicodedata
import zlib
from dataclasses import dataclass
from random import Random

import numpy as np

from tests.benchmarks import evaluation
from tests.lanes import intent_cases
from tests.lanes.intent_cases.templates import Templates

FOLDS, EPOCHS, BATCH = 5, 14, 32
DRAWS, DRAWN_SHARE = 40, 0.25  # Messages drawn from each template, and the share of them that an epoch sees.
STEP, DROPOUT = 0.05, 0.15
SMALLEST = 5  # A weight of fewer units is not kept.


@dataclass
class Example:
    source: str
    text: str
    label: bool
    versions: list  # For each way to type it, for each sentence, the numbers of its features.


def retyped(text, templates, random):
    """The same message as someone else might send it."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
    return random.choice(
        [
            text.lower().rstrip("?？.。").replace("¿", ""),
            text.lower(),
            unicodedata.normalize("NFC", bare),
            f"{templates.fill('<opener>', random)} {text}",
            f"{text}\n{templates.fill('<closer>', random)}",
            text if text[-1] in "?？.。!！" else f"{text}.",
        ]
    )


def examples(numbers):
    from recall.turn.lanes.intent import sentences, wording

    def encoded(text):
        found = wording.features(sentences.own_sentences(sentences.ends(text)))
        return [np.array([numbers.setdefault(name, len(numbers)) for name in sorted(each)]) for each in found]

    random = Random(0)
    cases = [(name, *case) for name in intent_cases.FITTED_ON for case in intent_cases.read(name)]
    templates = {language: Templates(language) for language in sorted({case[1] for case in cases})}
    for source, language, text, label in cases:
        versions = [text, text, *(retyped(text, templates[language], random) for _ in range(2))]
        yield Example(source, text, label, list(map(encoded, versions)))
    for language, each in templates.items():
        for template, label in each.cases * DRAWS * (2 if language == "English" else 1):
            text = each.fill(template, random)
            typed = text if random.random() < 0.6 else retyped(text, each, random)
            yield Example("drawn", text, label, [encoded(typed)])


class Batch:
    def __init__(self, messages):
        from recall.turn.lanes.intent.wording import scale

        sentences = [sentence for message in messages for sentence in message]
        self.features = np.concatenate(sentences)
        self.sentence = np.repeat(np.arange(len(sentences)), [len(each) for each in sentences])
        self.values = np.array([scale(len(each)) for each in sentences])[self.sentence]
        self.counts = np.array([len(message) for message in messages])
        self.starts = np.cumsum(self.counts) - self.counts

    def scores(self, weights):
        """Of each sentence, and of each message, which scores as its best sentence does."""
        each = np.bincount(self.sentence, weights[self.features] * self.values)
        return each, np.maximum.reduceat(each, self.starts)

    def gradient(self, weights, labels):
        each, best = self.scores(weights)
        shares = np.exp(each - np.repeat(best, self.counts))
        errors = (1 / (1 + np.exp(-best)) - labels) / np.add.reduceat(shares, self.starts)
        return (np.repeat(errors, self.counts) * shares)[self.sentence] * self.values


def fitted(training, size):
    """By AdaGrad, in whole units as the package stores them."""
    from recall.turn.lanes.intent.wording import UNIT

    random = np.random.default_rng(0)
    weights, squares = np.zeros(size), np.full(size, 0.5)
    for _ in range(EPOCHS):
        seen = [each for each in training if each.source != "drawn" or random.random() < DRAWN_SHARE]
        random.shuffle(seen)
        for start in range(0, len(seen), BATCH):
            chosen = seen[start : start + BATCH]
            batch = Batch([each.versions[random.integers(len(each.versions))] for each in chosen])
            batch.values *= (random.random(len(batch.values)) > DROPOUT) / (1 - DROPOUT)
            gradient = batch.gradient(weights, np.array([each.label for each in chosen]))
            np.add.at(squares, batch.features, gradient**2)
            np.add.at(weights, batch.features, -STEP * gradient / np.sqrt(squares[batch.features]))
    units = np.round(weights / UNIT)
    return np.where(abs(units) < SMALLEST, 0, units)


def held_out_scores(everything, size):
    from recall.turn.lanes.intent.wording import UNIT

    def fold(example):
        return None if example.source == "drawn" else zlib.crc32(example.text.encode()) % FOLDS

    for number in range(FOLDS):
        weights = fitted([each for each in everything if fold(each) != number], size) * UNIT
        held_out = [each for each in everything if fold(each) == number]
        yield from zip(held_out, Batch([each.versions[0] for each in held_out]).scores(weights)[1], strict=True)


def report(scored):
    """Only `varied` is shown, because the rules were tuned on the other files."""
    from recall.turn.lanes.intent import BARS, rules, sentences

    cases = [(each, score) for each, score in scored if each.source == "varied"]
    readings = [rules.read(sentences.own_sentences(sentences.ends(each.text)))[0] for each, _ in cases]
    labels, scores = np.array([each.label for each, _ in cases]), np.array([score for _, score in cases])
    verdicts = {
        "The rules alone": np.array([reading in rules.RECALLING for reading in readings]),
        "Rules and weights, as shipped": scores > [BARS[reading] for reading in readings],
        **{
            f"The weights alone, cut at {share} false alarms": scores > np.quantile(scores[~labels], 1 - share)
            for share in (0.01, 0.04)
        },
    }
    return [[name, f"{found[labels].mean():.3f}", f"{found[~labels].mean():.3f}"] for name, found in verdicts.items()]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help="replace the package's weights")
    options = parser.parse_args()
    evaluation.use_django()
    from recall.turn.lanes.intent.wording import WEIGHTS

    numbers = {}
    everything = list(examples(numbers))
    evaluation.table(["Held out", "Caught", "False alarms"], report(held_out_scores(everything, len(numbers))))
    if options.write:
        units = fitted(everything, len(numbers))
        weights = {name: int(units[number]) for name, number in sorted(numbers.items()) if units[number]}
        text = json.dumps(weights, ensure_ascii=False, separators=(",", ":"))
        WEIGHTS.write_bytes(gzip.compress(text.encode(), mtime=0))
