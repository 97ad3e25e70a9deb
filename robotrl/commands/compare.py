"""`robotrl compare`"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from tyro.conf import FlagCreatePairsOff, Positional, arg

from robotrl.assess.compare.curves import Curve, as_csv
from robotrl.assess.compare.groups import Groups, differences, grouped, load_curves, relabelled
from robotrl.assess.compare.plot import PICTURE_FORMATS, draw
from robotrl.assess.compare.statistics import CONFIDENCE, estimate, first_reached
from robotrl.commands import Outcome
from robotrl.errors import InputError, unknown
from robotrl.files import write_atomically
from robotrl.settings import Bounds, Checked

USUAL_METRICS = ("success_rate", "return", "reward", "loss/validation", "loss/training")
FEW_SEEDS = 10


@dataclass(frozen=True)
class CompareSettings(Checked):
    runs: Annotated[Positional[tuple[Path, ...]], arg(metavar="RUN [RUN ...]")]
    """Run folders, or CSV files of curves."""
    metric: str | None = None
    """By default the first that all have of success_rate, return, reward, loss/validation and loss/training."""
    target: float | None = None
    """Also give the steps and the seconds after which the metric first reaches this."""
    lower_is_better: FlagCreatePairsOff[bool] = False
    """The target is reached from above. A metric with `loss` in its name is always taken so."""
    labels: tuple[str, ...] = ()
    """A name for each group, in the order printed. Groups that are given one name become one."""
    out: Path = Path("compare.png")
    """The plot: a .png, .svg or .pdf file. An earlier one is replaced."""
    csv: Path | None = None
    """Also write the raw curves to this .csv file, which compare reads in place of the runs."""
    points: Annotated[int, Bounds(2)] = 100
    """For --csv: the most points of a run to keep."""


def compare(settings: CompareSettings) -> Outcome:
    _require_usable(settings)
    curves = load_curves([Path(run) for run in settings.runs])
    groups, metric = grouped(curves), _metric(settings.metric, curves)
    groups = relabelled(groups, settings.labels) if settings.labels else groups
    write_atomically(settings.out, draw(groups, metric, settings.target, settings.out.suffix[1:].lower()))
    if settings.csv is not None:
        usual = [name for name in USUAL_METRICS if any(name in curve.measured() for curve in curves)]
        write_atomically(settings.csv, as_csv(groups, dict.fromkeys([metric, *usual]), settings.points))
    rows = [
        {"label": label, "settings": differences(members[0], curves)} | _figures(members, metric, settings)
        for label, members in groups.items()
    ]
    notes, csv = _notes(groups), settings.csv and str(settings.csv)
    figures = {"metric": metric, "target": settings.target, "groups": rows, "notes": notes}
    lines = [*_table(rows, metric, settings.target), "", *notes, f"Plot: {settings.out}"]
    lines += [f"Curves: {csv}"] if csv else []
    return Outcome(figures | {"out": str(settings.out), "csv": csv}, "\n".join(lines))


def _require_usable(settings: CompareSettings) -> None:
    if not settings.runs:
        raise InputError("name the runs first: robotrl compare RUN... [flags]")
    for flag, path, suffixes in (("--out", settings.out, PICTURE_FORMATS), ("--csv", settings.csv, ("csv",))):
        if path is None:
            continue
        if path.suffix[1:].lower() not in suffixes:
            raise InputError(f"{flag} must be a {' or '.join(f'.{suffix}' for suffix in suffixes)} file, not {path}")
        if not path.parent.is_dir():
            raise InputError(f"{flag}: there is no folder {path.parent}")
        if path.resolve() in (Path(run).resolve() for run in settings.runs):
            raise InputError(f"{flag} would replace {path}, which is being compared: name another file")


def _metric(named: str | None, curves: Sequence[Curve]) -> str:
    measured = [curve.measured() for curve in curves]
    shared = [name for name in measured[0] if all(name in names for names in measured)]
    if named is None:
        if chosen := [name for name in (*USUAL_METRICS, *shared) if name in shared and name != "steps_per_second"]:
            return chosen[0]
        kinds = dict.fromkeys(curve.family for curve in curves)
        raise InputError(f"the runs share no metric to compare by; they are of {', '.join(kinds)}")
    if not any(named in names for names in measured):
        raise unknown("metric", named, shared)
    for curve, names in zip(curves, measured, strict=True):
        if named not in names:
            which = f"{curve.source} has no {named} for {curve.family}, seed {curve.seed}"
            raise InputError(f"{which}; all the runs have: {', '.join(shared) or 'nothing'}")
    return named


def _figures(curves: Sequence[Curve], metric: str, settings: CompareSettings) -> dict[str, Any]:
    points = [curve.points(metric) for curve in curves]
    steps, seconds, last = np.array([[column[-1] for column in run] for run in points]).T
    figures: dict[str, Any] = {"runs": [str(curve.source) for curve in curves], "seeds": [c.seed for c in curves]}
    figures |= {"steps": _median(steps), "seconds": _median(seconds), "values": last.tolist()}
    iqm, low, high = estimate(last)
    figures |= {"iqm": iqm, "interval": [low, high] if len(curves) > 1 else None}
    if settings.target is not None:
        falling = settings.lower_is_better or "loss" in metric
        for axis, name in enumerate(("steps_to_target", "seconds_to_target")):
            reached = [first_reached(run[axis], run[2], settings.target, falling) for run in points]
            figures |= {"reached": sum(map(math.isfinite, reached)), name: _median(reached)}
    return figures


def _median(values: Any) -> float | None:
    return median if math.isfinite(median := float(np.median(values))) else None


def _notes(groups: Groups) -> list[str]:
    curves = [curve for members in groups.values() for curve in members]
    notes = [f"{curve.source} has not finished." for curve in curves if not curve.finished]
    if len(paces := dict.fromkeys(curve.pace for curve in curves if curve.pace)) > 1:
        notes += [f"The seconds are not of one machine: {'; '.join(paces)}."]
    if any(1 < len(members) < FEW_SEEDS for members in groups.values()):
        notes += [f"With fewer than {FEW_SEEDS} seeds, an interval is too narrow: read it as the least doubt there is."]
    return notes


def _table(rows: Sequence[dict[str, Any]], metric: str, target: float | None) -> list[str]:
    def shown(value: float | None, form: str) -> str:
        return "-" if value is None else format(value, form)

    table = [["group", "seeds", "steps", "seconds", f"last {metric}", f"{CONFIDENCE:.0%} interval"]]
    table[0] += [] if target is None else [f"reach {target:g}", "after steps", "seconds"]
    for row in rows:
        interval = "{:.4g} to {:.4g}".format(*row["interval"]) if row["interval"] else "-"
        cells = [row["label"], str(len(row["seeds"])), f"{row['steps']:,.0f}", f"{row['seconds']:.1f}"]
        cells += [f"{row['iqm']:.4g}", interval]
        if target is not None:
            cells += [
                str(row["reached"]),
                shown(row["steps_to_target"], ",.0f"),
                shown(row["seconds_to_target"], ".1f"),
            ]
        table.append(cells)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for label, *cells in table]
