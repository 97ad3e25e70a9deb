"""A multirotor in flight, given its rotors' thrusts, or body rates for its autopilot's loop."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from mujoco.batch import Batch

from robotrl.assess.identify.entries import around, around_delay, rounded
from robotrl.assess.identify.model import LONGEST_DELAY, Channel, Model, Parameter, delay_of, drawn_about, scale
from robotrl.assess.identify.windows import Layout, Series, Window
from robotrl.robots.description import Robot, craft_of
from robotrl.robots.rotors import RateLoop, spin
from robotrl.robots.scene import training_scene
from robotrl.runtime.signals import Array

CLEARANCE = 0.1  # metres above where it stands
LEAST_LIFT = 0.4  # of its weight
AXES = ("roll", "pitch", "yaw")


class Flying(Model):
    """It compares the body rates and the climb. Speeds along the ground would tell mostly of the wind."""

    drifts = True

    def __init__(self, robot: Robot, rates: bool) -> None:
        self.robot, self._craft, self._rates = robot, craft_of(robot), rates
        self.timestep = 0.002 if rates else 0.004  # a rate loop needs the finer
        self._scene = training_scene(robot, self.timestep)
        self._scene.model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
        self._commands = ("body_rate_target", "collective_thrust") if rates else ("rotor_thrust",)
        lag, torque = self._craft.propulsion.lag, self._craft.propulsion.torque_per_thrust
        needs = ("imu_gyro", "imu_quat", "base_vel", *self._commands)
        self.layout = Layout(needs, lead=LONGEST_DELAY + 6 * lag, run_in=0.1, span=0.5)
        self.channels = [Channel(f"{axis} rate", "imu_gyro", "rad/s") for axis in AXES]
        self.channels.append(Channel("climb", "base_vel", "m/s"))
        self._delay_setting = "link_delay" if rates else "command_delay"
        thrust = scale("thrust", drawn_about(robot, "rotor_strength", 1.0))
        self.parameters = [delay_of(robot, self._delay_setting), thrust]
        self.parameters += [Parameter("lag", "s", lag, lag / 2, 0.002, max(0.5, 3 * lag))]
        if rates:  # the loop hides the rest
            self.parameters.append(scale("rate_gain", drawn_about(robot, "rate_gain_scale", 1.0)))
        else:
            self.parameters += [scale("inertia"), Parameter("torque_per_thrust", "m", torque, torque, 0, 10 * torque)]
            self.parameters += [Parameter(f"{axis}_imbalance", "", 0.0, 0.02, -0.3, 0.3) for axis in AXES]
        # By what share each rotor is stronger, for an imbalance of 1 about each axis.
        self._patterns = (self._craft.mixer[:, 1:] / np.abs(self._craft.mixer[:, 1:]).max(axis=0)).T

    def objection(self, window: Window) -> str:
        lift = window[self._commands[-1]].values.sum(axis=1)
        low = "base_pos" in window and window["base_pos"].values[:, 2].min() < self.robot.standing_height + CLEARANCE
        if low or lift.min() <= 0 or lift.mean() < LEAST_LIFT * self._craft.body.weight:
            return "the vehicle is on or near the ground"
        return ""

    def measured(self, window: Window) -> Series:
        times, rates = window["imu_gyro"]
        return Series(times, np.column_stack([rates, window["base_vel"].at(times)[:, 2]]))

    def simulate(self, windows: Sequence[Window], candidates: Array) -> Array:
        """Before time 0 only the rotors and the rate loop run, on the measured rates, to find their own state."""
        craft, scene, step, shape = self._craft, self._scene, self.timestep, (len(windows), len(candidates))
        value = {parameter.name: candidates[:, [i]] for i, parameter in enumerate(self.parameters)}
        batch, most = Batch(scene.model, shape[0] * shape[1]), craft.propulsion.max_thrust

        def worlds(field: Array) -> Array:
            return field.reshape(*shape, *field.shape[1:])

        qvel, thrusts = worlds(batch.qvel), worlds(batch.ctrl)[..., : craft.rotors]
        full_thrust = most * value["thrust"] * self._balance(value)
        if not self._rates:
            worlds(batch.expand("body_inertia"))[:, :, scene.base_body] *= value["inertia"]
            turning = np.sign(craft.body.rotor_yaw) * value["torque_per_thrust"]
            worlds(batch.expand("actuator_gear"))[:, :, : craft.rotors, 5] = turning
        for qpos, speeds, window in zip(worlds(batch.qpos), qvel, windows, strict=True):
            times, quats = window["imu_quat"]
            qpos[:, 3:] = quats[np.abs(times).argmin()]
            speeds[:] = np.concatenate([window[name].at(np.zeros(1))[0] for name in ("base_vel", "imu_gyro")])

        early = round(self.layout.lead / step)
        edges = np.arange(-early, self.steps + 1) * step
        asked = [
            np.array([window[name].means(edges - value["delay"]) for window in windows]) for name in self._commands
        ]
        earlier_rates = np.array([window["imu_gyro"].at(edges[:early]) for window in windows])[:, None]
        rate_loop, decay = RateLoop(craft, step, shape=shape[::-1]), np.exp(-step / 2 / value["lag"])
        rate_loop.last_gyro[...] = earlier_rates[:, :, 0]
        speed = np.sqrt(craft.hover_thrusts / full_thrust).clip(max=1)
        trace = [qvel[..., [3, 4, 5, 2]]]
        for index in range(early + self.steps):
            demands = asked[0][:, :, index]
            if self._rates:
                gyro = earlier_rates[:, :, index] if index < early else qvel[..., 3:]
                demands = rate_loop(demands, asked[1][:, :, index], gyro, value["rate_gain"])
            halfway = spin(speed, demands, most, decay)
            speed = spin(halfway, demands, most, decay)
            if index >= early:
                thrusts[...] = full_thrust * halfway**2
                batch.step()
                trace.append(qvel[..., [3, 4, 5, 2]])
        return np.stack(trace, axis=2)

    def record(self, found: dict[Parameter, float], description: dict[str, Any]) -> str | None:
        value = {parameter.name: number for parameter, number in found.items()}
        ranges = description.setdefault("randomize", {})
        description["multirotor"] |= {
            name: rounded(value[name]) for name in ("lag", "torque_per_thrust") if name in value
        }
        if "delay" in value:
            ranges[self._delay_setting] = around_delay(value["delay"])
        if "thrust" in value:  # not `max_thrust`: that is what turns newtons into a throttle, on the vehicle too
            ranges["rotor_strength"] = around(value["thrust"], max(np.abs(self._balance(value) - 1).max(), 0.03))
        if "lag" in value:
            ranges["lag_scale"] = around(1.0, 0.2)
        if "rate_gain" in value:
            ranges["rate_gain_scale"] = [min(gain, 2.0) for gain in around(value["rate_gain"], 0.3)]
        if "inertia" not in value:
            return None
        spec, known = self.robot.spec(), self.robot.model.body(1)
        spec.compiler.inertiafromgeom = mujoco.mjtInertiaFromGeom.mjINERTIAFROMGEOM_AUTO
        body = spec.bodies[1]
        body.fullinertia, body.explicitinertial = [np.nan, 0, 0, 0, 0, 0], True
        body.mass, body.ipos, body.iquat = known.mass[0], known.ipos, known.iquat
        body.inertia = known.inertia * value["inertia"]
        return str(spec.to_xml())

    def _balance(self, value: dict[str, Any]) -> Array:
        shares = (value.get(f"{axis}_imbalance", 0.0) * row for axis, row in zip(AXES, self._patterns, strict=True))
        return sum(shares, np.ones(self._craft.rotors))
