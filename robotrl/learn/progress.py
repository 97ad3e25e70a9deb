"""Training's progress on standard error: a bar on a terminal, plain lines elsewhere."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from robotrl.learn.metrics import Row

SECONDS_BETWEEN_LINES = 5.0
HEADLINES = {
    "reward": "reward {:.2f}",
    "success_rate": "success {:.0%}",
    "return": "return {:.0f}",
    "loss/training": "loss {:.4f}",
    "loss/validation": "validation {:.4f}",
}


def describe(row: Row, total_steps: int) -> str:
    minutes, seconds = divmod(round(max(total_steps - row["steps"], 0) / row["steps_per_second"]), 60)
    scores = "  ".join(shown.format(row[name]) for name, shown in HEADLINES.items() if name in row)
    return f"{scores}  {row['steps_per_second']:,.0f} steps/s  {minutes}:{seconds:02} left"


@contextmanager
def show_progress(total_steps: int) -> Iterator[Callable[[Row], None]]:
    if sys.stderr.isatty():
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}")
        with Progress(*columns, console=Console(stderr=True), refresh_per_second=2) as bar:
            task = bar.add_task("starting", total=total_steps)
            yield lambda row: bar.update(task, completed=row["steps"], description=describe(row, total_steps))
        return
    last_printed = -math.inf

    def print_line(row: Row) -> None:
        nonlocal last_printed
        if time.monotonic() - last_printed >= SECONDS_BETWEEN_LINES or row["steps"] >= total_steps:
            last_printed = time.monotonic()
            print(f"{row['steps']:>12,.0f} steps  {describe(row, total_steps)}", file=sys.stderr, flush=True)

    yield print_line
