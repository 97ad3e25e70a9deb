"""A run's report: curves, and the evaluation and video if there are any."""

import math
from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from robotrl.assess.evaluation import TABLE_HEADER, remarks, table_rows
from robotrl.assess.pages import Html, heading, page, paragraph, plot, printed, table, video
from robotrl.files import read_yaml, write_atomically
from robotrl.learn.metrics import Row, read_metrics
from robotrl.learn.runs import RunFolder
from robotrl.settings import flattened


def write_report(
    run: RunFolder, evaluation: dict[str, Any] | None = None, film: Path | None = None, verdict: str = ""
) -> None:
    """`verdict` is what `eval` printed, for an evaluation that has no table of conditions."""
    summary, rows = run.read_summary(), read_metrics(run.path)
    sections: list[Html] = []
    if rows:
        last = rows[-1]
        done = f"{last['steps']:,} {'control steps' if 'reward' in last else 'updates'} in {last['seconds']:.0f} s"
        sections += [paragraph(f"{done}; final mean reward {last['reward']:.2f}." if "reward" in last else f"{done}.")]
    if film is not None:
        sections += [video(film.name)]
    if evaluation is not None:
        sections += [heading("The ONNX file, on new starts")]
        if "worst_velocity_error" in evaluation:
            sections += [table(TABLE_HEADER, table_rows(evaluation)), paragraph(" ".join(remarks(evaluation)))]
        else:
            sections += [printed(verdict.partition("\n")[2].strip("\n"))]
    if rows:
        sections += [heading("Training"), plot(_curves(rows), "training curves")]
    sections += [heading("Settings"), table(("setting", "value"), flattened(read_yaml(run.settings)))]
    sections += [heading("Versions"), table(("package", "version"), summary["versions"].items())]
    write_atomically(run.report, page(f"{summary['robot']} {summary['task']}", *sections).encode())


def _curves(rows: list[Row]) -> Figure:
    names, simulated = list(rows[-1]), "reward" in rows[-1]
    steps, label = [row["steps"] for row in rows], "control steps" if simulated else "updates"
    costs = [name for name in names if name.startswith("reward/") and min(row[name] for row in rows) < 0]
    panels = {
        "Mean reward": ["reward"] * simulated,
        "Latest episodes": [name for name in names if name in ("success_rate", "return")],
        "Costs": costs,
        "Episodes ended in an iteration": [name for name in names if name.startswith("ended/")],
        "Learner": [name for name in names if name.startswith(("ppo/", "loss/"))],
    }
    panels = {title: shown for title, shown in panels.items() if shown}
    lines = (len(panels) + 1) // 2
    figure = Figure(figsize=(10.2, 4.3 * lines))
    figure.subplots_adjust(0.07, 0.31 / lines, 0.99, 1 - 0.08 / lines, wspace=0.18, hspace=0.64)
    for index, (title, shown) in enumerate(panels.items()):
        axes = figure.add_subplot(lines, 2, index + 1)
        axes.set_prop_cycle(color=colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)]))
        for name in shown:
            values = [row.get(name, math.nan) for row in rows]
            axes.plot(steps, values, "-" if len(rows) > 1 else "o", label=name.rpartition("/")[2], linewidth=1.2)
        axes.set(title=title, xlabel=label, yscale="log" if title == "Learner" else "linear")
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.grid(alpha=0.25)
        if shown != ["reward"]:
            axes.legend(fontsize=8, ncols=4, loc="upper center", bbox_to_anchor=(0.5, -0.18), frameon=False)
    return figure
