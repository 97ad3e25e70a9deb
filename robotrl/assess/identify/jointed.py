"""An arm, or a legged robot whose trunk is held still with its feet in the air."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from robotrl.assess.identify import servos
from robotrl.assess.identify.entries import record_joints
from robotrl.assess.identify.model import LONGEST_DELAY, Channel, Model, Parameter, delay_of, drawn_about, scale
from robotrl.assess.identify.windows import Layout, Series, Window
from robotrl.assess.lockstep import hold_base
from robotrl.robots.description import Robot
from robotrl.robots.scene import training_scene
from robotrl.runtime.manifest import GRAVITY
from robotrl.runtime.signals import Array

TIMESTEP = 0.004
MOST_BORNE = 0.3  # of the robot's weight, by its feet
MOST_TURNING = 0.2  # rad/s, of the trunk
HOLD_IT = "hold the trunk still on a stand, with the feet in the air"


class Jointed(Model):
    """Joints that the description gives the same motor share their values, unless `each_joint`."""

    def __init__(self, robot: Robot, each_joint: bool = False) -> None:
        self.robot, self._scene = robot, training_scene(robot, TIMESTEP)
        self._model = model = self._scene.model
        self._data, self._is_wheel = mujoco.MjData(model), robot.kp == 0
        if robot.floating:
            hold_base(self._scene)
        flags = mujoco.mjtDisableBit
        model.opt.integrator = mujoco.mjtIntegrator.mjINT_EULER
        model.opt.disableflags |= flags.mjDSBL_CONTACT | flags.mjDSBL_EULERDAMP
        self._inertia = 1 / model.dof_invweight0[self._scene.joint_dofs]
        quickest = np.sqrt(robot.kp / (self._inertia + robot.kd * TIMESTEP / 2)).max()  # rad/s
        self.timestep = model.opt.timestep = TIMESTEP / np.ceil(quickest * TIMESTEP / 0.5).clip(1, 8)
        model.dof_solref[model.dof_solref[:, 0] > 0, 0] += self.timestep  # friction too acts half a step late
        needs = ("joint_pos", "joint_pos_target", *["joint_vel"] * bool(self._is_wheel.any()))
        self.layout = Layout(needs, servos.LEAD if robot.kind == "arm" else LONGEST_DELAY, run_in=0.24, span=1.0)
        self.channels = [
            Channel(name, "joint_vel", "rad/s") if wheel else Channel(name, "joint_pos", "rad")
            for name, wheel in zip(robot.joints, self._is_wheel, strict=True)
        ]
        groups = [[index] for index in range(len(robot.joints))] if each_joint else self._same_motors()
        self.parameters = [delay_of(robot, "command_delay")]
        self.parameters += [parameter for group in groups for parameter in self._parameters_of(group)]
        self._columns: dict[str, Any] = defaultdict(lambda: np.zeros(len(robot.joints), int))
        for column, parameter in enumerate(self.parameters):
            self._columns[parameter.name][[robot.joints.index(name) for name in parameter.joints]] = column

    def objection(self, window: Window) -> str:
        if any(np.ptp(window[name].values, axis=0).any() for name in ("kp", "kd") if name in window):
            return "the gains change"
        if self.robot.floating and self._share_borne(window) > MOST_BORNE:
            return f"the legs bear the robot's weight: {HOLD_IT}"
        if self.robot.floating and "imu_gyro" in window:
            rates = window["imu_gyro"].values  # noise cancels in the product of two samples
            if (rates[1:] * rates[:-1]).sum() > len(rates) * MOST_TURNING**2:
                return f"the trunk moves: {HOLD_IT}"
        targets = [window[name].values for name in ("joint_pos_target", "joint_vel_target") if name in window]
        return "" if any(np.ptp(values, axis=0).any() for values in targets) else "the targets do not change"

    def measured(self, window: Window) -> Series:
        times, positions = window["joint_pos"]
        speeds = window["joint_vel"].at(times) if self._is_wheel.any() else 0.0
        return Series(times, np.where(self._is_wheel, speeds, positions))

    def simulate(self, windows: Sequence[Window], candidates: Array) -> Array:
        """Each step takes the mean target about its beginning, and half a step's damping is added to the inertia.

        That makes Euler's method exact to second order. Otherwise its errors would be fitted as delay and armature.
        """
        scene, step, shape = self._scene, self.timestep, (len(windows), len(candidates))
        batch, dofs = Batch(self._model, shape[0] * shape[1]), scene.joint_dofs

        def worlds(field: Array) -> Array:
            return field.reshape(*shape, *field.shape[1:])

        value = {name: candidates[:, columns] for name, columns in self._columns.items()}
        kp, kd = np.array([self._gains(window) for window in windows]).transpose(1, 0, 2)[:, :, None]
        strength = value["strength"]
        worlds(batch.expand("actuator_gainprm"))[..., 0] = strength
        bias = worlds(batch.expand("actuator_biasprm"))
        bias[..., 1], bias[..., 2] = -strength * kp, -strength * kd
        worlds(batch.expand("actuator_forcerange"))[...] *= (strength / self.robot.strength)[..., None]
        worlds(batch.expand("dof_damping"))[..., dofs] = value["damping"]
        worlds(batch.expand("dof_frictionloss"))[..., dofs] = value["friction"]
        armature = worlds(batch.expand("dof_armature"))
        armature[...] += self._model.dof_damping * step / 2  # for passive joints
        armature[..., dofs] = value["armature"] + (value["damping"] + strength * kd) * step / 2
        batch.set_const()

        first = np.array([self._pose(window, window["joint_pos"].at(np.zeros(1))[0]) for window in windows])
        worlds(batch.qpos)[...] = first[:, None]
        worlds(batch.qvel)[..., dofs] = np.array([_first_speeds(window) for window in windows])[:, None]
        edges = (np.arange(self.steps + 1) - 0.5) * step - value["delay"][:, :1]
        controls = kp[:, :, None] * self._targets(windows, edges, value)
        for control, gain, window in zip(controls, kd, windows, strict=True):
            if "joint_vel_target" in window and window["joint_vel_target"].values.any():
                control += gain * window["joint_vel_target"].means(edges)
        qpos = batch.rollout(self.steps, controls.reshape(batch.nsim, self.steps, -1))["qpos"]
        starts = np.broadcast_to(first[:, None, None], (*shape, 1, first.shape[1]))
        trace = np.concatenate([starts[..., scene.joint_qpos], worlds(qpos)[..., scene.joint_qpos]], axis=2)
        trace[..., self._is_wheel] = np.gradient(trace[..., self._is_wheel], step, axis=2)
        return trace

    def record(self, found: dict[Parameter, float], description: dict[str, Any]) -> None:
        record_joints(found, description)

    def _same_motors(self) -> list[list[int]]:
        robot, model, groups = self.robot, self._model, defaultdict(list)
        for index, (name, dof) in enumerate(zip(robot.joints, self._scene.joint_dofs, strict=True)):
            # A gripper's torque is often turned down, on the same motor as the joint before it.
            torque = robot.max_torque[index - (name == robot.gripper)]
            passive = model.dof_damping[dof], model.dof_frictionloss[dof], model.dof_armature[dof]
            motor = torque, robot.max_speed[index], robot.strength[index], robot.backlash[index]
            groups[motor + passive].append(index)
        return list(groups.values())

    def _parameters_of(self, group: list[int]) -> list[Parameter]:
        robot, model, index = self.robot, self._model, group[0]
        dof, names = self._scene.joint_dofs[index], tuple(robot.joints[i] for i in group)
        torque, place = ("N m", "rad") if robot.joint_is_hinge[index] else ("N", "m")

        def size(name: str, unit: str, described: float, small: float) -> Parameter:
            typical = max(float(described), float(small))
            return Parameter(name, unit, float(described), typical, 0.0, 50 * typical, names)

        parameters = [
            scale("strength", float(robot.strength[index]), names),
            size("damping", f"{torque} s/{place}", model.dof_damping[dof], 0.05 * max(robot.kd[index], 0.01)),
            size("friction", torque, model.dof_frictionloss[dof], 0.005 * robot.max_torque[index]),
            size("armature", f"{torque} s²/{place}", model.dof_armature[dof], 0.1 * self._inertia[group].min()),
        ]
        if robot.kind == "arm":
            parameters.append(size("backlash", place, robot.backlash[index], 0.002))
            parameters.append(scale("servo_speed", drawn_about(robot, "speed_scale", 1.0), names))
        return parameters

    def _gains(self, window: Window) -> list[Array]:
        return [window[name].values[0] if name in window else getattr(self.robot, name) for name in ("kp", "kd")]

    def _pose(self, window: Window, joint_pos: Array) -> Array:
        qpos = self._model.qpos0.copy()
        self._scene.place(qpos, joint_pos)
        if self.robot.floating and "imu_quat" in window:
            quats = window["imu_quat"].values  # of either sign
            qpos[self._scene.base_qpos + 3 :][:4] = np.linalg.eigh(quats.T @ quats)[1][:, -1]
        return qpos

    def _targets(self, windows: Sequence[Window], edges: Array, value: dict[str, Array]) -> Array:
        """[windows, candidates, steps, joints]. An arm's pass through its servos' top speed and backlash."""
        targets = [window["joint_pos_target"] for window in windows]
        if self.robot.kind != "arm":
            return np.array([series.means(edges) for series in targets])
        return servos.servo_targets(targets, edges, self.robot.max_speed * value["servo_speed"], value["backlash"])

    def _share_borne(self, window: Window) -> float:
        """How much of the torque that standing would take the motors give, beyond what lifts the legs."""
        model, data, dofs = self._model, self._data, self._scene.joint_dofs
        times, positions = window["joint_pos"]
        data.qpos[:] = self._pose(window, positions.mean(axis=0))
        mujoco.mj_forward(model, data)
        standing, jacobian, feet = np.zeros(len(dofs)), np.zeros((3, model.nv)), self._scene.foot_geoms
        for foot in feet:
            mujoco.mj_jacGeom(model, data, jacobian, None, foot)
            standing -= jacobian[2, dofs] * model.body_mass.sum() * GRAVITY / len(feet)
        lead = window["joint_pos_target"].means(times[[0, -1]])[0] - positions.mean(axis=0)
        # What the joints spend on moving from where they were to where they end is no load.
        kp, kd = self._gains(window)
        torque = kp * lead - kd * (positions[-1] - positions[0]) / (times[-1] - times[0])
        return float((torque * ~self._is_wheel - data.qfrc_bias[dofs]) @ standing / max(standing @ standing, 1e-9))


def _first_speeds(window: Window) -> Array:
    if "joint_vel" in window:
        return window["joint_vel"].at(np.zeros(1))[0]
    before, after = window["joint_pos"].at(np.array([-0.02, 0.02]))
    return (after - before) / 0.04
