import io
import random
import unittest
import zlib

from checksum import checksum


class Checksum(unittest.TestCase):
    def test_it_agrees_with_zlib(self):
        for size in (0, 1, 17, 1_000_003):
            data = random.Random(size).randbytes(size)
            self.assertEqual(checksum(io.BytesIO(data)), zlib.crc32(data))
