"""`robotrl adopt`: a policy from another toolkit, as a policy file."""

import dataclasses
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import yaml
from tyro.conf import Positional

from robotrl.commands import Outcome
from robotrl.export.adopt.fit import describe, require_sizes
from robotrl.export.adopt.layout import Described, read_layout
from robotrl.export.adopt.network import read_network
from robotrl.export.adopt.proof import Proof, prove
from robotrl.export.adopt.rollout import Rollout
from robotrl.export.adopt.wrapper import wrap
from robotrl.export.c.proof import make_trial
from robotrl.files import require_unused, write_atomically
from robotrl.runtime.policy import Policy
from robotrl.settings import Bounds, Checked, Positive, to_mapping


@dataclass(frozen=True)
class AdoptSettings(Checked):
    file: Positional[Path]
    """The ONNX file that rsl_rl, Isaac Lab or mjlab exported."""
    out: Path
    """A new folder, for policy.onnx, the whole layout and a copy of the robot."""
    layout: Path | None = None
    """YAML of the observation terms, scales, history, joints and gains. It overrides the file's own metadata."""
    rollout: Path | None = None
    """NPZ or CSV recorded in the other toolkit. Nothing is written unless the wrapped policy agrees with it."""
    robot: str | None = None
    """A built-in name or a folder. By default the layout's, or else the built-in robot that has these joints."""
    tolerance: Annotated[Positive, Bounds(high=0.1)] = 0.005
    """For the rollout; relative, where a value is larger than 1."""


def adopt(settings: AdoptSettings) -> Outcome:
    file, out = settings.file.expanduser(), settings.out.expanduser()
    require_unused(out)
    network = read_network(file)
    described = read_layout(settings.layout and settings.layout.expanduser(), file, network.metadata, settings.robot)
    layout = described.layout
    require_sizes(network, layout, file)
    manifest = describe(described)
    model = wrap(network, layout, manifest)
    proof = None
    if settings.rollout is not None:
        proof = prove(model, layout, manifest, Rollout(settings.rollout.expanduser()), settings.tolerance)
    mismatch = proof and proof.mismatch
    figures = {
        "policy": None if mismatch else str(out / "policy.onnx"),
        "robot": manifest.robot,
        "observations": network.observations,
        "actions": network.actions,
        "held_joints": layout.all_joints[network.actions :],
        "from_metadata": described.from_metadata,
        "assumed": {key: getattr(layout, key) for key in described.assumed},
        "proven": proof is not None and not mismatch,
        "proof": proof and dataclasses.asdict(proof),
    }
    if mismatch:
        return Outcome(
            figures, f"The layout does not fit {settings.rollout}: {mismatch}\nNothing was written.", status=1
        )
    _write(out, model.SerializeToString(), described)
    lines = [
        f"Wrote {figures['policy']}, for {manifest.robot} at {layout.control_hz:g} Hz.",
        *_notices(described, proof),
    ]
    return Outcome(figures, "\n".join([*lines, f"Next: robotrl check {out}"]))


def _write(out: Path, policy: bytes, described: Described) -> None:
    """All or nothing, and only once the file has loaded and run as it will on a robot."""
    robot, entries = described.robot, to_mapping(described.layout) | {"robot": "robot"}
    entries["observation"] = [{k: v for k, v in term.items() if v is not None} for term in entries["observation"]]
    entries = {key: value for key, value in entries.items() if value is not None and key not in described.assumed}
    files = {"layout.yaml": yaml.safe_dump(entries, sort_keys=False, default_flow_style=None).encode()}
    files |= {f"robot/{path.relative_to(robot.folder)}": path.read_bytes() for path in robot.files()}
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".adopt", dir=out.parent) as scratch:
        folder = Path(scratch, "out")
        for name, content in (files | {"policy.onnx": policy}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(folder / name, content)
        make_trial(Policy(folder))
        if not out.exists():
            folder.rename(out)
        else:  # it may be the working directory
            for path in sorted(folder.iterdir(), key=lambda path: path.name == "policy.onnx"):
                path.rename(out / path.name)


def _notices(described: Described, proof: Proof | None) -> list[str]:
    layout, lines = described.layout, []
    if described.from_metadata:
        lines.append(f"From the file's metadata: {', '.join(described.from_metadata)}.")
    for key in described.assumed:
        lines.append(
            f"Assumed {key}: {to_mapping(getattr(layout, key))}. If training had another, state it in a layout."
        )
    if held := layout.all_joints[len(layout.joints) :]:
        lines.append(f"Held in the default pose, since no action drives them: {', '.join(held)}.")
    if proof is None:
        return [*lines, "NOT PROVEN: give --rollout to compare it with a recording from its own toolkit."]
    differences = ", ".join(f"{name} {difference:.2g}" for name, difference in proof.differences.items())
    lines.append(f"It agrees with all {proof.steps:,} steps of the rollout. Largest differences: {differences}.")
    lines.append(f"The rollout cannot show: {'; '.join(proof.unproven)}.")
    if proof.clipped_share:
        lines.append(
            f"In {proof.clipped_share:.1%} of them a target is beyond its joint's range, and is now kept within."
        )
    return lines
