"""A lock file of 90 packages."""

import random


def inputs(seed):
    rng = random.Random(seed)

    def name():
        return "".join(rng.choices("abcdefghiklmnoprstuy", k=rng.randint(4, 12)))

    lines = ["# This file is generated.", ""]
    for _ in range(90):
        package, version = name(), f"{rng.randrange(9)}.{rng.randrange(30)}.{rng.randrange(9)}"
        lines += ["[[package]]", f'name = "{package}"', f'version = "{version}"']
        lines += [f'description = "{" ".join(name() for _ in range(5))}"', "optional = false", "files = ["]
        lines.append(
            f'    {{file = "{package}-{version}.tar.gz", hash = "sha256:{rng.getrandbits(256):064x}"}},'
        )
        lines += ["]", "", "[package.dependencies]", f'{name()} = ">={rng.randrange(9)}.0"', ""]
    return ["\n".join(lines)]
