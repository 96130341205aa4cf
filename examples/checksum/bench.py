import io
import random
import time

from checksum import checksum

stream = io.BytesIO(random.Random(0).randbytes(4_000_000))
began = time.perf_counter()
checksum(stream)
print(f"elapsed: {1000 * (time.perf_counter() - began):.3f} ms")
