"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

import markdown
from workload import inputs


def run(pages):
    converter = markdown.Markdown(extensions=["fenced_code", "tables", "toc"])
    return sum(len(converter.reset().convert(page)) for page in pages)


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
