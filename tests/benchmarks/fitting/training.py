"""Gradient descent for recall.search.network.Network."""

import numpy as np

from recall.search.network import Network


def train(features, context, groups, *, hidden, epochs, decay, listwise, rate=0.01, batch=48, seed=0):
    """Fit to groups of (table, context, targets, weights).

    Listwise, the target is each row's share of a softmax over its group. Otherwise each row is true or false.
    """
    rng = np.random.default_rng(seed)
    wide, deep = len(features), len(context) + 1
    shapes = [((deep, wide), 0), ((wide, hidden), 0.2), ((deep, hidden), 0.2), ((hidden,), 0.2)]
    weights = [(rng.normal(size=shape) * scale).astype(np.float32) for shape, scale in shapes]
    pace, spread, mean = ([np.zeros_like(each) for each in weights] for _ in range(3))
    # What holds for every question is hardly held back; what depends on the question has to earn its size.
    decays = [np.append(np.full(deep - 1, 3 * decay), decay / 10)[:, None].astype(np.float32), decay, decay, decay]
    steps = epochs * (len(groups) // batch)
    picks = np.concatenate([rng.permutation(len(groups)) for _ in range(epochs)])
    for step in range(steps):
        slopes = _slopes(weights, [groups[pick] for pick in picks[step * batch : (step + 1) * batch]], listwise)
        for number, slope in enumerate(slopes):  # Adam, with the weights of the last third averaged.
            slope = slope + decays[number] * weights[number]
            pace[number] += 0.1 * (slope - pace[number])
            spread[number] += max(0.01, 1 / (step + 1)) * (slope**2 - spread[number])
            weights[number] -= rate * (1.1 - step / steps) * pace[number] / (np.sqrt(spread[number]) + 1e-6)
            mean[number] += (weights[number] - mean[number]) / max(step - steps * 2 // 3, 1)
    return Network(np.array(features), np.array(context, str), *mean)


def _slopes(weights, groups, listwise):
    direct, hidden, shift, out = weights
    tables, contexts, targets, importance = zip(*groups, strict=True)
    sizes = [len(table) for table in tables]
    starts, owner = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(groups)), sizes)
    table, context = np.concatenate(tables), np.array(contexts)
    units = np.maximum(table @ hidden + (context @ shift)[owner], 0)
    logits = np.einsum("ij,ij->i", table, (context @ direct)[owner]) + units @ out
    if listwise:
        odds = np.exp(logits - np.maximum.reduceat(logits, starts)[owner])
        chances = odds / np.add.reduceat(odds, starts)[owner]
    else:
        chances = 1 / (1 + np.exp(-logits))
    error = ((chances - np.concatenate(targets)) * np.concatenate(importance) / len(groups)).astype(np.float32)
    back = (units > 0) * out * error[:, None]
    by_group = np.zeros((len(groups), len(table)), np.float32)
    by_group[owner, np.arange(len(table))] = 1
    return [context.T @ ((by_group * error) @ table), table.T @ back, context.T @ (by_group @ back), units.T @ error]
