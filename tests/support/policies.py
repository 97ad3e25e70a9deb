"""Tiny policy files with the signals of a Go2, an arm or a drone, built without torch."""

import dataclasses

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from robotrl.runtime.manifest import METADATA_KEY, Limits, Manifest, Multirotor

JOINTS = tuple(f"{leg}_{part}_joint" for leg in ("FL", "FR", "RL", "RR") for part in ("hip", "thigh", "calf"))
MANIFEST = Manifest(
    robot="go2",
    task="walk",
    control_hz=50.0,
    joints=JOINTS,
    kp=(30.0,) * 12,
    kd=(0.7,) * 12,
    default_joint_pos=(0.0, 0.8, -1.5) * 4,
    limits=Limits(
        joint_pos_min=(-1.0472, -1.5708, -2.7227) * 2 + (-1.0472, -0.5236, -2.7227) * 2,
        joint_pos_max=(1.0472, 3.4907, -0.83776) * 2 + (1.0472, 4.5379, -0.83776) * 2,
        joint_vel=(30.1, 30.1, 20.07) * 4,
        torque=(23.7, 23.7, 35.55) * 4,
    ),
    command_ranges={"velocity_command": ((-1.0, 1.0), (-0.5, 0.5), (-1.0, 1.0))},
)
ARM = Manifest(
    robot="arm",
    task="pick",
    control_hz=25.0,
    joints=("pan", "lift", "gripper"),
    kp=(50.0,) * 3,
    kd=(1.0,) * 3,
    default_joint_pos=(0.0, 0.0, 1.0),
    limits=Limits((-2.0,) * 3, (2.0,) * 3, (4.7,) * 3, (2.94, 2.94, 1.47)),
    command_ranges={
        "goal_pos": ((0.1, 0.3), (-0.1, 0.1), (0.0, 0.2)),
        "object_pos": ((0.1, 0.3), (-0.1, 0.1), (0.01, 0.02)),
    },
    kind="arm",
    grippers=("gripper",),
)
DRONE = Manifest(
    robot="drone",
    task="track",
    control_hz=50.0,
    kind="multirotor",
    multirotor=Multirotor(
        mass=1.0,
        inertia=(0.01, 0.01, 0.02),
        rotor_pos=((0.1, -0.1, 0), (-0.1, -0.1, 0), (-0.1, 0.1, 0), (0.1, 0.1, 0)),
        rotor_yaw=(-0.01, 0.01, -0.01, 0.01),
        max_rotor_thrust=(5.0,) * 4,
        max_body_rate=(2.0, 2.0, 1.0),
    ),
)


def write_policy(path, *, gyro_gain=0.0, wheels=False, **manifest_changes):
    """It stands, and sways with the command:

        target = default pose + 0.1 * command (repeated for each leg) * sin(0.2 * steps so far) + gyro_gain * gyro

    With `wheels`, it also gives a `joint_vel_target` of 100 times the command.
    """
    manifest = dataclasses.replace(MANIFEST, **manifest_changes)
    count = len(manifest.joints)
    spread = np.eye(3)[:, np.arange(count) % 3]
    constants = {"sway": 0.1 * spread, "react": gyro_gain * spread, "pose": manifest.default_joint_pos, "turn": [0.2]}
    nodes = [
        ("Add", ["state", "turn"], "next_state"),
        ("Sin", ["state"], "wave"),
        ("MatMul", ["velocity_command", "sway"], "reach"),
        ("Mul", ["reach", "wave"], "swaying"),
        ("MatMul", ["imu_gyro", "react"], "reaction"),
        ("Sum", ["swaying", "reaction", "pose"], "joint_pos_target"),
    ]
    inputs = {"joint_pos": count, "joint_vel": count, "imu_quat": 4, "imu_gyro": 3, "velocity_command": 3, "state": 1}
    outputs = {"joint_pos_target": count, "next_state": 1}
    if wheels:
        constants["spin"], outputs["joint_vel_target"] = 100 * spread, count
        nodes.append(("MatMul", ["velocity_command", "spin"], "joint_vel_target"))
    return _write(path, manifest, nodes, inputs, outputs, constants)


def write_stiff_policy(path, robot, **manifest_changes):
    """`write_policy` for another legged robot. It does nothing to balance."""
    return write_policy(path, **{"robot": robot.name} | robot.manifest_entries() | manifest_changes)


