"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

import ecdsa
from workload import inputs


def run(jobs):
    verified = 0
    for secret, message in jobs:
        key = ecdsa.SigningKey.from_secret_exponent(secret, curve=ecdsa.NIST256p)
        verified += key.get_verifying_key().verify(key.sign_deterministic(message), message)
    return verified


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
