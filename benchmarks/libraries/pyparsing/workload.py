"""A text of 1,300 records."""

import random


def inputs(seed):
    rng = random.Random(seed)

    def word():
        return "".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(3, 9)))

    return [
        "\n".join(
            f'{word()} = ({rng.randrange(999)}.{rng.randrange(99)}, "{word()}", {word()});'
            for _ in range(1300)
        )
    ]
