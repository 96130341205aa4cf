"""About how many experiments fit in a run, from one run of each command."""

from prefect_evo.config.schema import StudyConfig
from prefect_evo.text import count, duration
from prefect_evo.tryout.proposals import Proposal

_EDIT_SECONDS = 240
_RUNS_OF_A_LOSER, _MORE_RUNS_OF_A_WIN, _CHECK_SECONDS = 17, 20, 90
_SHARE_OF_WINS = 1 / 4
_SHARE_FOR_LONG_GATES = 1 / 4


def experiments_in_a_run(config: StudyConfig, proposal: Proposal) -> int:
    """Edits run side by side, and measuring does not."""
    seconds, time = proposal.run.seconds, config.search.time_limit
    each = proposal.rebuild_seconds + _RUNS_OF_A_LOSER * seconds
    of_a_win = _MORE_RUNS_OF_A_WIN * seconds + _CHECK_SECONDS
    for suite in proposal.suites:
        each += min(suite.seconds, suite.part_seconds / 2) if suite.is_slow else suite.seconds
        if suite.waits_for_the_best(config):
            time -= max(_SHARE_FOR_LONG_GATES * time, suite.seconds)
        elif suite.is_slow:
            of_a_win += suite.seconds
    each += _SHARE_OF_WINS * of_a_win
    return max(0, int(time / max(each / config.lanes, _EDIT_SECONDS / config.search.parallel)))


def describe_night(config: StudyConfig, proposal: Proposal) -> str:
    number, tests = experiments_in_a_run(config, proposal), sum(one.seconds for one in proposal.suites)
    rounded = number if number < 20 else round(number, -1)
    took = (
        f"One run takes {proposal.run.seconds:.2g} s"
        if proposal.run.seconds < 100
        else f"One run takes {duration(proposal.run.seconds)}"
    )
    if proposal.suites:
        took += f", and the tests {duration(max(tests, 1))}"
    fits = f"about {count(rounded, 'experiment')} in {duration(config.search.time_limit)}"
    return f"{took}. That allows {fits}, if an edit takes {duration(_EDIT_SECONDS)}."
