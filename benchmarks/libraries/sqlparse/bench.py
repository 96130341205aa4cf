"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

import sqlparse
from workload import inputs


def run(statements):
    total = len(sqlparse.split("\n".join(statements)))
    for statement in statements:
        total += len(sqlparse.parse(statement)[0].tokens)
        total += len(sqlparse.format(statement, reindent=True, keyword_case="upper"))
        total += len(list(sqlparse.lexer.tokenize(statement)))
    return total


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
