"""Every C export proves itself: compiled for this machine, it must give onnxruntime's commands."""

import os
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robotrl.errors import InputError
from robotrl.export.c.graph import layout
from robotrl.export.c.source import CPolicy
from robotrl.export.operators import cause_of
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import SURROUNDINGS

STEPS = 200
RESTART = 120
TOLERANCE = 1e-4


@dataclass(frozen=True)
class Trial:
    """A row for each step. Each side keeps its own state from step to step."""

    rows: np.ndarray  # 1 for a fresh start or else 0, then the inputs
    commands: np.ndarray  # onnxruntime's

    def difference(self, output: bytes) -> float:
        """The largest, between these raw floats and the commands; relative, where a command is larger than 1."""
        commands = np.frombuffer(output, np.float32).reshape(self.commands.shape)
        gaps = np.abs(commands - self.commands) / np.maximum(np.abs(self.commands), 1)
        return float(np.where(np.isnan(gaps), np.inf, gaps).max())


def make_trial(policy: Policy) -> Trial:
    random = np.random.default_rng(0)
    signals = {name: _wandering(policy, name, random) for name in layout(policy.inputs)}
    fresh = np.isin(np.arange(STEPS), (0, RESTART))
    commands = []
    for step in range(STEPS):
        if fresh[step]:
            policy.reset()
        try:
            results = policy.step({name: values[step : step + 1] for name, values in signals.items()})
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise InputError(f"{policy.path} fails at step {step}: {cause_of(error)}") from error
        commands.append(np.concatenate([results[name].ravel() for name in layout(policy.outputs)]))
        if not np.isfinite(commands[-1]).all():
            raise InputError(f"{policy.path} gives a command that is not finite at step {step}, on ordinary signals")
    rows = np.column_stack([fresh, *(values.reshape(STEPS, -1) for values in signals.values())])
    return Trial(rows.astype(np.float32), np.array(commands))


def _wandering(policy: Policy, name: str, random: np.random.Generator) -> np.ndarray:
    """A slow wave with some noise, over values that a robot might report."""
    shape, manifest = policy.inputs[name], policy.manifest
    angles = random.uniform(0, 2 * np.pi, shape) + np.multiply.outer(np.arange(STEPS), random.uniform(0.02, 0.2, shape))
    wave = 0.9 * np.sin(angles) + random.uniform(-0.1, 0.1, angles.shape)
    ranges = manifest.command_ranges.get("goal_pos" if name == "base_pos" else name, ())
    if shape == (len(ranges),):
        low, high = np.array(ranges).T
        return low + (high - low) * (wave + 1) / 2
    if name == "joint_pos":
        return np.array(manifest.default_joint_pos) + 0.3 * wave
    if name == "imu_quat":
        turns = (1, 0, 0, 0) + wave * (0, 0.2, 0.2, 1)
        return turns / np.linalg.norm(turns, axis=1, keepdims=True)
    if name in SURROUNDINGS:  # a row ends in 1, or is all zeros
        return np.concatenate([wave[..., :-1], np.ones_like(wave[..., -1:])], axis=-1) * (wave[..., -1:] > -0.5)
    return (wave + 1) / 2 if name.startswith(("scan", "image", "depth")) else wave


def host_compiler() -> list[str]:
    try:
        named = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise InputError(f"cannot read CC: {error}") from error
    for command in [named] if named else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    missing = f"CC names {named[0]!r}, which is not here" if named else "there is no cc, gcc or clang on the PATH"
    raise InputError(f"the export needs a C compiler for this machine, to check what it writes, and {missing}")


def write_files(code: CPolicy, folder: Path) -> None:
    for name, text in code.files.items():
        (folder / name).write_text(text)


def run_on_host(code: CPolicy, rows: np.ndarray, compiler: list[str], optimisation: str = "-O1") -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write_files(code, Path(folder))
        program = str(Path(folder, "replay"))
        sources = [str(Path(folder, "policy.c")), str(Path(__file__).with_name("replay.c"))]
        build = [*compiler, "-std=c99", optimisation, "-ffp-contract=off", "-I", folder, *sources, "-o", program, "-lm"]
        _run(build, b"", f"{compiler[0]} cannot compile the policy")
        return _run([program], rows.tobytes(), f"what {compiler[0]} built does not run on this machine")


def _run(command: list[str], given: bytes, failure: str) -> bytes:
    try:
        done = subprocess.run(command, input=given, capture_output=True, check=False)
    except OSError as error:
        raise InputError(f"{failure}: {error.strerror}") from error
    if done.returncode:
        raise InputError(f"{failure}: {done.stderr.decode(errors='replace')[:400] or f'status {done.returncode}'}")
    return done.stdout
