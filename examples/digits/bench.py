"""Train with the seed that pevo chose, and print the accuracy on one part of the data."""

import os
import sys

import numpy as np
from model import train

data = np.load("digits.npz")
known, unseen = data["train"], data[sys.argv[1]]
predict = train(known[:, :-1], known[:, -1].astype(int), int(os.environ.get("PEVO_SEED", 0)))
print((predict(unseen[:, :-1]) == unseen[:, -1]).mean())
