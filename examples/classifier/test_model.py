import unittest

from model import predict


class Model(unittest.TestCase):
    def test_it_tells_two_clusters_apart(self):
        points = [[side + at / 100, side - at / 100] for side in (0, 9) for at in range(50)]
        self.assertEqual(predict(points, [0] * 50 + [1] * 50, [[9, 9], [0, 0]]), [1, 0])
