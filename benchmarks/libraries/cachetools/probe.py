"""Print what cachetools does with inputs made from $PEVO_SEED, one line each."""

# Left out, since 6.2.0 changed them: which of equally used keys goes first, and the order `choice` sees.

import os
import random

import cachetools

rng = random.Random(int(os.environ.get("PEVO_SEED", "0")))


def show(function, *args, **options):
    try:
        result = function(*args, **options)
    except Exception as error:  # noqa: BLE001
        result = type(error).__name__
    print(function.__name__, ascii(args), ascii(options), "->", ascii(result))


def replay(kind, size, steps):
    cache = getattr(cachetools, kind)(size, **({"choice": min} if kind == "RRCache" else {}))
    seen = []
    for step, key in steps:
        if step == "set":
            cache[key] = key * 2
        else:
            seen.append(getattr(cache, step)(key, None))
    return seen, sorted(cache.items()), cache.currsize


def evictions(uses):
    cache = cachetools.LFUCache(len(uses))
    for key, count in enumerate(uses):
        cache[key] = key
        for _ in range(count):
            cache.get(key)
    return [cache.popitem() for _ in uses]


def weigh(kind, size, value):
    cache = getattr(cachetools, kind)(size, getsizeof=len)
    cache["key"] = value
    return cache.currsize, cache.popitem(), len(cache)


def empty(kind):
    return getattr(cachetools, kind)(1).popitem()


KINDS = ["LFUCache", "RRCache", "LRUCache", "FIFOCache"]
for kind in KINDS:
    show(empty, kind)
for _ in range(100):
    steps = [(rng.choice(["set", "set", "get", "pop"]), rng.randrange(6)) for _ in range(12)]
    show(replay, rng.choice(KINDS[1:]), rng.randrange(5), steps)
    show(evictions, rng.sample(range(12), rng.randint(1, 6)))
    show(weigh, rng.choice(KINDS), rng.randrange(6), "x" * rng.randrange(6))
