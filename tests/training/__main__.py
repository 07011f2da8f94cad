"""Fits every weight on `data/`, and writes recall/search/weights/. Run it as `make weights`."""

import argparse
import json
from unittest.mock import patch

import numpy as np

from tests.benchmarks import evaluation

evaluation.use_django()

from django.conf import settings  # noqa: E402
from django.core.management import call_command  # noqa: E402
from django.db import transaction  # noqa: E402

from memoryconsole.models import ApiKey  # noqa: E402
from recall.search import backlog, caches, embedding, fitted  # noqa: E402
from recall.search.classifier import inputs, unit  # noqa: E402
from recall.search.embedding.files import GRANITE, LIGHT  # noqa: E402
from tests.console import Api  # noqa: E402
from tests.program import Program  # noqa: E402
from tests.training import classifiers, corpus, examples, forgetting, ranking, stores  # noqa: E402

PLANTED = 14  # Statements in each history.


def local_api():
    call_command("migrate", verbosity=0)
    client = Program(ApiKey.issue("training", "admin")[1])
    return Api(lambda method, path, body: client.generic(method, path, json.dumps(body), "application/json"))


def embed_all():
    while backlog.embed_some():
        pass


def readings(texts):
    return np.array(list(map(embedding.read, texts)))


def centred(texts):
    return unit(embedding.embed(texts) - fitted.meaning()["centre"])


def fit_classifiers(model, unseen):
    """In place, so that the product uses them at once. No text in `unseen` is learned from."""
    wording, meaning = fitted.wording(), fitted.meaning()
    readable = embedding.understands
    meaning["usual reading"] = readings([text for _, text in corpus.rows("sentences", 1) if readable(text)]).mean(
        axis=0
    )
    meaning["centre"] = meaning["usual reading"][: embedding.dimensions()]
    for classifier, source in examples.OF.items():
        every = [(text, classes) for text, classes in source() if not corpus.held_out(text) and not unseen(text)]
        every += [each for each in every if len(each[1]) == 1]  # A text with one class teaches the most.
        wording.update(classifiers.by_wording(classifier, every))
        every = [each for each in every if readable(each[0])]
        vectors = inputs(readings([text for text, _ in every]), meaning)
        meaning.update(classifiers.by_meaning(classifier, every, vectors))
    wording["only asks"] = classifiers.only_asks(*examples.for_asking_words())
    told, asked = zip(
        *(pair for pair in examples.for_bridge() if not unseen(pair[0]) and readable(pair[0])), strict=True
    )
    others = centred(sorted(filter(readable, examples.people_say())))
    meaning.update(classifiers.bridge(inputs(readings(asked), meaning), centred(told), others))
    earlier, later = zip(*(pair for pair in examples.for_change_bridge() if not unseen(pair[0])), strict=True)
    meaning["change bridge"] = classifiers.change_bridge(centred(earlier), centred(later), others)


def fit(model, api):
    settings.EMBEDDING_MODEL = model
    embedding.load()
    fitted.meaning().clear()
    bearings = iter(sorted(corpus.rows("bearings"), key=lambda row: corpus.digest(row[0])))
    histories = [
        ranking.planted(
            ranking.in_own_words(each),
            [next(bearings) for _ in range(PLANTED if each.name.startswith(("en-a", "en-b")) else 0)],
        )
        for each in corpus.histories()
        if not each.held_out and (model != LIGHT or each.name.startswith("en-"))
    ]
    # What the ranker learns from must be new to the classifiers, or it would trust them too much.
    texts = "\n".join(
        each.get("text") or each["question"] for one in histories for each in one.messages + one.questions
    )
    lines, changed = (
        set(texts.split("\n")),
        {text for row in corpus.rows("pairs") if corpus.held_out(row[1], 2) for text in row},
    )
    episodes = {
        text for each in filter(forgetting.is_kept_back, corpus.episodes()) for text in forgetting.texts_of(each)
    }
    fit_classifiers(model, (lines | changed | episodes | examples.history_sentences()).__contains__)
    fitted.meaning().update(forgetting.fit(meaning=True))
    if model == GRANITE:
        fitted.wording().update({f"keywords {name}": each for name, each in forgetting.fit(meaning=False).items()})
    # Acting on a request to forget would take the ranker, which is still to be fitted.
    with transaction.atomic(), patch("recall.turn.forgetting.hear", return_value=None):
        for history in histories:
            api.policy(history.name, allowed_chat_types=["direct", "group"])
            stores.store(api, history, history.messages)
        embed_all()
        fitted.meaning().update(found := ranking.fit(histories, meaning=True))
        if model == GRANITE:
            fitted.wording().update({f"any model {name}": each for name, each in found.items()})
            fitted.wording().update(
                {f"keywords {name}": each for name, each in ranking.fit(histories, meaning=False).items()}
            )
        transaction.set_rollback(True)
    caches.reset()
    fit_classifiers(model, lambda text: False)
    for name in (model, fitted.WORDING):
        np.savez_compressed(
            fitted.path_of(name), **{key: each.astype(np.float16) for key, each in fitted.named(name).items()}
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=[GRANITE, LIGHT])
    api = local_api()
    for model in parser.parse_args().models:
        fit(model, api)


if __name__ == "__main__":
    main()
