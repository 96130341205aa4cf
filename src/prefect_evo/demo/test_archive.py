"""Whatever is packed must come back whole, through the standard xz decoder."""

import lzma
import random
import unittest

from archive import pack


class RoundTrip(unittest.TestCase):
    def test_data_comes_back_whole(self) -> None:
        for data in (b"", b"x", b"abc" * 1000, random.Random(0).randbytes(5001)):
            self.assertEqual(lzma.decompress(pack(data)), data)


if __name__ == "__main__":
    unittest.main()
