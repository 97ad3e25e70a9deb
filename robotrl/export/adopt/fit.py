"""Whether a layout adds up to its network, and the manifest that they make."""

from importlib import metadata
from pathlib import Path

from robotrl import __version__
from robotrl.errors import InputError
from robotrl.export.adopt.layout import Described, Layout
from robotrl.export.adopt.network import Network
from robotrl.export.adopt.terms import ADVICE
from robotrl.runtime.manifest import Limits, Manifest

# Values that a layout may have left out.
USUAL_GAPS = {
    2: "a gait_phase would fill the gap",
    3: f"a term of 3 is missing; if that is base_lin_vel, and the robot cannot sense it, {ADVICE}",
    187: f"a height scan of 17 by 11 points would fill the gap; {ADVICE}",
    190: f"base_lin_vel and a height scan of 17 by 11 points would fill the gap; {ADVICE}",
}


def require_sizes(network: Network, layout: Layout, file: Path) -> None:
    if network.actions != len(layout.joints):
        listed = f"joints names {len(layout.joints)}: list just those that it drives, in the order of its actions"
        raise InputError(f"{file} gives {network.actions} actions, and {listed}")
    sizes = [(term.term, len(layout.parts(term)), term.history or 1) for term in layout.observation]
    wanted, frame = network.observations, sum(size for _, size, _ in sizes)
    if (total := sum(size * frames for _, size, frames in sizes)) == wanted:
        return
    hint = USUAL_GAPS.get(wanted - total, f"that is {abs(wanted - total)} too {'few' if total < wanted else 'many'}")
    if wanted % frame == 0:
        hint = f"a history of {wanted // frame} would fit"
    listed = " + ".join(f"{name} {size}{f' x {frames}' * (frames > 1)}" for name, size, frames in sizes)
    raise InputError(f"{file} takes {wanted} values, and the observation has {total} ({listed}): {hint}")


def describe(described: Described) -> Manifest:
    """The joints, pose and gains are the policy's, and the limits the robot's."""
    layout, robot = described.layout, described.robot
    entries, order = robot.manifest_entries(), [robot.joints.index(name) for name in layout.all_joints]
    limits = {name: tuple(values[i] for i in order) for name, values in vars(entries["limits"]).items() if values}
    steered = any(term.term == "velocity_commands" for term in layout.observation)
    return Manifest(
        robot=robot.name,
        task="walk",
        kind=entries["kind"],
        control_hz=layout.control_hz,
        joints=layout.all_joints,
        kp=tuple(layout.kp.values()),
        kd=tuple(layout.kd.values()),
        default_joint_pos=tuple(layout.default_pos.values()),
        limits=Limits(**limits),
        command_ranges={"velocity_command": layout.command_ranges if steered else ((0.0, 0.0),) * 3},
        # `check` takes a rate here for that of training, so it must not be a guess.
        task_settings={} if "control_hz" in described.assumed else {"control_hz": layout.control_hz},
        versions={"robotrl": __version__, "onnx": metadata.version("onnx")},
    )
