"""Groups of curves, by samples and by time."""

import io
import itertools
from collections.abc import Mapping, Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullFormatter
from matplotlib.typing import LineStyleType

from robotrl.assess.compare.curves import Curve
from robotrl.assess.compare.statistics import CONFIDENCE, band
from robotrl.runtime.signals import Array

PICTURE_FORMATS = ("png", "svg", "pdf")
LOG_RATIO = 20  # of the longest group to the shortest, from which a linear axis would hide the shortest
DASHES: tuple[LineStyleType, ...] = ("-", "--", ":", "-.")


def draw(groups: Mapping[str, Sequence[Curve]], metric: str, target: float | None, picture_format: str) -> bytes:
    figure = Figure(figsize=(10, 3.9 + 0.22 * len(groups)), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True)
    points = [[curve.points(metric) for curve in curves] for curves in groups.values()]
    styles = itertools.cycle(itertools.product(DASHES, matplotlib.color_sequences["tab10"]))
    keys = [Line2D([], [], linestyle=dash, color=colour) for dash, colour in itertools.islice(styles, len(groups))]
    for axis, (axes, name) in enumerate(zip(panels, ("steps", "seconds"), strict=True)):
        for key, runs in zip(keys, points, strict=True):
            _draw_group(axes, [(run[axis], run[2]) for run in runs], key)
        ends = [max(run[axis][-1] for run in runs) for runs in points]
        if max(ends) >= LOG_RATIO * min(ends) > 0:
            axes.set_xscale("log", nonpositive="mask")
        if target is not None:
            axes.axhline(target, color="0.3", linewidth=0.8, linestyle=":")
        axes.xaxis.set(major_formatter=EngFormatter(sep="") if name == "steps" else "{x:g}")
        axes.xaxis.set(minor_formatter=NullFormatter(), label_text=name)
        axes.grid(alpha=0.25)
    panels[0].set_ylabel(metric, parse_math=False)
    figure.suptitle(f"Interquartile mean over seeds, its {CONFIDENCE:.0%} bootstrap interval, and each run", size=11)
    legend = figure.legend(keys, ["group"] * len(keys), loc="outside lower center", frameon=False)
    for text, (label, curves) in zip(legend.get_texts(), groups.items(), strict=True):
        # Set afterwards, since a legend reads meaning into `_` and `$`.
        text.set(text=f"{label[:110]}: {len(curves)} seed{'s' * (len(curves) > 1)}", parse_math=False)
    picture = io.BytesIO()
    figure.savefig(picture, format=picture_format, dpi=100)
    return picture.getvalue()


def _draw_group(axes: Axes, runs: Sequence[tuple[Array, Array]], key: Line2D) -> None:
    colour = key.get_color()
    for x, y in runs:
        axes.plot(x, y, color=colour, linewidth=0.6, alpha=0.35, marker="." if len(x) == 1 else "")
    grid, estimates = band(runs)
    iqm, low, high = estimates.T
    axes.fill_between(grid, low, high, color=colour, alpha=0.2, linewidth=0)
    axes.plot(grid, iqm, color=colour, linestyle=key.get_linestyle(), linewidth=1.8, marker="o" * (len(grid) == 1))
