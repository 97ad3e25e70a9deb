"""`robotrl identify`: a robot folder fitted to a log."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tyro.conf import Positional

from robotrl.assess.identify import report
from robotrl.assess.identify.fitting import Estimate, Score, fit, score, split
from robotrl.assess.identify.folder import write_robot
from robotrl.assess.identify.logs import open_log
from robotrl.commands import Outcome
from robotrl.errors import InputError
from robotrl.files import require_unused
from robotrl.robots.description import load_robot
from robotrl.settings import Checked, to_mapping

MOST_UNEXPLAINED, MOST_WITH_NOISE = 0.5, 0.9  # of the motion
MOST_WORSENING = 1.05  # a robot that is just as described can only be matched, give or take the noise


@dataclass(frozen=True)
class IdentifySettings(Checked):
    log: Positional[Path]
    """A log of `robotrl run` or a ROS 2 bag, as a file or a folder; or a CSV file."""
    robot: str
    """A built-in name or a folder."""
    out: Path
    """A new folder, for the fitted robot and the report."""
    each_joint: bool = False
    """Give every joint its own values. Otherwise joints with the same motor share theirs."""
    topics: tuple[str, ...] = ()
    """KIND=TOPIC for a bag's topics with other names, such as joint_commands=/arm/targets."""


def identify(settings: IdentifySettings) -> Outcome:
    out, robot = settings.out.expanduser(), load_robot(settings.robot)
    require_unused(out)
    model, found = open_log(settings.log.expanduser(), robot, _topics(settings.topics), settings.each_joint)
    fitted, held_out = split(found.windows)
    estimates = fit(model, fitted)
    scores = score(model, held_out, estimates)
    problem, span = _problem(estimates, scores), model.layout.span

    remarks = [f"Fitted to {len(fitted) * span:g} s of the log, and scored on another {len(held_out) * span:g} s."]
    remarks += [f"Left out {count * span:g} s: {cause}." for cause, count in found.left_out.most_common()]
    if any(estimate.interval is None for estimate in estimates):
        remarks.append("What the log cannot determine keeps the description's value, which the rest then assume.")
    remarks += [f"No robot is written, since {problem}."] * bool(problem)
    tables = report.parameter_rows(model, estimates), report.score_rows(scores)
    out.mkdir(parents=True, exist_ok=True)
    picture = report.draw(model, held_out, estimates)
    report.write_report(out, f"{robot.name}, fitted to {settings.log.name}", tables, remarks, picture)
    if not problem:
        write_robot(out, model, estimates)

    figures = {
        "robot": None if problem else str(out),
        "report": str(out / report.REPORT),
        "problem": problem or None,
        "fitted_seconds": len(fitted) * span,
        "held_out_seconds": len(held_out) * span,
        "left_out_seconds": {cause: count * span for cause, count in found.left_out.items()},
        "parameters": [_figures(estimate) for estimate in estimates],
        "held_out": to_mapping(scores),
    }
    lines = [*report.aligned(tables[0]), "", *report.aligned(tables[1]), "", *remarks, f"Plots: {figures['report']}"]
    lines += [f"Next: robotrl train {out} TASK"] * (not problem)
    return Outcome(figures, "\n".join(lines), status=int(bool(problem)))


def _topics(pairs: Sequence[str]) -> dict[str, str]:
    if malformed := [pair for pair in pairs if not all(pair.partition("="))]:
        raise InputError(f"a topic is given as KIND=TOPIC, not {malformed[0]!r}")
    return dict(pair.split("=", 1) for pair in pairs)


def _problem(estimates: Sequence[Estimate], scores: Sequence[Score]) -> str:
    if all(estimate.interval is None for estimate in estimates):
        return "the log determines nothing: record one with `robotrl run --excite`"
    for signal in scores:
        if signal.lasting > MOST_UNEXPLAINED * signal.motion or signal.after > MOST_WITH_NOISE * signal.motion:
            causes = "it moves too little, or the log's units, signs or robot are not the description's"
            return f"the fit does not explain the held-out {signal.signal}: {causes}"
        if signal.after > MOST_WORSENING * signal.before:
            return f"the description matches the held-out {signal.signal} better than the fit does"
    return ""


def _figures(estimate: Estimate) -> dict[str, Any]:
    parameter = estimate.parameter
    facts = {"name": parameter.name, "joints": list(parameter.joints), "unit": parameter.unit}
    values = {"described": parameter.described, "value": estimate.value, "interval": estimate.interval}
    return facts | values | {"determined": estimate.interval is not None}
