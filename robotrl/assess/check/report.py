"""A verdict as text, and as a page with plots."""

import numpy as np
from matplotlib.figure import Figure

from robotrl.assess import side_by_side
from robotrl.assess.check.exercise import Trace
from robotrl.assess.check.margins import Margin
from robotrl.assess.check.measures import is_judged
from robotrl.assess.check.rig import Finding
from robotrl.assess.check.verdict import Verdict
from robotrl.assess.pages import Html, banner, heading, page, paragraph, plot, table

GOOD, BAD, MARK, UNJUDGED = "#2878b5", "#c8372d", "#444444", "#bbbbbb"
UNFINISHED = "The later checks were not run, since they mean nothing until this is mended."


def as_text(verdict: Verdict, title: str) -> str:
    lines = [f"  {result:4}  {name:14}  {detail}" for result, name, detail in _rows(verdict.findings)]
    if verdict.engines:
        lines += ["", *(f"  {line}" for line in side_by_side.describe(verdict.engines, verdict.refusals))]
    return "\n".join([title, *lines, *([] if verdict.complete else [f"  {UNFINISHED}"]), "", verdict.headline])


def as_page(verdict: Verdict, title: str) -> str:
    sections = [banner(verdict.headline, passed=not verdict.failures), _table(verdict.findings)]
    if not verdict.complete:
        sections.append(paragraph(UNFINISHED))
    if verdict.margins:
        rows = [(one.sweep.name, one.sweep.label(one.breaks), one.how) for one in verdict.margins if one.breaks]
        sections += [
            heading("Margins"),
            paragraph("A dot is a level that held and a cross one that broke. The shaded level must hold."),
            plot(_margins(verdict.margins), "the levels tried in each sweep"),
            *([table(("Sweep", "Breaks at", "How"), rows)] if rows else []),
        ]
    if verdict.course and (verdict.course.trace.twist or verdict.course.trace.position):
        course = _course(verdict.course.trace, verdict.axes)
        sections += [heading("The course"), plot(course, "what was asked for, and what was reached")]
    if verdict.joints:
        sections += [
            heading("Motors"),
            paragraph(
                "Each motor on the course, in percent of time or of its limit. The dashed line is the pass mark."
            ),
            plot(_joints(verdict), "the load on each motor"),
        ]
    if verdict.engines:
        names, *figures = side_by_side.table(verdict.engines)
        sections += [heading("Engines"), table(names, figures)]
        sections += [paragraph(f"Not run on {engine}: {reason}") for engine, reason in verdict.refusals.items()]
    if verdict.guards:
        sections += [heading("Guards"), _table(verdict.guards)]
    return page(title, *sections)


def _rows(findings: list[Finding]) -> list[tuple[str, str, str]]:
    return [("ok" if finding.passed else "FAIL", finding.name, finding.detail) for finding in findings]


def _table(findings: list[Finding]) -> Html:
    failed = [number for number, finding in enumerate(findings) if not finding.passed]
    return table(("Result", "Check", "Found"), _rows(findings), failed)


def _margins(margins: list[Margin]) -> Figure:
    figure = Figure(figsize=(10, 0.62 * len(margins)), layout="constrained")
    for axes, margin in zip(figure.subplots(len(margins), squeeze=False).flat, margins, strict=True):
        sweep = margin.sweep
        for level, held in margin.tried.items():
            axes.plot(sweep.levels.index(level), 0, "o" if held else "X", color=GOOD if held else BAD, markersize=10)
        axes.axvline(sweep.levels.index(sweep.required), color="#e9c46a", linewidth=26, zorder=0)
        axes.set_xticks(range(len(sweep.levels)), [sweep.label(level) for level in sweep.levels])
        axes.set(xlim=(-0.5, len(sweep.levels) - 0.5), yticks=[0], yticklabels=[sweep.name])
        axes.spines[["left", "top", "right"]].set_visible(False)
    return figure


def _course(trace: Trace, labels: tuple[tuple[str, str], ...]) -> Figure:
    figure = Figure(figsize=(10, 5.5), layout="constrained")
    rows, outcome = figure.subplots(len(labels), sharex=True), trace.twist or trace.position
    # A line breaks where the policy began afresh. An episode that a guard ended has no outcome.
    columns = np.column_stack([trace.time[: len(outcome)], trace.command[: len(outcome)], outcome[: len(trace.time)]])
    time, *values = np.insert(columns, [i for i in trace.restarts if i < len(columns)], np.nan, axis=0).T
    for axes, (name, unit), asked, reached in zip(rows, labels, values[:3], values[3:], strict=True):
        axes.plot(time, reached, color=GOOD, linewidth=1, label="reached")
        axes.plot(time, asked, color=MARK, linestyle="--", linewidth=1, label="asked for")
        axes.set_ylabel(f"{name}\n({unit})")
    rows[-1].set_xlabel("seconds")
    figure.legend(*rows[0].get_legend_handles_labels(), loc="outside upper right", ncols=2, frameon=False)
    return figure


def _joints(verdict: Verdict) -> Figure:
    measures, marks = verdict.joints, verdict.marks
    names = list(measures["jitter"])
    figure = Figure(figsize=(10, 1 + 0.24 * len(names)), layout="constrained")
    columns = figure.subplots(1, len(marks), sharey=True, squeeze=False)[0]
    for axes, (measure, (mark, _)) in zip(columns, marks.items(), strict=True):
        shares = np.array(list(measures[measure].values()))
        judged = [is_judged(measure, name, verdict.grippers) for name in names]
        axes.barh(
            range(len(names)), 100 * shares, color=np.where(judged, np.where(shares <= mark, GOOD, BAD), UNJUDGED)
        )
        axes.axvline(100 * mark, color=MARK, linestyle="--", linewidth=1)
        axes.set(title=measure, xlim=(0, 110 * max(mark, shares.max())))
    columns[0].set_yticks(range(len(names)), names, parse_math=False)  # a $ in a joint's name stays a $
    columns[0].invert_yaxis()
    return figure
