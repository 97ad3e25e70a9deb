"""Decides what is sent to a multirotor: arming, take-off, the policy's commands, and a landing."""

from collections.abc import Iterator

import numpy as np

from robotrl.errors import InputError
from robotrl.runtime.driver import FLIGHT_SIGNALS, Link, Reading
from robotrl.runtime.flight.airframe import Airframe, collective_thrust
from robotrl.runtime.flight.guards import FlightGuards
from robotrl.runtime.flight.landing import Landing, LandingRescue, LastKnown, Orders
from robotrl.runtime.flight_driver import FlightCommand, FlightDriver, RateCommand
from robotrl.runtime.manifest import GRAVITY
from robotrl.runtime.policy import Policy
from robotrl.runtime.rotations import turned
from robotrl.runtime.signals import Array
from robotrl.runtime.step import Fault, State
from robotrl.runtime.supervision import MOVING, Supervision

CLIMB_ACCELERATION = 1.5  # m/s², of the goal that leads a take-off
LONGEST_LEAD = 0.3  # metres by which that goal may be above the vehicle, whose rotors may be slow to start
RISEN_SHARE = 0.6  # of the climb, at which the take-off is done
SPARE_SECONDS = 5.0  # beyond the time that the climb should take
HOVER_MEMORY = 1.0  # seconds over which the thrust that hovers is averaged
HOVER_RANGE = (0.6, 1.5)  # of the nominal weight
UNREAD_STEPS = 2  # with no new reading, after which the last one is no longer flown by

Motion = Iterator[Orders | Fault]


