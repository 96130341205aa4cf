"""What counts as a benchmark that repeats its input."""

from prefect_evo.replay.fresh import repeats_in
from prefect_evo.replay.programs import Step


def steps(name, do, *args):
    target = {"t": "name", "v": name}
    return [Step(number, name, do, target, args=args, gave=True) for number in range(24)]


def test_a_constructor_without_arguments_is_no_repeated_input():
    assert repeats_in(steps("Generator", "new")) == ""


def test_a_function_without_arguments_and_a_constructor_with_some_are():
    assert repeats_in(steps("main", "call")) == "it calls main 24 times with 1 input"
    assert repeats_in(steps("Document", "new", "text")) == "it calls Document 24 times with 1 input"
