"""`robotrl export`"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import tyro
from tyro.conf import Positional

from robotrl.commands import Outcome
from robotrl.errors import InputError
from robotrl.export.c.proof import STEPS, TOLERANCE, host_compiler, make_trial, run_on_host
from robotrl.export.c.source import to_c
from robotrl.files import write_atomically
from robotrl.runtime.policy import Policy
from robotrl.settings import Checked


@dataclass(frozen=True)
class ExportSettings(Checked):
    policy: Positional[str]
    """A policy file, a run folder or a shipped name."""
    c: Annotated[Path, tyro.conf.arg(metavar="DIR")]
    """The folder for policy.c and policy.h. Earlier ones are replaced."""


def export(settings: ExportSettings) -> Outcome:
    policy, folder = Policy(settings.policy), settings.c.expanduser()
    code = to_c(policy)
    compiler, trial = host_compiler(), make_trial(policy)
    difference = trial.difference(run_on_host(code, trial.rows, compiler))
    passed = difference <= TOLERANCE
    figures = {
        "policy": str(policy.path),
        "files": [str(folder / name) for name in code.files if passed],
        "passed": passed,
        "steps": STEPS,
        "difference": difference if difference < float("inf") else None,
        "constant_bytes": code.constant_bytes,
        "scratch_bytes": code.scratch_bytes,
        "state_bytes": policy.state.nbytes,
    }
    agreement = f"Over {STEPS} steps the C differs from onnxruntime by up to {difference:.2g}"
    if not passed:
        return Outcome(figures, f"{agreement}, and the limit is {TOLERANCE:g}. Nothing was written.", status=1)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    for name, text in code.files.items():
        write_atomically(folder / name, text.encode())
    memory = "Constants take {constant_bytes:,} bytes, working memory {scratch_bytes:,} and the state {state_bytes:,}."
    return Outcome(figures, f"Wrote policy.c and policy.h in {folder}.\n{agreement}.\n{memory.format(**figures)}")
