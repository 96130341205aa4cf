"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version
from workload import inputs


def run(data):
    texts, specifiers, requirements = data
    versions = sorted(Version(text) for text in texts)
    total = versions[-1].major
    for specifier in specifiers:
        total += len(list(SpecifierSet(specifier).filter(versions)))
    return total + sum(len(Requirement(text).name) for text in requirements)


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
