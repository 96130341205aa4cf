"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

from pycparser import c_ast, c_generator, c_parser
from workload import inputs


class Calls(c_ast.NodeVisitor):
    def __init__(self):
        self.count = 0

    def visit_FuncCall(self, node):
        self.count += 1
        self.generic_visit(node)


def run(sources):
    parser, calls, total = c_parser.CParser(), Calls(), 0
    for index, source in enumerate(sources):
        tree = parser.parse(source, f"unit{index}.c")
        calls.visit(tree)
        total += len(c_generator.CGenerator().visit(tree))
    return total + calls.count


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