class FlightSupervisor(Supervision[FlightCommand]):
    def __init__(self, policy: Policy, driver: FlightDriver, dry_run: bool = False) -> None:
        self._setup, self._lands_itself = driver.setup, driver.lands_itself
        self._flight, self._airframe = driver.setup.profile.flight, Airframe(policy, driver)
        if not {"base_pos", "goal_pos"} <= set(policy.inputs):
            raise InputError(f"{policy.path} must read base_pos and goal_pos, or it cannot be led off the ground")
        read = (*driver.setup.signals, *driver.setup.perceived)
        others = {name: policy.inputs[name] for name in read if name not in FLIGHT_SIGNALS}
        self._guards = FlightGuards(driver.setup.profile, others)
        self.rescue = LandingRescue(self._airframe)
        super().__init__(policy, driver.setup, dry_run)
        assert self.goal.box is not None
        self._box, self._period = self.goal.box, 1 / policy.manifest.control_hz
        if not self._box.low[2] <= self._flight.takeoff_height <= self._box.high[2]:
            span = f"{self._box.low[2]:g} to {self._box.high[2]:g}"
            raise InputError(f"flight.takeoff_height must lie where a goal may, from {span} m")

        self._known = LastKnown(self._airframe.body.weight)
        self._lift, self._load = self._known.hover, 1.0  # the averages of upward thrust, and of the g that it gave
        self._motion: Motion = iter(())
        self._landing: Landing | None = None
        self._orders = Orders()
        self._armed = False  # by us, or about to be
        self._powered = False  # the policy has had the rotors
        self._unread = 0
        self._pose: Array | None = None
        self._pose_sent: Array | None = None

    @property
    def memo(self) -> Array:  # type: ignore[override]
        return np.array(self._known)

    @property
    def airborne(self) -> bool:
        return self._armed

    @property
    def needs_steps(self) -> bool:
        return self._landing is not None and self._landing.needs_steps

    def step(self, fault: Fault | None, velocity: Array) -> FlightCommand | None:
        self.inference, self._unread = 0.0, self._unread + 1
        if self._unread > UNREAD_STEPS:
            self._guards.judge(Reading(), self._now, standing_by=False)
        self._add_user_inputs(velocity)
        self._orders = Orders()
        if self.state in MOVING:
            outcome = fault or (Orders() if self.state is State.STOPPING else next(self._motion))
            if isinstance(outcome, Fault):
                self.trip(outcome)
            else:
                self._orders = outcome
        if self._landing is not None:
            self._orders = self._land(self._landing)
        elif self.state is State.IDLE:
            self.fault = fault
        return self._orders.command

    def send(self, driver: Link, command: FlightCommand | None) -> None:
        assert isinstance(driver, FlightDriver)
        self._orders._replace(command=command).send(driver)
        if (pose := self._pose) is not None and pose is not self._pose_sent:
            self._pose_sent = pose
            driver.send_pose(pose[:3], pose[3:])

    def kill(self) -> None:
        """Only a flight of ours is cut: one that the pilot has taken over is the pilot's."""
        super().kill()
        if self._landing is not None:
            self._landing.cut()

    def _judge(self, reading: Reading, now: float) -> Fault | None:
        standing_by = self.state not in MOVING and not self._armed
        fault = self._guards.judge(reading, now, standing_by)
        self.signals, self._pose, self._unread = self._guards.signals, reading.signals.get("mocap_pose"), 0
        vehicle = self._guards.vehicle
        if self._powered and self._landing is None and vehicle is not None and not vehicle.obeying:
            if vehicle.armed:
                return self._overridden()
            return Fault("vehicle_fault", vehicle.fault or "the vehicle has disarmed")
        return fault

    def _begin(self) -> None:
        self._known = LastKnown(self._known.hover, self._guards.floor or 0.0, 0, 0, *self.signals["imu_quat"].tolist())
        self._motion = self._fly()

    def _begin_stop(self) -> bool:
        self._begin_safe_stop()
        return self._armed

    def _begin_safe_stop(self) -> None:
        if self._armed and self._landing is None:
            self._landing = Landing(self._airframe, self._guards, self._setup, self._lands_itself, self._known)
            if not self._powered and not self._flown_by_another():
                self._landing.cut()

    def _unfinished_stop(self) -> str:
        return "the vehicle is still landing" if self._armed else ""

    def _land(self, landing: Landing) -> Orders:
        orders = landing.step()
        if landing.taken_over:
            self.trip(self._overridden())
        if landing.over:
            self._landing, self._armed, self._powered = None, False, False
            self.goal.forget()  # the next flight must not set out for this one's goal
            if self.state is State.STOPPING:
                self.state = State.IDLE
        return orders

    def _overridden(self) -> Fault:
        mode = self._guards.vehicle and self._guards.vehicle.mode
        return Fault("pilot_override", f"the pilot or a failsafe has the vehicle{f', in {mode}' if mode else ''}")

    def _flown_by_another(self) -> bool:
        vehicle = self._guards.vehicle
        return vehicle is not None and vehicle.armed and not vehicle.obeying and vehicle.on_ground is False

    def _fly(self) -> Motion:
        ground = self.signals["base_pos"]
        home = np.array([*ground[:2], min(ground[2] + self._flight.takeoff_height, self._box.high[2])])
        if not self._dry_run:
            yield from self._arm()
            yield from self._take_off(float(ground[2]), home)
        self.state = State.RUNNING
        while True:
            if "goal_pos" not in self.signals:
                self.signals["goal_pos"], self.signals["goal_vel"] = home, np.zeros(3)
            yield self._infer()

    def _arm(self) -> Motion:
        self._armed = True
        yield Orders(self._airframe.idle, "arm")
        for _ in range(self._steps_in(self._flight.arming_timeout)):
            vehicle = self._guards.vehicle
            assert vehicle is not None
            if vehicle.obeying:
                return
            if vehicle.refusal:
                yield Fault("arming_refused", vehicle.refusal)
            yield self._overridden() if self._flown_by_another() else Orders(self._airframe.idle)
        yield Fault("arming_refused", f"it did not arm and accept commands within {self._flight.arming_timeout:g} s")

    def _take_off(self, ground: float, home: Array) -> Motion:
        """The policy follows a goal that rises straight up."""
        self._powered, height, speed, top = True, ground, 0.0, float(home[2])
        for _ in range(self._steps_in((top - ground) / self._flight.climb_speed + SPARE_SECONDS)):
            reached = float(self.signals["base_pos"][2])
            if height >= top and reached - ground >= RISEN_SHARE * (top - ground):
                return
            room = max(min(top, reached + LONGEST_LEAD) - height, 0.0)
            braking = (2 * CLIMB_ACCELERATION * room) ** 0.5
            speed = min(speed + CLIMB_ACCELERATION * self._period, self._flight.climb_speed, braking)
            height = min(height + speed * self._period, top)
            self.signals["goal_pos"], self.signals["goal_vel"] = np.array([*home[:2], height]), np.array([0, 0, speed])
            yield self._infer()
        risen = f"it rose {self._known.height - ground:.2f} m of {top - ground:.2f}"
        yield Fault("takeoff_failed", f"{risen}: it is too heavy, or flight.hover_throttle is too low")

    def _infer(self) -> Orders | Fault:
        outputs = self._outputs(self.signals)
        if isinstance(outputs, Fault):
            return outputs
        command = self._airframe.command(outputs)
        self._remember(command)
        return Orders(command)

    def _remember(self, command: FlightCommand) -> None:
        """The thrust that hovers is measured, since a descent on nine tenths of a wrong figure may be a climb."""
        known, thrust = self._known, collective_thrust(command)
        # Until a lost link is noticed, the vehicle goes on turning as it is told while its readings stand still.
        quat = self.signals["imu_quat"] if self._guards.attitude_is_new else np.array(known[-4:])
        height, climb = float(self.signals["base_pos"][2]), float(self.signals["base_vel"][2])
        if self.state is State.RUNNING and not self._dry_run:
            blend, up = self._period / HOVER_MEMORY, float(1 - 2 * (quat[1] ** 2 + quat[2] ** 2))
            self._lift += blend * (thrust * up - self._lift)
            self._load += blend * (1 + (climb - known.climb) / self._period / GRAVITY - self._load)
        low, high = (share * self._airframe.body.weight for share in HOVER_RANGE)
        hover = min(max(self._lift / max(self._load, 0.1), low), high)
        if isinstance(command, RateCommand):
            quat = turned(quat, command.body_rates * self._period)
        self._known = LastKnown(hover, known.floor, height, climb, *quat.tolist())
