"""Decides what is sent to a wheeled robot: the policy's twist, as far as that is safe, or zero."""

import dataclasses
import math

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.driver import FLIGHT_SIGNALS, Link, Reading
from robotrl.runtime.guards import Sensors, judge_health
from robotrl.runtime.manifest import Chassis
from robotrl.runtime.mobility import Driving
from robotrl.runtime.policy import Policy
from robotrl.runtime.signals import Array, Signals
from robotrl.runtime.step import Fault, State
from robotrl.runtime.supervision import MOVING, Supervision, is_heard
from robotrl.runtime.surroundings import keep_nearest
from robotrl.runtime.wheeled.brakes import Brakes
from robotrl.runtime.wheeled.destination import Destination
from robotrl.runtime.wheeled.journey import Journey
from robotrl.runtime.wheeled.lidar import Lidar
from robotrl.runtime.wheeled.pose import Pose, heading_of
from robotrl.runtime.wheeled_driver import STILL, TwistCommand, WheeledDriver

GOAL_RADIUS = 0.15  # metres, where neither the profile nor the task gives one
LARGEST_JUMP = 0.5  # metres between two positions, beyond what the top speed explains
LOGGED_BEAMS, LOGGED_RANGE = 36, 10.0  # of the scan, where only the brakes use it


class ZeroTwist:
    """The watchdog's `Rescue`."""

    def send(self, driver: Link, reading: Reading, memo: Array, first: bool) -> bool:
        driver.write(STILL)
        return True


