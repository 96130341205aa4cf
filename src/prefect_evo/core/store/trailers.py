"""The line by which a commit names its experiment. It outlasts trimming, a rebase and most squashes."""

import re

from prefect_evo.core.store.records import Experiment
from prefect_evo.core.store.study import Study

_KEY = "Pevo-Experiment: "


def trailer(study: Study, experiment: Experiment) -> str:
    return f"{_KEY}{study.name}/{experiment.id}"


def named_between(study: Study, base: str, tip: str) -> set[str]:
    """The experiments that the commits after `base`, up to `tip`, say they came from."""
    messages = study.repo.text("log", "--format=%B", f"--grep={_KEY}", "-F", tip, f"^{base}")
    return set(re.findall(rf"(?m)^\s*{_KEY}{re.escape(study.name)}/(\S+)", messages))
