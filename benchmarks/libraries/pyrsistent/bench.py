"""Time one pass over the workload. The optional argument is its seed."""

import sys
import time

from pyrsistent import freeze, pmap, pset, pvector, thaw
from workload import inputs


def run(orders):
    by_id, log, customers = pmap(), pvector(), pset()
    for index, order in enumerate(orders):
        record = freeze(order)
        by_id = by_id.set(record["id"], record)
        log = log.append(record["id"])
        customers = customers.add(record["customer"])
        earlier = log[index // 2]
        if index % 4 == 0:
            by_id = by_id.transform([earlier, "items", 0, "quantity"], lambda quantity: quantity + 1)
        elif index % 4 == 1:
            by_id = by_id.set(earlier, by_id[earlier].update({"status": "paid"}).discard("coupon"))
    return len(thaw(by_id)) + len(customers) + len(log[::2])


if __name__ == "__main__":
    data = inputs(int(sys.argv[1]) if len(sys.argv) > 1 else 0)
    start = time.perf_counter()
    total = run(data)
    elapsed = time.perf_counter() - start
    assert total > 0
    print(f"time: {elapsed:.6f} s")
