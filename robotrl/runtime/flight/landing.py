"""The end of a flight, whatever its cause: by the autopilot, by the position estimate, or blind; then disarming."""

import math
from typing import Literal, NamedTuple

import numpy as np

from robotrl.runtime.driver import Link, Reading, Setup
from robotrl.runtime.flight.airframe import Airframe
from robotrl.runtime.flight.descent import Descent
from robotrl.runtime.flight.guards import OFF_THE_GROUND, FlightGuards
from robotrl.runtime.flight_driver import FlightCommand, FlightDriver
from robotrl.runtime.manifest import GRAVITY
from robotrl.runtime.signals import Array

TOUCHDOWN_SECONDS = 0.3  # for which it must seem to stand, or lie upside down, before the rotors stop
TOUCHDOWN_HEIGHT = 0.05  # metres
STANDING_SHARE = 0.7  # of the hover thrust; a vehicle that does not sink on so little stands on something
BRAKING_SECONDS = 0.5  # of its speed, by which the landing spot lies ahead
SPARE_SECONDS = 5.0  # beyond twice the time that a guided descent should take
SLOWEST_FALL = 1.0  # m/s, that drag may hold a blind descent to
DISARM_SECONDS = 2.0  # for which the request is repeated; some vehicles arm themselves again


class Orders(NamedTuple):
    """What a step sends."""

    command: FlightCommand | None = None
    request: Literal["arm", "land", "disarm"] | None = None

    def send(self, driver: FlightDriver) -> None:
        try:
            if self.request is not None:
                getattr(driver, self.request)()
        finally:
            if self.command is not None:
                driver.write(self.command)


class LastKnown(NamedTuple):
    """From the last step in which all was well."""

    hover: float  # the thrust that holds this vehicle up, in the policy's newtons
    floor: float = 0.0
    height: float = 0.0
    climb: float = 0.0
    w: float = 1.0  # the attitude that it should have reached by the next step
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


class Landing:
    """Call `step` after each judgement of `guards`, until it is `over`. Its time is counted in steps."""

    def __init__(
        self, airframe: Airframe, guards: FlightGuards, setup: Setup, lands_itself: bool, known: LastKnown
    ) -> None:
        self._guards, self._flight, self._lands_itself = guards, setup.profile.flight, lands_itself
        self._period = 1 / setup.control_hz
        self._descent = Descent(airframe, self._period, known.hover, np.array(known[-4:]))
        self._height, self._climb = known.height, known.climb
        self._spot: Array | None = None
        self._guided_left = 2 * max(known.height, 0.0) / self._flight.landing_speed + SPARE_SECONDS
        self._blind_left: float | None = None
        self._disarm_left: float | None = None
        self._down_for = 0.0
        self.handed_over = False  # to the autopilot's own landing
        self.taken_over = False  # by the pilot
        self.over = False

    @property
    def needs_steps(self) -> bool:
        return not self.over and (self._disarm_left is not None or not self.handed_over)

    def cut(self) -> None:
        """Stop the rotors from the next step on."""
        self.over = False
        if self._disarm_left is None or self._disarm_left <= 0:
            self._disarm_left = DISARM_SECONDS

    def step(self) -> Orders:
        vehicle = self._guards.vehicle
        if self.over:
            return Orders()
        if self._disarm_left is not None:
            self._disarm_left -= self._period
            self.over = self._disarm_left <= 0 or (vehicle is not None and not vehicle.armed)
            return Orders(request="disarm")
        if vehicle is not None:
            self.handed_over |= vehicle.landing
            if not vehicle.armed:
                self.cut()
                return self.step()
            flown_as_meant = vehicle.landing or vehicle.on_ground if self.handed_over else vehicle.obeying
            self.over = self.taken_over = not flown_as_meant
        if self.handed_over or self.over:
            self.over |= vehicle is None
            if not self.over and self._stays_down(self._reports_ground()):
                self.cut()
            return Orders()
        command = self._descend()
        return self.step() if command is None else Orders(command, "land" if self._lands_itself else None)

    def _descend(self) -> FlightCommand | None:
        """None once it is down."""
        guards, descent = self._guards, self._descent
        if guards.attitude_is_new:
            descent.see(guards.signals["imu_quat"], guards.signals["imu_gyro"])
        else:
            descent.reckon(guards.signals["imu_gyro"] if guards.has_attitude else None)
        self._guided_left -= self._period
        # An estimate that has failed once is not believed again.
        if self._blind_left is None and not (guards.has_attitude and guards.has_position and self._guided_left > 0):
            self._blind_left = self._longest_fall()
        if self._blind_left is None:
            command, down = self._guided()
        else:
            self._blind_left -= self._period
            command, down = descent.blind(self._flight.descent_thrust), False
        down = down or self._reports_ground() or (guards.has_attitude and descent.up < -0.5)
        if not (self._stays_down(down) or (self._blind_left is not None and self._blind_left <= 0)):
            return command
        if self._lands_itself and guards.vehicle is None:
            self.over = True  # it may have heard us, and be landing more slowly than it would have fallen
        else:
            self.cut()
        return None

    def _guided(self) -> tuple[FlightCommand, bool]:
        position, velocity = self._guards.signals["base_pos"], self._guards.signals["base_vel"]
        self._height, self._climb, speed = float(position[2]), float(velocity[2]), self._flight.landing_speed
        if self._spot is None:
            self._spot = self._guards.fence.clip(position + BRAKING_SECONDS * velocity)
        command = self._descent.guided(position, velocity, self._spot, speed)
        supported = self._height < TOUCHDOWN_HEIGHT or self._descent.share < STANDING_SHARE
        return command, supported and abs(self._climb) < speed / 2

    def _longest_fall(self) -> float:
        """Seconds after which a blind descent must be down."""
        sinking, height = GRAVITY * (1 - self._flight.descent_thrust), max(self._height, 0.0)
        free = (self._climb + math.sqrt(self._climb**2 + 2 * sinking * height)) / sinking
        return free + height / SLOWEST_FALL + 1.0

    def _reports_ground(self) -> bool:
        """An autopilot may be slow to notice a take-off, so a sound estimate can contradict it."""
        guards = self._guards
        high = not self.handed_over and guards.has_position and guards.signals["base_pos"][2] > OFF_THE_GROUND
        return guards.vehicle is not None and guards.vehicle.on_ground is True and not high

    def _stays_down(self, down: bool) -> bool:
        self._down_for = self._down_for + self._period if down else 0.0
        return self._down_for >= TOUCHDOWN_SECONDS


class LandingRescue:
    """The watchdog's `Rescue`: the same landing, from its own readings."""

    def __init__(self, airframe: Airframe) -> None:
        self._airframe = airframe

    def send(self, driver: Link, reading: Reading, memo: Array, first: bool) -> bool:
        assert isinstance(driver, FlightDriver)
        setup = driver.setup
        if first:
            known = LastKnown(*memo.tolist())
            self._guards = FlightGuards(setup.profile)
            self._guards.floor = known.floor
            self._landing = Landing(self._airframe, self._guards, setup, driver.lands_itself, known)
        self._guards.judge(reading, setup.clock(), standing_by=False)
        self._landing.step().send(driver)
        return not self._landing.needs_steps
