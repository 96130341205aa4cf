"""Split scikit-learn's handwritten digits, once for each workspace."""

import numpy as np
from sklearn.datasets import load_digits

images, labels = load_digits(return_X_y=True)
order = np.random.default_rng(0).permutation(len(labels))
parts = {"train": order[:900], "validation": order[900:1350], "test": order[1350:]}
np.savez(
    "digits.npz", **{name: np.column_stack([images[rows] / 16, labels[rows]]) for name, rows in parts.items()}
)
