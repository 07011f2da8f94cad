"""Fitting the classifiers. Where a text may be of several classes, the fit raises their sum."""

import numpy as np
from scipy import sparse

from recall.search.classifier import BUCKETS, bucket, grams, softmax
from recall.text import repeats
from tests.training.optimise import Adam

HIDDEN, BRIDGE, BATCH = 320, 384, 256


def allowed(classifier, examples):
    return np.array([[name in classes for name in classifier.classes] for _, classes in examples])


def _slope(logits, permitted):
    return softmax(logits) - softmax(np.where(permitted, logits, -1e4))


def _batches(count, epochs, random):
    return [some for _ in range(epochs) for some in np.array_split(random.permutation(count), count // BATCH + 1)]


def by_wording(classifier, examples):
    # Sorted, because a set's order changes from run to run, and which words are dropped would change with it.
    buckets, permitted = [np.sort(grams(text)) for text, _ in examples], allowed(classifier, examples)
    sizes, random = np.array(list(map(len, buckets))), np.random.default_rng(0)
    values = np.repeat(sizes**-0.5, sizes).astype(np.float32)
    texts = sparse.csr_array((values, np.concatenate(buckets), np.r_[0, sizes.cumsum()]), (len(sizes), BUCKETS))
    table, prior = np.zeros((BUCKETS, permitted.shape[1]), np.float32), np.zeros(permitted.shape[1], np.float32)
    seen = np.full(BUCKETS, 0.3, np.float32)
    for some in _batches(len(sizes), 12, random):
        batch = texts[some]
        batch.data *= (random.random(len(batch.data)) > 0.25) / np.float32(0.75)
        used, columns = np.unique(batch.indices, return_inverse=True)
        batch = sparse.csr_array((batch.data, columns, batch.indptr), (len(some), len(used)))
        slope = _slope(batch @ table[used] + prior, permitted[some])
        gradient = batch.T @ slope
        seen[used] += np.square(gradient).sum(axis=1)  # Adagrad: a rare word learns in large steps.
        table[used] -= 1.2 * gradient / np.sqrt(seen[used, None])
        prior -= 0.3 * slope.mean(axis=0)
    return {f"{classifier.name} grams": np.round(table * 16) / 16, f"{classifier.name} prior": prior}


def by_meaning(classifier, examples, inputs):
    permitted, random = allowed(classifier, examples), np.random.default_rng(0)
    scale, classes = np.float32(np.sqrt(inputs.shape[1])), permitted.shape[1]
    first = random.standard_normal((inputs.shape[1], HIDDEN), np.float32) / scale / 2
    bias, second, prior = (np.zeros(shape, np.float32) for shape in (HIDDEN, (HIDDEN, classes), classes))
    batches = _batches(len(inputs), 16, random)
    adam = Adam([first, bias, second, prior], 4e-3, len(batches), decay=0.2)
    for some in batches:
        given = inputs[some] * scale * (random.random(inputs[some].shape, np.float32) > 0.45) / np.float32(0.55)
        summed = given @ first + bias
        kept = (summed > 0) * (random.random(summed.shape, np.float32) > 0.3) / np.float32(0.7)
        slope = _slope((summed * kept) @ second + prior, permitted[some]) / len(some)
        back = slope @ second.T * kept
        adam.step([given.T @ back, back.sum(axis=0), (summed * kept).T @ slope, slope.sum(axis=0)])
    named = {"in": first * scale, "bias": bias, "out": second, "prior": prior}
    return {f"{classifier.name} {name}": weights for name, weights in named.items()}


def only_asks(requests, statements):
    """The buckets of the terms that are far commoner in bare requests to forget than in what people tell."""
    asked, told = (
        np.bincount([bucket(term) for text in texts for term in repeats.terms(text)], minlength=BUCKETS)
        for texts in (requests, statements)
    )
    return (asked >= 2) & (asked / len(requests) > 4 * told / len(statements))


def bridge(asked, told, others):
    """The weights of `classifier.bridged`."""
    random = np.random.default_rng(0)
    first = random.standard_normal((asked.shape[1], BRIDGE), np.float32) / 2
    second, batches = np.zeros((BRIDGE, told.shape[1]), np.float32), _batches(len(asked), 14, random)
    adam = Adam([first, second], 3e-3, len(batches), decay=2.0)
    for some in batches:
        hidden = np.maximum((given := _thinned(asked[some], random)) @ first, 0)
        slope = _pull(given[:, : told.shape[1]] + hidden @ second / 5, told[some], others, random)
        adam.step([given.T @ (slope @ second.T * (hidden > 0)), hidden.T @ slope])
    return {"bridge in": first, "bridge out": second / 5}


def change_bridge(earlier, later, others):
    """A matrix that turns a statement's centred vector towards later ones on its subject."""
    random, size = np.random.default_rng(0), earlier.shape[1]
    matrix, batches = np.zeros((size, size), np.float32), _batches(len(earlier), 12, random)
    adam = Adam([matrix], 2e-3, len(batches), decay=3.0)
    for some in batches:
        given = _thinned(earlier[some], random)
        adam.step([given.T @ _pull(given + given @ matrix, later[some], others, random)])
    return matrix + np.eye(size, dtype=np.float32)


def _thinned(vectors, random):
    return vectors * (random.random(vectors.shape, np.float32) > 0.2) / np.float32(0.8)


def _pull(turned, wanted, others, random):
    """The slope of the loss when each of `turned` is to pick its own row of `wanted`, beside some of `others`."""
    offered, lengths = np.vstack([wanted, random.choice(others, BATCH)]), np.linalg.norm(turned, axis=1, keepdims=True)
    turned = turned / lengths
    slope = (softmax(12 * turned @ offered.T) - np.eye(len(turned), len(offered), dtype=np.float32)) @ offered
    return (slope - turned * np.vecdot(slope, turned)[:, None]) / lengths
