"""Gradient descent, as every fit here uses it."""

import numpy as np
from scipy import optimize


class Adam:
    def __init__(self, weights, rate, steps, decay=0.0):
        self.weights, self.rate, self.steps, self.decay, self.count = weights, rate, steps, decay, 0
        self.means, self.squares = ([np.zeros_like(each) for each in weights] for _ in range(2))

    def step(self, gradients):
        self.count += 1
        rate = self.rate * min(self.count / 20, 1) * (1 - self.count / (self.steps + 1))
        for weight, gradient, mean, square in zip(self.weights, gradients, self.means, self.squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            weight -= rate * (mean / (np.sqrt(square / (1 - 0.99**self.count)) + 1e-8) + self.decay * weight)


def minimise(loss, start, bounds=None, steps=300):
    """`loss` gives its value and its gradient."""
    options = {"maxiter": steps}
    return optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x


def logistic(table, truth, *, weights=None, penalty=0.3, bounds=None):
    """A weight for each column, and then the bias."""
    table, truth = np.c_[table, np.ones(len(table))], np.array(truth, float)
    weights = np.ones(len(truth)) if weights is None else weights

    def loss(w):
        logits = table @ w
        slope = weights * (1 / (1 + np.exp(-logits)) - truth)
        value = weights @ (np.logaddexp(0, logits) - truth * logits)
        return value + penalty * w[:-1] @ w[:-1] / 2, table.T @ slope + penalty * np.r_[w[:-1], 0]

    return minimise(loss, np.zeros(table.shape[1]), bounds and [*bounds, (None, None)])
