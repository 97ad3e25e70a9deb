"""The wrapped policy replays a recorded rollout's raw signals, and must give what the other toolkit did."""

from dataclasses import dataclass, field

import numpy as np
import onnx

from robotrl.errors import InputError
from robotrl.export.adopt.layout import Column, Layout
from robotrl.export.adopt.mismatch import Comparison
from robotrl.export.adopt.rollout import Rollout
from robotrl.export.adopt.terms import AXES, KINDS
from robotrl.export.adopt.wrapper import PROBES
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.policy import open_session
from robotrl.runtime.signals import Array, Signals

RATE_TOLERANCE = 0.05


@dataclass
class Proof:
    steps: int
    differences: dict[str, float] = field(default_factory=dict)
    mismatch: str | None = None
    unproven: list[str] = field(default_factory=list)
    clipped_share: float = 0.0  # of the steps, in which a target is beyond its joint's range


def prove(model: onnx.ModelProto, layout: Layout, manifest: Manifest, rollout: Rollout, tolerance: float) -> Proof:
    columns, joints = layout.columns(), layout.joints
    low, high = np.array([manifest.limits.joint_pos_min, manifest.limits.joint_pos_max])[:, : len(joints)]
    parts = {"observation": list(map(str, range(len(columns)))), "action": joints}
    recorded = {name: rollout.take(name, names) for name, names in parts.items() if name in rollout.series}
    if "joint_pos_target" in rollout.series:
        targets = rollout.take("joint_pos_target", layout.all_joints, least=len(joints))
        recorded["joint_pos_target"] = targets[:, : len(joints)]
    actions = _recorded_actions(recorded, layout, rollout, low, high)
    got = _replay(model, _signals(model, layout, rollout), actions, rollout.starts)
    wanted, target = got["wanted_target"][:, : len(joints)], got["joint_pos_target"][:, : len(joints)]

    comparisons = {}
    if "observation" in recorded:
        comparisons["observation"] = Comparison.of_observation(got["observation"], recorded["observation"], layout)
    if "action" in recorded or not ("joint_pos_target" in recorded or np.isnan(actions).all()):
        comparisons["action"] = Comparison.of_action(got["action"], actions, layout, "observation" in recorded)
    if "joint_pos_target" in recorded:
        theirs, trusted = recorded["joint_pos_target"], len(recorded) > 1
        theirs = np.where((target != wanted) & np.isclose(theirs, target), np.nan, theirs)  # clipped there too
        comparisons["joint_pos_target"] = Comparison.of_target(wanted, theirs, layout, trusted)
    proof = Proof(rollout.steps, {name: one.difference() for name, one in comparisons.items()})
    proof.clipped_share = float((target != wanted).any(axis=1).mean())
    proof.unproven = _unproven(got["observation"], actions, layout, rollout, tolerance)
    accounts = [one.account(rollout.starts, tolerance) for one in comparisons.values()]
    proof.mismatch = next(filter(None, [_rate_mismatch(layout, rollout), *accounts]), None)
    return proof


def _signals(model: onnx.ModelProto, layout: Layout, rollout: Rollout) -> Signals:
    signals, joints = {}, layout.all_joints
    for name in (port.name for port in model.graph.input if port.name != "state"):
        if name.startswith("joint_"):
            terms = [term for term in layout.observation if name in KINDS[term.term].signals]
            last_read = max(joints.index(joint) for term in terms for joint in layout.parts(term))
            signals[name] = rollout.take(name, joints, max(last_read + 1, len(layout.joints)))
        else:
            signals[name] = rollout.take(name, ("w", *AXES) if name == "imu_quat" else AXES)
    if "imu_quat" in signals and not np.allclose(np.linalg.norm(signals["imu_quat"], axis=1), 1, atol=0.01):
        raise InputError(f"{rollout.path}: imu_quat must be of unit length")
    return {name: values.astype(np.float32) for name, values in signals.items()}


def _recorded_actions(recorded: Signals, layout: Layout, rollout: Rollout, low: Array, high: Array) -> Array:
    """As recorded, or else from the next step's observation, or else from the targets. NaN where none tells."""
    joints, actions = layout.joints, np.full((rollout.steps, len(layout.joints)), np.nan)
    if "action" in recorded:
        limit = layout.action_clip or np.inf
        return np.clip(recorded["action"], -limit, limit)
    with np.errstate(divide="ignore", invalid="ignore"):
        for index, term in enumerate(layout.observation):
            if term.term == "actions" and term.clip is None and "observation" in recorded:
                places = [layout.columns().index(Column(index, part, 0)) for part in range(len(joints))]
                seen = recorded["observation"][1:, places]
                told = ~rollout.starts[1:, None] & (np.abs(seen) < (layout.observation_clip or np.inf))
                actions[:-1] = np.where(told, seen / term.scale, np.nan)
        if "joint_pos_target" in recorded and np.isnan(actions).all():
            default, scale = np.transpose([(layout.default_pos[name], layout.action_scale[name]) for name in joints])
            target = recorded["joint_pos_target"]
            actions = np.where(np.isclose(target, low) | np.isclose(target, high), np.nan, (target - default) / scale)
    return np.where(np.isfinite(actions), actions, np.nan)


def _replay(model: onnx.ModelProto, signals: Signals, actions: Array, starts: np.ndarray) -> Signals:
    """The last action is the recorded one: with no robot to answer the file's own, rounding could grow without end."""
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    probed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in PROBES)
    session = open_session(probed.SerializeToString(), "the wrapped policy")
    state = np.zeros((1, session.get_inputs()[-1].shape[1]), np.float32)
    names, rows = [*PROBES, "joint_pos_target"], []
    for step, action in enumerate(actions):
        feed = {name: values[step : step + 1] for name, values in signals.items()}
        *row, state = session.run(
            [*names, "next_state"], feed | {"state": np.zeros_like(state) if starts[step] else state}
        )
        np.copyto(state[0, : len(action)], action, where=~np.isnan(action))
        rows.append(row)
    return {name: np.concatenate(each, dtype=float) for name, each in zip(names, zip(*rows, strict=True), strict=True)}


def _rate_mismatch(layout: Layout, rollout: Rollout) -> str:
    if "time" not in rollout.series or rollout.starts.all():
        return ""
    period = np.median(np.diff(rollout.series["time"].values[:, 0])[~rollout.starts[1:]])
    if abs(period * layout.control_hz - 1) <= RATE_TOLERANCE:
        return ""
    return f"control_hz is {layout.control_hz:g}, and the rollout's steps are {period:.4g} s apart"


def _unproven(observation: Array, actions: Array, layout: Layout, rollout: Rollout, tolerance: float) -> list[str]:
    unproven = ["kp", "kd", "command_ranges", *["control_hz"] * ("time" not in rollout.series)]
    if not any(series.parts for name, series in rollout.series.items() if name.startswith("joint_")):
        unproven.append("the order of joints, for want of their names")
    if "joint_pos_target" not in rollout.series:
        unproven.append("action_scale, for want of joint_pos_target")
        if np.isnan(actions).all():
            unproven.append("the network's output, for want of action")
    idle = np.abs(observation).max(axis=0) <= tolerance
    silent = [
        layout.label(column) for column, zero in zip(layout.columns(), idle, strict=True) if zero and not column.age
    ]
    return unproven + [f"what is zero throughout: {', '.join(silent)}"] * bool(silent)
