"""Small C files, as the preprocessor leaves them."""

import random


def inputs(seed):
    rng = random.Random(seed)

    def name():
        return f"{rng.choice(['buffer', 'node', 'count', 'state', 'entry'])}_{rng.randrange(999)}"

    def expression(depth=2):
        if depth == 0:
            number = rng.randrange(999)
            return rng.choice(
                ["i", "n", "p->size", "p->data[i]", str(number), f"0x{number:x}u", "'a'", "2.5"]
            )
        if rng.random() < 0.2:
            return f"{name()}({expression(depth - 1)}, {expression(0)})"
        operator = rng.choice(["+", "-", "*", "/", "<", "==", "&&"])
        return f"({expression(depth - 1)} {operator} {expression(rng.randrange(depth))})"

    def statement():
        return rng.choice(
            [
                f"unsigned long {name()} = {expression()};",
                f"if ({expression()}) n += {expression(1)}; else return -1;",
                f"for (i = 0; i < n; i++) {{ p->data[i] = (char) {expression()}; }}",
                f"while (p->next && {expression(1)}) p = p->next;",
                f'printf("{name()}: %d\\n", {expression()});',
                f"switch (n) {{ case {rng.randrange(9)}: n = sizeof(*p); break; default: n--; }}",
            ]
        )

    def source():
        kind, size = f"{name()}_t", rng.randrange(8, 99)
        lines = [
            f"typedef struct item {{ int size; char data[{size}]; struct item *next; }} {kind};",
            f"enum mode {{ {name().upper()} = 1, {name().upper()} }};",
            "extern int printf(const char *format, ...);",
        ]
        for _ in range(rng.randint(2, 4)):
            lines += [f"static int {name()}({kind} *p, int n) {{", "    int i = 0;"]
            lines += [f"    {statement()}" for _ in range(rng.randint(3, 7))]
            lines += [f"    return {expression(1)};", "}"]
        return "\n".join(lines) + "\n"

    return [source() for _ in range(24)]
