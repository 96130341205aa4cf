"""The stored profiles of experiments."""

import contextlib
from pathlib import Path

from prefect_evo.core.profiling.hot_spots import Profile
from prefect_evo.core.study.store import Study


def profile_file(study: Study, experiment: str) -> Path:
    return study.folder / experiment / "profile.json"


def stored_profile(study: Study, experiment: str | None) -> Profile | None:
    with contextlib.suppress(OSError, ValueError):
        return Profile.model_validate_json(profile_file(study, experiment or "").read_bytes())
    return None
