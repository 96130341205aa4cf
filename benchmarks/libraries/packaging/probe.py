"""Print what packaging does with inputs made from $PEVO_SEED, one line each."""

# Left out, since 26.0 changed them: the default for pre-releases, `===`, and printing a URL requirement.

import os
import random

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

rng = random.Random(int(os.environ.get("PEVO_SEED", "0")))


def show(function, *args, **options):
    try:
        result = function(*args, **options)
    except Exception as error:  # noqa: BLE001
        result = type(error).__name__
    print(function.__name__, ascii(args), ascii(options), "->", ascii(result))


def text():
    release = ".".join(str(rng.choice([0, 0, 1, 2, 10])) for _ in range(rng.randint(1, 4)))
    suffix = rng.choice(
        [""] * 6 + ["a1", "-beta.2", "RC1", ".post1", "-1", ".dev0", "+local.1", " ", ".", "x"]
    )
    return rng.choice([""] * 8 + ["v", "1!", " ", "0"]) + release + suffix


def version(text):
    parsed = Version(text)
    return str(parsed), parsed.release, parsed.is_prerelease, parsed.public, parsed.base_version


def compare(left, right):
    return Version(left) < Version(right), Version(left) == Version(right)


def contains(specifier, text, prereleases):
    return SpecifierSet(specifier).contains(Version(text), prereleases=prereleases)


def requirement(text):
    parsed = Requirement(text)
    return parsed.name, sorted(parsed.extras), str(parsed.specifier), str(parsed.marker), parsed.url


for edge in ["", "1..2", "latest", "-1", "1.0+"]:
    show(version, edge)
for _ in range(120):
    show(version, text())
    show(compare, text(), text())
    operator = rng.choice(["==", "!=", "<", "<=", ">", ">=", "~="])
    show(contains, operator + rng.choice([text(), text(), "1.*"]), text(), rng.random() < 0.7)
    name = rng.choice(["a", "Foo_bar", "a.b[x,y]", "a[]", "-a", "a["])
    marker = rng.choice(["", "", '; os_name == "posix"', "; extra == 'X_y'", "; nonsense"])
    show(requirement, name + rng.choice(["", operator + text(), " @ file:///a.zip "]) + marker)
