"""The scores of any two experiments of an epoch, with what is known of their difference."""

from prefect_evo.outcome import Outcome
from prefect_evo.report.format import command, score_format, share
from prefect_evo.report.sections import Cell, Section, number, shade_of
from prefect_evo.study.records import Epoch, Experiment, FinalComparison
from prefect_evo.study.store import Study
from prefect_evo.text import percent


def two_scores_section(study: Study, old: Experiment, new: Experiment) -> Section:
    """A gain has a colour only if it is proven, and the interval that the study's other views give it."""
    epoch, rows, lines = study.epoch_of(new), [], []
    if old.score is None or new.score is None:
        return Section("Score", [f"{old.id if old.score is None else new.id} has no score."])
    shown, is_noisy = score_format(study, epoch), epoch.calibration["benchmark"]["noisy"]

    def row(runs: str, before: float, after: float, interval: str, *, is_proven: bool) -> list[Cell]:
        scores = number(before, shown(before)), number(after, shown(after))
        return [*scores, _gain(epoch, before, after, is_proven), number(None, interval), Cell(runs)]

    fresh = study.last(FinalComparison, experiment=new.id) if old.id == epoch.baseline else None
    if fresh and (is_noisy or fresh.low is not None):
        before, interval = fresh.baseline_score, "-"
        if fresh.low is not None and fresh.high is not None:
            interval = f"{share(fresh.low, before, epoch.unit)} to {share(fresh.high, before, epoch.unit)}"
        rows.append(row("Fresh runs", before, fresh.score, interval, is_proven=fresh.confirmed))
        lines.append(
            "The study's gain is that of the fresh runs. "
            "The search chose by its own scores, so those tend to look better."
        )
    is_loss = epoch.objective.gain(new.score, old.score) < 0
    is_judged = new.status.is_win or (new.outcome is Outcome.WORSE and is_loss)
    interval, estimate = "-", new.estimate if new.parent == old.id else None
    if estimate and estimate["low"] is not None and estimate["high"] is not None:
        interval = f"{percent(estimate['low'])} to {percent(estimate['high'])}"
    is_unpaired = is_noisy and not estimate
    if is_unpaired and not fresh:
        measure = command(study.name, "compare", old.sha[:12], new.sha[:12])
        lines.append(f"They did not run in pairs, so the difference may be noise. {measure} measures it.")
    elif not is_judged:
        lines.append(f"{new.id} is no proven win, so its gain has no colour.")
    rows.append(row("The search", old.score, new.score, interval, is_proven=is_judged and not is_unpaired))
    return Section("Score", lines, [old.id, new.id, "Gain", "95% interval", "Measured in"], rows)


def _gain(epoch: Epoch, before: float, after: float, is_proven: bool) -> Cell:
    gain, shade = epoch.objective.gain(after, before), 0.0
    if is_proven:
        shade = shade_of(epoch.objective.goal, before, after, 0)
    return number(gain, share(gain, before, epoch.unit), shade)
