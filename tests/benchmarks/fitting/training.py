"""Gradient descent for recall.search.network.Network."""

import numpy as np

from recall.search.network import Network


def train(features, context, groups, *, seeds=1, **settings):
    """Fit to groups of (table, context, targets, weights), once for each seed, and give the average as one network.

    Listwise, the target is each row's share of a softmax over its group. Otherwise each row is true or false.
    """
    tables, contexts, targets, importance = zip(*groups, strict=True)
    sizes = np.array([len(table) for table in tables])
    packed = sizes, np.concatenate(tables), np.array(contexts), np.concatenate(targets), np.concatenate(importance)
    direct, hidden, shift, out = zip(*(_descend(*packed, seed=seed, **settings) for seed in range(seeds)), strict=True)
    weights = np.mean(direct, axis=0), np.hstack(hidden), np.hstack(shift), np.hstack(out) / seeds
    return Network(np.array(features), np.array(context, str), *weights)


def _descend(sizes, table, context, targets, importance, *, hidden, steps, batch, decay, listwise, seed, rate=0.01):
    rng = np.random.default_rng(seed)
    wide, deep = table.shape[1], context.shape[1]
    shapes = [((deep, wide), 0), ((wide, hidden), 0.2), ((deep, hidden), 0.2), ((hidden,), 0.2)]
    weights = [(rng.normal(size=shape) * scale).astype(np.float32) for shape, scale in shapes]
    pace, spread, mean = ([np.zeros_like(each) for each in weights] for _ in range(3))
    # What holds for every question is hardly held back; what depends on the question has to earn its size.
    decays = [np.append(np.full(deep - 1, 3 * decay), decay / 10)[:, None].astype(np.float32), decay, decay, decay]
    order = np.concatenate([rng.permutation(len(sizes)) for _ in range(steps * batch // len(sizes) + 1)])
    firsts = np.cumsum(sizes) - sizes
    for step, picks in enumerate(order[: steps * batch].reshape(steps, batch)):
        owner, starts = np.repeat(np.arange(batch), sizes[picks]), np.cumsum(sizes[picks]) - sizes[picks]
        rows = np.arange(len(owner)) + (firsts[picks] - starts)[owner]
        inputs = table.take(rows, axis=0), context[picks], targets[rows], importance[rows] / batch
        for number, slope in enumerate(_slopes(weights, *inputs, owner, starts, listwise)):
            slope = slope + decays[number] * weights[number]  # Adam, with the weights of the last third averaged.
            pace[number] += 0.1 * (slope - pace[number])
            spread[number] += max(0.01, 1 / (step + 1)) * (slope**2 - spread[number])
            weights[number] -= rate * (1.1 - step / steps) * pace[number] / (np.sqrt(spread[number]) + 1e-6)
            mean[number] += (weights[number] - mean[number]) / max(step - steps * 2 // 3, 1)
    return mean


def _slopes(weights, table, context, targets, importance, owner, starts, listwise):
    direct, hidden, shift, out = weights
    units = np.maximum(table @ hidden + (context @ shift)[owner], 0)
    logits = np.einsum("ij,ij->i", table, (context @ direct)[owner]) + units @ out
    if listwise:
        odds = np.exp(logits - np.maximum.reduceat(logits, starts)[owner])
        chances = odds / np.add.reduceat(odds, starts)[owner]
    else:
        chances = 1 / (1 + np.exp(-logits))
    error = ((chances - targets) * importance).astype(np.float32)
    active, pull = (units > 0).astype(np.float32), context[owner] * error[:, None]
    return [pull.T @ table, (table.T * error) @ active * out, pull.T @ active * out, units.T @ error]
