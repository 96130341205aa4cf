"""Split scikit-learn's handwritten digits, once for each workspace."""

import numpy as np
from sklearn.datasets import load_digits

images, labels = load_digits(return_X_y=True)
rows = np.random.default_rng(0).permutation(np.column_stack([images / 16, labels]))
np.savez("digits.npz", train=rows[:900], validation=rows[900:1350], test=rows[1350:])
