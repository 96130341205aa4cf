"""SQL statements of the kinds that an application sends."""

import random


def inputs(seed):
    rng = random.Random(seed)

    def name():
        return f"{rng.choice(['user', 'order', 'item', 'price', 'city'])}_{rng.randrange(99)}"

    def statement(index):
        columns = ", ".join(name() for _ in range(4))
        if index % 3 == 0:
            return f"INSERT INTO {name()} ({columns}) VALUES ({rng.randrange(999)}, '{name()}', 2.5, NULL);"
        if index % 3 == 1:
            return f"update {name()} set {name()} = {name()} + 1 where {name()} in (1, 2, 3); -- {name()}\n"
        return (
            f"SELECT {columns}, count(*) AS n FROM {name()} a JOIN {name()} b ON a.id = b.{name()}\n"
            f"WHERE a.{name()} > {rng.randrange(999)} AND b.{name()} LIKE 'x%' "
            f"GROUP BY {name()} ORDER BY n DESC;"
        )

    return [statement(index) for index in range(200)]
