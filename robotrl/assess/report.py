"""A run's report: curves, and the evaluation and video if there are any."""

from pathlib import Path
from typing import Any

from matplotlib import colormaps
from matplotlib.figure import Figure

from robotrl.assess.evaluation import TABLE_HEADER, remarks, table_rows
from robotrl.assess.pages import Html, heading, page, paragraph, plot, table, video
from robotrl.files import read_yaml, write_atomically
from robotrl.learn.metrics import Row, read_metrics
from robotrl.learn.runs import RunFolder
from robotrl.settings import flattened


def write_report(run: RunFolder, evaluation: dict[str, Any] | None = None, film: Path | None = None) -> None:
    summary, rows = run.read_summary(), read_metrics(run.path)
    sections: list[Html] = []
    if rows:
        last = rows[-1]
        sections += [
            paragraph(
                f"{last['steps']:,} control steps in {last['seconds']:.0f} s; final mean reward {last['reward']:.2f}."
            )
        ]
    if film is not None:
        sections += [video(film.name)]
    if evaluation is not None:
        sections += [heading("The ONNX file, on new starts"), table(TABLE_HEADER, table_rows(evaluation))]
        sections += [paragraph(" ".join(remarks(evaluation)))]
    if rows:
        sections += [heading("Training"), plot(_curves(rows), "training curves")]
    sections += [heading("Settings"), table(("setting", "value"), flattened(read_yaml(run.settings)))]
    sections += [heading("Versions"), table(("package", "version"), summary["versions"].items())]
    write_atomically(run.report, page(f"{summary['robot']} {summary['task']}", *sections).encode())


def _curves(rows: list[Row]) -> Figure:
    names, millions = list(rows[-1]), [row["steps"] / 1e6 for row in rows]
    costs = [name for name in names if name.startswith("reward/") and min(row[name] for row in rows) < 0]
    panels = {
        "Mean reward": ["reward"],
        "Costs": costs,
        "Episodes ended in an iteration": [name for name in names if name.startswith("ended/")],
        "Learner": [name for name in names if name.startswith("ppo/")],
    }
    figure = Figure(figsize=(10.2, 7))
    figure.subplots_adjust(0.06, 0.07, 0.99, 0.95, wspace=0.16, hspace=0.32)
    for axes, (title, shown) in zip(figure.subplots(2, 2).flat, panels.items(), strict=True):
        axes.set_prop_cycle(color=colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)]))
        for name in shown:
            axes.plot(millions, [row[name] for row in rows], label=name.rpartition("/")[2], linewidth=1.2)
        axes.set(title=title, xlabel="million control steps", yscale="log" if title == "Learner" else "linear")
        axes.grid(alpha=0.25)
        if len(shown) > 1:
            axes.legend(fontsize=8, ncols=2, loc="lower right" if shown is costs else "upper right")
    return figure
