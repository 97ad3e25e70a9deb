"""What a fit has found, as tables and a picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from robotrl.assess.identify.fitting import Estimate, Score, before_and_after
from robotrl.assess.identify.model import Model
from robotrl.assess.identify.windows import Window
from robotrl.assess.pages import heading, page, paragraph, plot, table
from robotrl.files import write_atomically

REPORT = "identify.html"
MOST_PLOTS, PLOTTED_WINDOWS = 12, 3
BEFORE, AFTER = "tab:orange", "tab:blue"
Rows = list[tuple[str, ...]]


def parameter_rows(model: Model, estimates: Sequence[Estimate]) -> Rows:
    """With their header. Joints that share values are named once."""
    rows: Rows = [("parameter", "described", "fitted", "95%", "unit", "joints" * bool(model.robot.joints))]
    named: tuple[str, ...] = ()
    for estimate in estimates:
        parameter = estimate.parameter
        found = ("undetermined", "")
        if estimate.interval is not None:
            found = f"{estimate.value:.4g}", f"±{estimate.interval:.2g}"
        joints = "all" if parameter.joints == model.robot.joints else ", ".join(parameter.joints)
        shown, named = joints * (parameter.joints != named), parameter.joints
        rows.append((parameter.name, f"{parameter.described:.4g}", *found, parameter.unit, shown))
    return rows


def score_rows(scores: Sequence[Score]) -> Rows:
    rows = [(s.signal, f"{s.before:.3g}", f"{s.after:.3g}", f"{s.motion:.3g}", s.unit) for s in scores]
    return [("held-out error", "before", "after", "motion", "unit"), *rows]


def aligned(rows: Rows) -> list[str]:
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return ["".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def write_report(out: Path, title: str, tables: Sequence[Rows], remarks: Sequence[str], picture: Figure) -> None:
    sections = [*map(paragraph, remarks), *(table(header, rows) for header, *rows in tables)]
    sections += [heading("Held-out windows"), plot(picture, "measured and simulated motion, before and after the fit")]
    write_atomically(out / REPORT, page(title, *sections).encode())


def draw(model: Model, held_out: Sequence[Window], estimates: Sequence[Estimate]) -> Figure:
    """Some windows side by side: the motion on the left, and its errors on the right."""
    shown = [held_out[(2 * part + 1) * len(held_out) // (2 * PLOTTED_WINDOWS)] for part in range(PLOTTED_WINDOWS)]
    pairs, channels = model.compare(shown, before_and_after(estimates)), model.channels[:MOST_PLOTS]
    height = 1.15 * len(channels) + 0.9
    figure = Figure(figsize=(10.2, height))
    figure.subplots_adjust(0.085, 0.45 / height, 0.99, 1 - 0.5 / height, wspace=0.14, hspace=0.12)
    grid = figure.subplots(len(channels), 2, squeeze=False)
    pitch = 1.1 * model.layout.span
    for column, (channel, (motion, error)) in enumerate(zip(channels, grid, strict=True)):
        for place, ((times, values), (before, after)) in enumerate(pairs):
            across, measured = times - model.layout.run_in + place * pitch, values[:, column]
            motion.plot(across, measured, ".", color="black", markersize=2.5, zorder=3, label="measured")
            for trace, colour, label in ((before, BEFORE, "before"), (after, AFTER, "after")):
                motion.plot(across, trace[:, column], color=colour, linewidth=1.1, label=label)
                error.plot(across, trace[:, column] - measured, color=colour, linewidth=1.1)
        motion.set_ylabel(f"{channel.label}\n{channel.unit}", fontsize=8, parse_math=False)
        for axes in (motion, error):
            axes.tick_params(labelsize=7)
            axes.set_xticks([])
    for axes in grid[-1]:
        axes.set_xticks(np.arange(len(shown)) * pitch, [f"{w.start + model.layout.run_in:.1f} s" for w in shown])
    grid[0, 0].legend(handles=grid[0, 0].lines[:3], ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1), frameon=False)
    grid[0, 1].set_title("simulated less measured", fontsize=10, pad=10)
    return figure
