"""Units: which convert, and which must not."""

import pytest

from prefect_evo.units import bound_in, convert, is_unit, parse_quantity


@pytest.mark.parametrize(
    ("value", "unit", "to", "converted"),
    [
        (1.1, "ms", "us", 1100),
        (990, "\u00b5s", "ms", 0.99),
        (990, "\u03bcs", "usec", 990),
        (2, "minutes", "sec", 120),
        (1, "second", "Seconds", 1),
        (1500, "ns/op", "us", 1.5),
        (1, "ms/iter", "ns/op", 1e6),
        (1.9, "GB", "mb", 1900),
        (1, "GiB", "MB", 1073.741824),
        (2, "Gb", "Mb", 2000),
        (1, "Gbps", "Mbit/s", 1000),
        (2048, "KiB/s", "MiB/sec", 2),
        (900, "Kops/s", "Mops/s", 0.9),
        (1.2, "k ops/s", "ops/sec", 1200),
        (3, "ops/ms", "Hz", 3000),
        (120, "req/min", "requests/s", 2),
        (2, "Melem/s", "Kelem/s", 2000),
        (1.5, "M", "k", 1500),
        (1.5, "k", "", 1500),
        (1, "query", "queries", 1),
        (12, "items", "", 12),
    ],
)
def test_a_unit_converts(value, unit, to, converted):
    assert convert(value, unit, to) == converted


@pytest.mark.parametrize(
    ("unit", "to"),
    [
        *[
            ("Mb", "MB"),
            ("m", "M"),
            ("m", "s"),
            ("ms", "m"),
            ("mW", "MW"),
            ("s", ""),
            ("%", ""),
            ("MB", "ms"),
        ],
        *[
            ("it/s", "s/it"),
            ("MB/s", "MB"),
            ("MB/s", "ops/s"),
            ("ms/batch", "ms/token"),
            ("furlongs", "parsecs"),
        ],
    ],
)
def test_a_unit_that_measures_something_else_does_not(unit, to):
    assert convert(1, unit, to) is None
    assert convert(1, to, unit) is None


def test_a_value_too_large_for_the_other_unit_does_not_convert():
    assert convert(1e308, "h", "ns") is None


def test_a_word_is_not_a_unit():
    assert all(map(is_unit, ["ms", "MiB", "ns/op", "tokens/s", "%", "x", "items", "dB", "k ops/s"]))
    assert not any(map(is_unit, ["", "on", "after", "PASSED", "the test", "3", "ms/"]))


def test_a_bound_may_carry_a_unit():
    assert bound_in(*parse_quantity("512 MB"), "GB") == 0.512
    assert bound_in(*parse_quantity("512"), "GB") == 512
    assert bound_in(*parse_quantity("20ms"), "MB") is None
    for text in ("MB", "512 please", "1,5 s", "1e999"):
        with pytest.raises(ValueError, match="512 MB"):
            parse_quantity(text)
