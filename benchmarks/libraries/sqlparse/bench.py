"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

import sqlparse
from workload import inputs


def run(statements):
    total = len(sqlparse.split("\n".join(statements)))
    total += sum(len(list(sqlparse.lexer.tokenize(statement))) for statement in statements)
    for statement in statements[::8]:
        total += len(sqlparse.parse(statement)[0].tokens)
        total += len(sqlparse.format(statement, reindent=True, keyword_case="upper"))
    return total


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