def write_arm_policy(path, reads=("goal_pos", "object_pos"), **manifest_changes):
    """The first two joints go to the goal's x and y. The gripper's target is always 0.25 rad beyond where it is."""
    manifest = dataclasses.replace(ARM, **manifest_changes)
    constants = {"gripper": np.diag([0, 0, 1]), "aim": np.diag([1, 1, 0]), "squeeze": [0, 0, -0.25]}
    nodes = [("MatMul", ["joint_pos", "gripper"], "opening")]
    nodes += [("MatMul", ["goal_pos", "aim"], "aiming")] * ("goal_pos" in reads)
    nodes += [("Sum", [*(result for *_, result in nodes), "squeeze"], "joint_pos_target")]
    return _write(path, manifest, nodes, dict.fromkeys(["joint_pos", *reads], 3), {"joint_pos_target": 3}, constants)


def write_drone_policy(path, rotors=False, **multirotor_changes):
    """Its thrust is a spring and a damper towards the goal's height. It asks for the goal's x and y as body rates."""
    body = dataclasses.replace(DRONE.multirotor, **multirotor_changes)
    outputs = {"rotor_thrust": 4} if rotors else {"collective_thrust": 1, "body_rate_target": 3}
    thrust, count = next(iter(outputs.items()))
    lift = np.outer([0, 0, body.mass / count], np.ones(count))
    constants = {"spring": 25 * lift, "damper": 10 * lift, "hover": np.full(count, body.weight / count)}
    nodes = [
        ("Sub", ["goal_pos", "base_pos"], "gap"),
        ("Sub", ["goal_vel", "base_vel"], "lag"),
        ("MatMul", ["gap", "spring"], "pull"),
        ("MatMul", ["lag", "damper"], "drag"),
        ("Sum", ["pull", "drag", "hover"], thrust),
    ]
    if not rotors:
        constants["level"] = np.diag([1, 1, 0])
        nodes.append(("MatMul", ["goal_pos", "level"], "body_rate_target"))
    inputs = dict.fromkeys(["base_pos", "base_vel", "goal_pos", "goal_vel"], 3)
    return _write(path, dataclasses.replace(DRONE, multirotor=body), nodes, inputs, outputs, constants)


def _write(path, manifest, nodes, inputs, outputs, constants):
    graph = helper.make_graph(
        [helper.make_node(operator, sources, [result]) for operator, sources, result in nodes],
        "policy",
        _ports(inputs),
        _ports(outputs),
        [numpy_helper.from_array(np.array(values, np.float32), name) for name, values in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    return save_policy(model, manifest, path)


def rewrite_manifest(source, path, **changes):
    """A copy of the policy at `source` that says other things of itself."""
    model = onnx.load(str(source))
    return save_policy(model, dataclasses.replace(_manifest_of(model), **changes), path)


def reorder_joints(source, path, order):
    """The same policy, rebuilt to take and give its joints in another order."""
    model = onnx.load(str(source))
    graph, ports = model.graph, ("joint_pos", "joint_vel", "joint_pos_target")
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [f"inner_{name}" if name in ports else name for name in names]
    graph.initializer.extend([numpy_helper.from_array(order, "out"), numpy_helper.from_array(order.argsort(), "in")])
    for name in ports[:2]:
        graph.node.insert(0, helper.make_node("Gather", [name, "in"], [f"inner_{name}"], axis=1))
    graph.node.append(helper.make_node("Gather", ["inner_joint_pos_target", "out"], ["joint_pos_target"], axis=1))

    def shuffled(values):
        return tuple(values[i] for i in order)

    manifest = _manifest_of(model)
    changes = {name: shuffled(getattr(manifest, name)) for name in ("joints", "kp", "kd", "default_joint_pos")}
    limits = Limits(*map(shuffled, dataclasses.astuple(manifest.limits)))
    return save_policy(model, dataclasses.replace(manifest, limits=limits, **changes), path)


def _manifest_of(model):
    return Manifest.from_json(
        next(entry.value for entry in model.metadata_props if entry.key == METADATA_KEY), "policy"
    )


def _ports(sizes):
    return [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", size]) for name, size in sizes.items()]


def save_policy(model, manifest, path):
    helper.set_model_props(model, {METADATA_KEY: manifest.to_json()})
    onnx.save(model, str(path))
    return path
