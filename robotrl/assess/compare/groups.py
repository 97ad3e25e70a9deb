"""Which runs are seeds of one experiment, and what to call it."""

import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from robotrl.assess.compare.curves import Curve, read_curves
from robotrl.errors import InputError
from robotrl.files import read_yaml
from robotrl.learn.metrics import read_metrics
from robotrl.learn.origins import DATA_DIGESTS, command_of, data_of, digest_of, start_of
from robotrl.learn.runs import RunFolder
from robotrl.settings import flattened

MOST_TRAITS_SHOWN = 3
DIGITS = 6  # of a digest, in a label
Groups = dict[str, list[Curve]]


def load_curves(paths: Sequence[Path]) -> list[Curve]:
    """Of run folders and CSV files."""
    curves, seen = list[Curve](), set[Path]()
    for path in paths:
        if not path.exists():
            raise InputError(f"there is no run folder or file of curves at {path}")
        if path.resolve() in seen:
            raise InputError(f"{path} is named twice")
        seen.add(path.resolve())
        if path.is_dir() and not RunFolder(path).summary.exists() and any(path.glob("*/run.json")):
            raise InputError(f"{path} is not a run, but holds some: name them, as in {path / '*'}")
        curves += [_curve_of(RunFolder(path))] if path.is_dir() else read_curves(path)
    return curves


def grouped(curves: Sequence[Curve]) -> Groups:
    """A seed that comes again is no new evidence, so it begins a second group with the same settings."""
    found: dict[tuple[str, int], list[Curve]] = {}
    repeats = Counter[tuple[str, int]]()
    for curve in curves:
        settings = json.dumps([curve.family, curve.traits], sort_keys=True)
        found.setdefault((settings, repeats[settings, curve.seed]), []).append(curve)
        repeats[settings, curve.seed] += 1
    groups: Groups = {}
    for members in found.values():
        differing = [f"{name}={value}" for name, value in differences(members[0], curves).items()]
        more = ["..."] * (len(differing) > MOST_TRAITS_SHOWN)
        label = ", ".join([members[0].family, *differing[:MOST_TRAITS_SHOWN], *more])
        numbered = itertools.chain([label], (f"{label} ({count})" for count in itertools.count(2)))
        groups[next(name for name in numbered if name not in groups)] = members
    return groups


def differences(curve: Curve, curves: Sequence[Curve]) -> dict[str, str]:
    """Its traits that another run of its family does not share."""
    kin = [other.traits for other in curves if other.family == curve.family and other.traits]
    return {name: value for name, value in curve.traits.items() if any(other.get(name) != value for other in kin)}


def relabelled(groups: Groups, labels: Sequence[str]) -> Groups:
    """Groups that are given one label become one."""
    if len(labels) != len(groups):
        raise InputError(f"--labels needs {len(groups)}, one for each group: {'; '.join(groups)}")
    merged: Groups = {}
    for text, members in zip(labels, groups.values(), strict=True):
        if not (label := " ".join(text.split())):
            raise InputError("--labels: a label is empty")
        if twice := {curve.seed for curve in merged.get(label, [])} & {curve.seed for curve in members}:
            raise InputError(f"--labels: {label!r} would hold seed {min(twice)} twice")
        merged.setdefault(label, []).extend(members)
    return merged


def _curve_of(run: RunFolder) -> Curve:
    summary, (family, traits) = run.read_summary(), _described(run)
    if not (rows := read_metrics(run.path)):
        raise InputError(f"{run.path} has no curves: its metrics.jsonl is empty or missing")
    try:
        names = dict.fromkeys(name for row in rows for name in row)
        metrics = {name: np.array([row.get(name, np.nan) for row in rows], float) for name in names}
        steps, seconds, seed = metrics.pop("steps"), metrics.pop("seconds"), int(summary["seed"])
        if not np.isfinite([steps, seconds]).all():
            raise ValueError
        finished = bool(steps[-1] >= float(traits.get("steps", 0)))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{run.path} is damaged: it needs a seed, and rows of numbers in metrics.jsonl") from error
    machine = summary.get("machine")
    pace = ", ".join(f"{name} {value}" for name, value in machine.items()) if isinstance(machine, dict) else ""
    return Curve(run.path, family, seed, steps, seconds, metrics, traits=traits, pace=pace, finished=finished)


def _described(run: RunFolder) -> tuple[str, dict[str, str]]:
    """Its family and its traits. Files count by their content, and the run that it began from by its own traits."""
    summary, settings = run.read_summary(), read_yaml(run.settings)
    command = command_of(summary)
    family = f"{summary.get('robot')} {summary.get('task')}" + f" {command}" * (command != "train")
    traits = {name: _shown(value) for name, value in flattened(settings) if name not in ("seed", "robot", "task")}
    for name, path in {"robot": run.robot, "task": run.task, "snapshots": run.teacher}.items():
        if path.exists():
            traits[name] = digest_of(path)[:DIGITS]
    if data := summary.get(DATA_DIGESTS):
        traits["data"] = _short(data)
    elif data := data_of(summary | settings):
        traits["data"] = " ".join(data)
    if (start := RunFolder(run.start)).summary.exists():
        traits["start"] = _short(_described(start))
    elif named := start_of(summary):
        traits["start"] = digest_of(start.policy)[:DIGITS] if start.policy.exists() else named
    return family, traits


def _shown(value: object) -> str:
    """1 and 1.0 are one setting."""
    if isinstance(value, list):
        return f"[{' '.join(map(_shown, value))}]"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _short(values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:DIGITS]
