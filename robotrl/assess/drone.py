"""One simulated multirotor, and the `sim` driver's flying half."""

import math
from pathlib import Path

import mujoco
import numpy as np

from robotrl.assess.lockstep import Conditions, Lockstep, SimConnection, Start
from robotrl.errors import InputError
from robotrl.robots.description import Robot, craft_of
from robotrl.robots.rotors import RateLoop, spin
from robotrl.robots.scene import full_scene
from robotrl.runtime.driver import Reading, Setup, Vehicle
from robotrl.runtime.flight_driver import FlightCommand, FlightDriver, RotorCommand
from robotrl.runtime.signals import Array

NOISE = {"imu_quat": 0.0025, "imu_gyro": 0.02, "base_pos": 0.002, "base_vel": 0.02}


class Drone(Lockstep[FlightCommand]):
    """It starts at rest on the floor, with its rotors stopped. Body rates are held by its own autopilot."""

    deviations = NOISE

    def __init__(self, robot: Robot, model: Path | None = None, conditions: Conditions | None = None) -> None:
        self._craft = craft = craft_of(robot)
        super().__init__(full_scene(robot, model), conditions)
        self.multirotor, conditions = craft.body, self.conditions
        self.model.body_mass[self.scene.base_body] += conditions.payload
        mujoco.mj_setConst(self.model, self.data)
        self._full_thrust = np.array(craft.body.max_rotor_thrust) * conditions.motor_strength
        self._full_thrust[0] *= conditions.first_rotor
        self._decay = math.exp(-self.model.opt.timestep / (craft.propulsion.lag * conditions.rotor_lag))
        self.idle = RotorCommand(np.zeros(craft.rotors))
        self.reset()

    @property
    def height(self) -> float:
        """Above where it stands."""
        return float(self.base_pos[2]) - self.robot.standing_height

    @property
    def thrusts(self) -> Array:
        """What the rotors give now."""
        return self._full_thrust * self._speeds**2

    def command(self, command: FlightCommand) -> None:
        """Takes effect after the delay."""
        self._send(command)

    def _pose(self, start: Start) -> None:
        self.base_pos[:], self.base_quat[:] = (0, 0, self.robot.standing_height), (1, 0, 0, 0)
        self.data.ctrl[self._craft.rotors :] = self.conditions.wind
        self._rate_loop = RateLoop(self._craft, self.model.opt.timestep)
        self._speeds = self.demands = self.idle.thrusts  # `demands` is what each rotor was last asked for
        self._apply(self.idle)

    def _apply(self, command: FlightCommand) -> None:
        self._command = command

    def _integrate(self, steps: int) -> None:
        command, craft = self._command, self._craft
        for _ in range(steps):
            if isinstance(command, RotorCommand):
                self.demands = command.thrusts
            else:
                self.demands = self._rate_loop(command.body_rates, command.thrust, self._to_imu_axes @ self.base_gyro)
            self._speeds = spin(self._speeds, self.demands, craft.propulsion.max_thrust, self._decay)
            self.data.ctrl[: craft.rotors] = self.thrusts
            mujoco.mj_step(self.model, self.data)


class SimFlightDriver(FlightDriver):
    """A vehicle that arms at once, has no landing of its own, and keeps up with the loop's clock."""

    accepts, takes_throttle, takes_pose = ("rates", "rotors"), False, True

    def __init__(self, setup: Setup, simulator: Drone | None = None) -> None:
        super().__init__(setup)
        if simulator is None:
            wanted = SimConnection.of(setup)
            simulator = Drone(wanted.load_robot(setup), wanted.model, wanted)
        simulator.require_fit(setup)
        if setup.multirotor and (count := len(setup.multirotor.rotor_pos)) != len(simulator.thrusts):
            raise InputError(f"the policy is for {count} rotors, and {setup.robot} has {len(simulator.thrusts)}")
        self.simulator, self.armed = simulator, False

    def read(self) -> Reading:
        now = self.setup.clock()
        self.simulator.follow(now)
        signals = self.simulator.signals()
        return Reading(signals, dict.fromkeys(signals, now), vehicle=Vehicle(now, self.armed, self.armed))

    def arm(self) -> None:
        self.armed = True

    def disarm(self) -> None:
        self.armed = False
        self.simulator.command(self.simulator.idle)

    def write(self, command: FlightCommand) -> None:
        if self.armed:
            self.simulator.command(command)

    def send_pose(self, position: Array, quat: Array) -> None:
        """Its estimate is the truth already."""
