import unittest

import numpy as np
from model import train


class Training(unittest.TestCase):
    def test_it_learns_two_distinct_images(self):
        labels = np.arange(320) % 2
        images = np.eye(2).repeat(32, axis=1)[labels]
        self.assertEqual(list(train(images, labels, 1)(images[:2])), [0, 1])
