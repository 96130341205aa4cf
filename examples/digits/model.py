"""A network with one hidden layer, trained by stochastic gradient descent."""

from collections.abc import Callable

import numpy as np

HIDDEN = 4  # pevo-tune: 2..64 log
RATE = 0.1  # pevo-tune: 0.01..1.0 log
EPOCHS, BATCH = 12, 32


def train(images: np.ndarray, labels: np.ndarray, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    rng = np.random.default_rng(seed)
    inner = rng.normal(0, images.shape[1] ** -0.5, (images.shape[1], HIDDEN))
    outer = rng.normal(0, HIDDEN**-0.5, (HIDDEN, 10))
    for _ in range(EPOCHS):
        for rows in np.array_split(rng.permutation(len(labels)), len(labels) // BATCH):
            hidden = np.tanh(images[rows] @ inner)
            odds = np.exp(hidden @ outer)
            error = (odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels[rows]]) / len(rows)
            inner -= RATE * images[rows].T @ (error @ outer.T * (1 - hidden**2))
            outer -= RATE * hidden.T @ error
    return lambda unseen: (np.tanh(unseen @ inner) @ outer).argmax(axis=1)
