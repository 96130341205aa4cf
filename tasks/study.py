"""The tasks that concern a whole study: following its branch, its baseline, its gain, and trimming a win."""

from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE

from prefect_evo.config.load import load_config
from prefect_evo.errors import Unreachable
from prefect_evo.evaluation.values import Revision
from prefect_evo.progress import progress
from prefect_evo.repo import user_repo
from prefect_evo.repo.project import find_repo
from prefect_evo.search.baseline import start_epoch
from prefect_evo.search.closing import compare_with_baseline
from prefect_evo.search.probe_writer import write_probe
from prefect_evo.search.review import ask_verifier_again
from prefect_evo.search.whole_gates import confirm_best
from prefect_evo.ship.evaluator import ShipEvaluator
from prefect_evo.tasks.base import step

measure_baseline = step("baseline", "measure the baseline", leases=True)(start_epoch)
add_probe = step("write probe", "write a probe", leases=True)(write_probe)
read_again = step("verify again", "ask the verifier again", leases=True)(ask_verifier_again)
whole_gates = step("whole gates", "run the whole gates on the best", leases=True)(confirm_best)
compare_best = step("headline", "compare the best with the baseline", leases=True)(compare_with_baseline)


@task(
    name="follow branch",
    task_run_name="follow {branch}",
    cache_policy=NO_CACHE,
    retries=2,
    retry_delay_seconds=[1, 5],
    retry_condition_fn=lambda task, task_run, state: isinstance(state.data, Unreachable),
)
def follow_branch(folder: Path, study: str | None, branch: str) -> str:
    """Return the branch's commit, which is fetched if the branch is a remote's."""
    repo = find_repo(folder)
    return user_repo.followed_commit(repo, load_config(repo.root, study).name, branch)


@step("trim", "try without {lacking}", leases=True)
def does_as_well(evaluator: ShipEvaluator, whole: Revision, tree: str, lacking: str) -> bool:
    """Whether the win passes, and scores no worse, with a part left out."""
    needless = evaluator.does_as_well(whole, tree, lacking)
    progress.info(f"{lacking} {'is not needed' if needless else 'stays'}.")
    return needless
