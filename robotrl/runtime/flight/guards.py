"""What is checked of a multirotor at every step, and which of its signals can still be flown by."""

import math

import numpy as np

from robotrl.runtime.driver import Reading, Vehicle
from robotrl.runtime.guards import Sensors, judge_health
from robotrl.runtime.places import Box
from robotrl.runtime.profile import Profile
from robotrl.runtime.signals import Array, Signals, rotor_names
from robotrl.runtime.step import Fault
from robotrl.runtime.surroundings import keep_nearest

# An estimate that has converged, of a vehicle that stands still, keeps within these.
STILL_SPEED = 0.3  # m/s
STILL_DISTANCE = 0.1  # metres
JUMP_MEMORY = 0.5  # seconds for which a jump is reported, so that it outlasts the reading that showed it
OFF_THE_GROUND = 0.2  # metres
ROTORS = rotor_names(64)


class FlightGuards:
    """After `judge`, `has_attitude` and `has_position` say which of `signals` are sound, whatever the fault."""

    def __init__(self, profile: Profile, shapes: dict[str, tuple[int, ...]] | None = None) -> None:
        """`shapes` are those of further signals that the policy reads."""
        self._limits, self._flight = profile.limits, profile.flight
        self._attitude = Sensors({"imu_quat": (4,), "imu_gyro": (3,)}, None, profile)
        self._position = Sensors({"base_pos": (3,), "base_vel": (3,)}, None, profile)
        self._shapes, self._others = shapes or {}, Sensors(shapes, None, profile) if shapes else None
        fence = self._flight.fence
        low, high = np.array([fence.x, fence.y, (-math.inf, fence.ceiling)]).T
        self.fence = Box(low, high, "the fence")

        self.signals: Signals = {}
        self.vehicle: Vehicle | None = None  # None unless it is being heard
        self.has_attitude = self.has_position = False
        self.attitude_is_new = False  # it has arrived since the judgement before
        self._attitude_arrived: float | None = None
        self.floor: float | None = 0.0 if self._flight.uses_mocap else None  # the estimate's own z there
        self._previous: tuple[Array, Array, float] | None = None  # the last estimate, and when it came
        self._jump: tuple[Fault, float] | None = None
        self._still: tuple[Array, float] | None = None  # where it has stood, and since when

    def judge(self, reading: Reading, now: float, standing_by: bool) -> Fault | None:
        """`standing_by`: we are not flying it, and it is judged as fit for a take-off."""
        vehicle, max_age = reading.vehicle, self._limits.max_age
        attitude = self._attitude.take(reading, now)
        position = self._position.take(reading, now)
        silence = now - vehicle.heard if vehicle else math.inf
        self.vehicle = vehicle if silence <= max_age else None
        # Its signals grow old one by one, and the first of them must not take the blame.
        if vehicle is None or silence > max_age or (silence > max_age / 2 and _is_stale(attitude or position)):
            link: Fault | None = _link_lost(silence, reading)
        else:
            link = None
        estimate = _estimate_lost(position) or self._judge_estimate(reading, now)
        self.has_attitude, self.has_position = attitude is None or attitude.name == "tilt", estimate is None
        before, self._attitude_arrived = self._attitude_arrived, reading.arrived.get("imu_quat")
        self.attitude_is_new = self.has_attitude and self._attitude_arrived != before

        self.signals, others = self._attitude.signals | self._position.signals, None
        if position is None:
            self._put_on_floor(standing_by)
        if position is None and self._others is not None:
            others = self._others.take(keep_nearest(reading, self.signals["base_pos"], self._shapes), now)
            self.signals |= self._others.signals
        if fault := link or attitude or estimate or others or self._judge_vehicle(reading):
            self._still = None
            if standing_by and fault.name == "estimate_lost":
                return Fault("estimate_unsettled", fault.detail)
            return fault
        if not standing_by:
            self._still = None
        elif unready := self._judge_standing(reading, now):
            return unready
        excess = self.fence.excess("the vehicle", self.signals["base_pos"])
        return Fault("geofence", excess) if excess else None

    @property
    def _neighbors(self) -> Array:
        return self.signals.get("neighbors", np.zeros((0, 7)))

    def _judge_estimate(self, reading: Reading, now: float) -> Fault | None:
        position, velocity = self._position.signals["base_pos"].copy(), self._position.signals["base_vel"]
        arrived = reading.arrived["base_pos"]
        if self._previous is not None:
            was, was_moving, then = self._previous
            jump = math.dist(position, was + (velocity + was_moving) / 2 * (arrived - then))
            if jump > (limit := self._flight.max_position_jump):
                self._jump = Fault("estimate_jump", f"the position jumped {jump:.2f} m, beyond {limit:g}"), now
        self._previous = position, velocity, arrived
        if self._jump is not None and 0 <= now - self._jump[1] <= JUMP_MEMORY:
            return self._jump[0]
        if reading.vehicle and reading.vehicle.estimate_problem:
            return Fault("estimate_lost", reading.vehicle.estimate_problem)
        if self._flight.uses_mocap:
            age = now - reading.arrived.get("mocap_pose", -math.inf)
            if not abs(age) <= self._flight.max_pose_age:
                when = "has arrived" if age == math.inf else f"for {age:.3g} s"
                return Fault("estimate_lost", f"no motion-capture pose {when}{reading.why_missing}")
        return None

    def _put_on_floor(self, standing_by: bool) -> None:
        position, vehicle = self.signals["base_pos"], self.vehicle
        grounded = vehicle is not None and (not vehicle.armed if vehicle.on_ground is None else vehicle.on_ground)
        if self.floor is None or (standing_by and grounded and not self._flight.uses_mocap):
            self.floor = float(position[2])
        position += (*self._flight.origin, -self.floor)

    def _judge_vehicle(self, reading: Reading) -> Fault | None:
        if self.vehicle and self.vehicle.fault:
            return Fault("vehicle_fault", self.vehicle.fault)
        return judge_health(reading, ROTORS, self._limits)

    def _judge_standing(self, reading: Reading, now: float) -> Fault | None:
        assert self.vehicle is not None and self._previous is not None
        (position, velocity, _), vehicle = self._previous, self.vehicle
        high = self.signals["base_pos"][2] > OFF_THE_GROUND
        if vehicle.armed and (high if vehicle.on_ground is None else not vehicle.on_ground):
            return Fault("airborne", "the vehicle is armed and not on the ground: land it first")
        if (speed := math.hypot(*velocity)) > STILL_SPEED:
            self._still = None
            return Fault("estimate_unsettled", f"it has the standing vehicle move at {speed:.2f} m/s")
        if (gap := math.dist(position, reading.signals.get("mocap_pose", position)[:3])) > STILL_DISTANCE:
            self._still = None
            return Fault("estimate_unsettled", f"it is {gap:.2f} m from where motion capture sees the vehicle")
        if any(row[6] and math.dist(row[:3], self.signals["base_pos"]) < STILL_DISTANCE for row in self._neighbors):
            advice = "give each its flight.origin in a shared frame"
            return Fault("estimate_unsettled", f"a neighbour seems to stand where this vehicle does: {advice}")
        if self._still is None or now < self._still[1] or math.dist(position, self._still[0]) > STILL_DISTANCE:
            self._still = position, now
        if (held := now - self._still[1]) < (needed := self._flight.converge_time):
            return Fault("estimate_unsettled", f"it has held still for {held:.1f} s of the {needed:g} needed")
        return None


def _is_stale(fault: Fault | None) -> bool:
    return fault is not None and fault.name == "stale_signal"


def _link_lost(silence: float, reading: Reading) -> Fault:
    when = "yet" if silence == math.inf else f"for {silence:.3g} s"
    return Fault("link_lost", f"the vehicle has not been heard {when}{reading.why_missing}")


def _estimate_lost(fault: Fault | None) -> Fault | None:
    return fault if fault is None or fault.name == "time_jump" else Fault("estimate_lost", fault.detail)
