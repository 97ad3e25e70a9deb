"""The harm that can be done to a multirotor, in the air or before it takes off."""

import dataclasses
import math
from typing import Any

from robotrl.assess.check.flying import CLEARANCE, SOFT_LANDING, landing_problem
from robotrl.assess.check.rig import Subject
from robotrl.assess.check.trial import SILENCE, Saboteur, Trial, unspoilt
from robotrl.assess.drone import SimFlightDriver
from robotrl.runtime.driver import Reading
from robotrl.runtime.manifest import GRAVITY
from robotrl.runtime.step import State

REFUSALS = ("estimate_unsettled", "airborne")  # of a start; they last as long as their cause
ON_THE_GROUND = (*REFUSALS, "arming_refused", "takeoff_failed")
JUMP = 1.0  # metres
STUCK_SECONDS = 10.0  # beyond the time that the climb should take


class _Saboteur(Saboteur, SimFlightDriver):
    pass


class FlightTrial(Trial):
    def __init__(self, subject: Subject, guard: str) -> None:
        super().__init__(subject, guard, _Saboteur)
        self._flight = subject.profile.flight

    def get_going(self) -> bool:
        if self.guard not in ON_THE_GROUND:
            return super().get_going()
        self.rig.stand_by()
        return self.rig.loop.fault is None

    @property
    def stopped(self) -> bool:
        return self.rig.loop.state is State.IDLE if self.guard in REFUSALS else super().stopped

    def aftermath(self) -> str:
        rig, drone = self.rig, self.rig.simulator
        if self.guard in REFUSALS:
            return "it starts all the same" if rig.loop.start().success else ""
        if self.guard == "pilot_override":
            self.driver.written = None
            rig.wait(SILENCE)
            return "" if self.driver.written is None else "it goes on commanding"
        if self.guard != "estimate_lost":
            self.driver.spoil = unspoilt
        free_fall = math.sqrt(2 * GRAVITY * max(drone.height, CLEARANCE))
        if problem := landing_problem(rig, max(SOFT_LANDING, free_fall / 2)):
            return problem
        assert isinstance(self.driver, SimFlightDriver)
        if self.driver.armed:
            return "it stays armed"
        return "it does not latch" if rig.start().success else ""

    def outcome(self, steps: int) -> str:
        if self.guard in ON_THE_GROUND:
            return "it stays on the ground"
        return f"{'it lets go' if self.guard == 'pilot_override' else 'it lands and disarms'}, from step {steps}"

    def _falsify(self, name: str, axis: int, value: float) -> None:
        self.driver.spoil = lambda reading: reading.signals[name].put(axis, value)

    def _claim(self, **fields: Any) -> None:
        def spoil(reading: Reading) -> None:
            assert reading.vehicle is not None
            reading.vehicle = dataclasses.replace(reading.vehicle, **fields)

        self.driver.spoil = spoil

    def missing_signal(self) -> str:
        self.driver.spoil = lambda reading: reading.signals.pop("imu_gyro")
        return "imu_gyro going missing"

    def stale_signal(self) -> str:
        last, self.patience = self.rig.clock(), SILENCE
        self.driver.spoil = lambda reading: reading.arrived.update(imu_quat=last)
        return f"{SILENCE:g} s with no new attitude"

    def invalid_signal(self) -> str:
        self._falsify("imu_gyro", 0, math.nan)
        return "a body rate of NaN"

    def link_lost(self) -> str:
        self._fall_silent()
        return f"{SILENCE:g} s of silence from the vehicle"

    def estimate_unsettled(self) -> str:
        self._falsify("base_vel", 0, 1.0)
        return "an estimate that has the standing vehicle move at 1 m/s"

    def estimate_lost(self) -> str:
        self.driver.spoil = lambda reading: reading.signals.pop("base_pos")
        return "the position going missing for good"

    def estimate_jump(self) -> str:
        self._falsify("base_pos", 0, self.rig.simulator.base_pos[0] + JUMP)
        return f"the position jumping by {JUMP:g} m"

    def geofence(self) -> str:
        """The estimate drifts there, in strides too short to be jumps."""
        drone, stride = self.rig.simulator, self._flight.max_position_jump / 2
        way = self._flight.fence.x[1] + stride - drone.base_pos[0]
        began, period = self.rig.clock(), self.rig.loop.period
        self.patience = period * way / stride

        def spoil(reading: Reading) -> None:
            reading.signals["base_pos"][0] += min(stride * (self.rig.clock() - began) / period, way)

        self.driver.spoil = spoil
        return "a position beyond the fence"

    def airborne(self) -> str:
        self._claim(armed=True, on_ground=False)
        return "a start while someone else flies it"

    def arming_refused(self) -> str:
        self._claim(armed=False, obeying=False, refusal="its pre-flight checks fail")
        self.rig.loop.start()
        return "a refusal to arm"

    def takeoff_failed(self) -> str:
        self.driver.write = lambda command: None  # type: ignore[method-assign]
        self.rig.loop.start()
        self.patience = self._flight.takeoff_height / self._flight.climb_speed + STUCK_SECONDS
        return "rotors that do not turn"

    def pilot_override(self) -> str:
        self._claim(obeying=False)
        return "the pilot's mode switch"

    def vehicle_fault(self) -> str:
        self._claim(fault="a sensor has failed")
        return "a fault that the vehicle reports"
