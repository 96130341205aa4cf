"""Orders, as an application with immutable state receives them."""

import random


def inputs(seed):
    rng = random.Random(seed)

    def item():
        return {
            "sku": f"sku-{rng.randrange(999)}",
            "quantity": rng.randint(1, 5),
            "price": rng.randrange(100, 9999) / 100,
        }

    def order(index):
        coupon = {"coupon": f"SAVE{rng.randrange(50)}"} if rng.random() < 0.3 else {}
        return {
            "id": f"order-{index}-{rng.randrange(999)}",
            "customer": rng.randrange(500),
            "status": rng.choice(["new", "held"]),
            "items": [item() for _ in range(rng.randint(1, 4))],
            **coupon,
        }

    return [order(index) for index in range(2000)]