class WheeledSupervisor(Supervision[TwistCommand]):
    rescue, memo = ZeroTwist(), np.zeros(1)
    goal: Destination

    def __init__(self, policy: Policy, driver: WheeledDriver, dry_run: bool = False) -> None:
        setup, manifest = driver.setup, policy.manifest
        profile, driving = setup.profile, setup.profile.driving
        if list(policy.outputs) != ["base_twist"] or manifest.chassis is None:
            raise InputError(f"{policy.path} must give base_twist alone, and describe its chassis")
        if "scan" in policy.inputs and (manifest.scan_range is None or len(policy.inputs["scan"]) != 1):
            raise InputError(f"{policy.path} must read scan as one row of beams, and give its scan_range")
        self._chassis = chassis = limited(manifest.chassis, driving)
        self._shapes: dict[str, tuple[int, ...]] = {"scan": (LOGGED_BEAMS,)} if driving.stops_short else {}
        others = [name for name in (*setup.signals, *setup.perceived) if name not in FLIGHT_SIGNALS]
        self._shapes |= {name: policy.inputs[name] for name in others}
        self._odometry = Sensors({name: (4 if name == "imu_quat" else 3,) for name in FLIGHT_SIGNALS}, None, profile)
        self._others = Sensors(self._shapes, None, profile) if self._shapes else None
        (beams,) = self._shapes.get("scan", (LOGGED_BEAMS,))
        self._lidar = Lidar(driving, chassis.radius, beams, manifest.scan_range or LOGGED_RANGE)
        self._brakes = Brakes(chassis, driving, 1 / manifest.control_hz) if driving.stops_short else None
        super().__init__(policy, setup, dry_run, Destination(policy, profile, driver.locate))

        self._journey = Journey(goal_radius(policy, driving), driving.patience)
        self._origin: Array = np.zeros(3)  # of the frame that the policy is told of
        self._previous: tuple[Array, float] | None = None  # the last position, and when it came
        self._held_by = ""
        self._zeros_left = 0
        self._commanding = self._heard = self._stop_has_left = False

    @property
    def activity(self) -> str:
        if self.state is not State.RUNNING:
            return ""
        if self.goal.box is not None and not self._journey.under_way:
            return "arrived" if self._journey.arrived else "waiting for a goal"
        return f"held back by {self._held_by}" if self._held_by else "driving"

    def step(self, fault: Fault | None, velocity: Array) -> TwistCommand | None:
        self.inference = 0.0
        if self.signals:
            self._add_user_inputs(velocity)
        if self.state in MOVING:
            command = fault or (self._come_to_rest() if self.state is State.STOPPING else self._drive(self.signals))
            if not isinstance(command, Fault):
                self._commanding = self.state is not State.IDLE
                return command
            self.trip(command)
        if self.state is State.IDLE:
            self.fault, self._commanding = fault, False
        self._stop_has_left = self._heard  # while the robot is not heard, it may not hear us either
        return STILL if self._commanding else None

    def send(self, driver: Link, command: TwistCommand | None) -> None:
        if command is not None:
            driver.write(command)

    def _judge(self, reading: Reading, now: float) -> Fault | None:
        fault, self.signals = self._odometry.take(reading, now), self._odometry.signals
        self._heard = is_heard(fault)
        if fault is not None:
            self._previous = None
            return fault
        position = self.signals["base_pos"]
        position[2] = 0.0
        jump = self._judge_jump(position, reading.arrived["base_pos"])
        self.goal.follow(position)
        if self._others is not None:
            pose = Pose(position[0], position[1], heading_of(self.signals["imu_quat"]))
            reading = self._lidar.added_to(reading, pose, now)
            fault = self._others.take(keep_nearest(reading, position, self._shapes, level=True), now)
            self.signals = self.signals | self._others.signals
        return jump or fault or judge_health(reading, ("a wheel",) * 64, self._profile.limits)

    def _judge_jump(self, position: Array, arrived: float) -> Fault | None:
        (before, then), self._previous = self._previous or (position, arrived), (position, arrived)
        if (jump := math.dist(position, before)) <= LARGEST_JUMP + self._chassis.max_speed * abs(arrived - then):
            return None
        self._lidar.forget()
        return Fault("estimate_jump", f"the odometry jumped {jump:.3g} m")

    def _begin(self) -> None:
        self._journey.arrived = self._journey.under_way = self._commanding = False
        self._origin, self._held_by = self.signals["base_pos"], ""

    def _begin_stop(self) -> bool:
        self.goal.forget()  # the next start must not set out for this one's goal
        self._zeros_left = self._steps_in(self._profile.ramps.settle)
        return self._commanding and not self._dry_run

    def _begin_safe_stop(self) -> None:
        self._commanding, self._stop_has_left = self._commanding and self.state in MOVING, False
        if self.state in MOVING:
            self.goal.forget()

    def _unfinished_stop(self) -> str:
        unsure = self._commanding and not self._stop_has_left and not self._dry_run
        return "the robot has not been heard since it was told to stop" if unsure else ""

    def _come_to_rest(self) -> TwistCommand:
        self._zeros_left -= 1
        if self._zeros_left <= 0:
            self.state = State.IDLE
        return STILL

    def _drive(self, signals: Signals) -> TwistCommand | Fault:
        self.state, journey = State.RUNNING, self._journey
        if self.goal.box is not None:
            if "goal_pos" not in signals:
                return STILL
            if not journey.under_way:  # each journey is an episode, as in training
                self._policy.reset()
                self._origin, self._held_by = signals["base_pos"], ""
            journey.advance(signals["base_pos"], signals["goal_pos"], self._now)
            if journey.arrived:
                return STILL
            if journey.is_stuck(self._now) and not self._dry_run:
                return self._stuck()
        if isinstance(outputs := self._outputs(_from_origin(signals, self._origin)), Fault):
            return outputs
        most = np.array([self._chassis.max_speed, self._chassis.max_turn_rate])
        command = TwistCommand(*np.clip(outputs["base_twist"][0], -most, most).tolist())
        if self._brakes is not None:
            assert self._lidar.view is not None
            heading, velocity = heading_of(signals["imu_quat"]), signals["base_vel"]
            speed = float(velocity[0] * math.cos(heading) + velocity[1] * math.sin(heading))
            moving = TwistCommand(speed, float(signals["imu_gyro"][2]))
            command, self._held_by = self._brakes.limit(command, moving, self._lidar.view)
        return command

    def _stuck(self) -> Fault:
        nearest, seconds = self._journey.nearest, self._profile.driving.patience
        cause = f"it is held back by {self._held_by}; " * bool(self._held_by)
        detail = f"it has come no nearer to its goal than {nearest:.2f} m for {seconds:g} s: {cause}"
        return Fault("no_progress", f"{detail}the goal may be inside an obstacle, or shut off")


def limited(chassis: Chassis, driving: Driving) -> Chassis:
    least = {
        name: min(getattr(chassis, name), getattr(driving, name) or math.inf)
        for name in ("max_speed", "max_turn_rate", "braking")
    }
    return dataclasses.replace(chassis, radius=max(chassis.radius, driving.radius or 0.0), **least)


def goal_radius(policy: Policy, driving: Driving) -> float:
    """Half of what counts as success in training, which leaves the rest for the odometry's error."""
    trained = policy.manifest.task_settings.get("goal_radius")
    return driving.goal_radius or (trained / 2 if isinstance(trained, float) and 0 < trained < 100 else GOAL_RADIUS)


def _from_origin(signals: Signals, origin: Array) -> Signals:
    """A policy computes in float32, whose numbers are half a metre apart at the northing of a map grid."""
    moved: Signals = {name: signals[name] - origin for name in ("base_pos", "goal_pos") if name in signals}
    for name in ("neighbors", "obstacles"):
        if name in signals:
            moved[name] = rows = signals[name].copy()
            rows[:, :2] -= rows[:, -1:] * origin[:2]
    return signals | moved
