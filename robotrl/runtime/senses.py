"""What is added to any driver's readings: cameras, and what perception or the user reports."""

from collections.abc import Sequence
from typing import Protocol

from robotrl.runtime.driver import Link, Reading
from robotrl.runtime.flight_driver import FlightDriver
from robotrl.runtime.places import Numbers, Sighting
from robotrl.runtime.policy import Policy
from robotrl.runtime.step import Reply


class Sense(Protocol):
    def added_to(self, reading: Reading, now: float) -> Reading:
        """Called once a control step; must not block. It leaves `reading` as it is, since the driver may keep that."""

    def close(self) -> None: ...


class Senses:
    """Owns `senses`. A later one overrules an earlier, and what is reported through the loop overrules them all."""

    def __init__(self, policy: Policy, driver: Link, senses: Sequence[Sense]) -> None:
        profile = driver.setup.profile
        frame = profile.frame_for(policy.manifest.kind)
        self._senses = senses
        self._object, self._pose = Sighting("object_pos", 3, frame), Sighting("mocap_pose", 7, frame)
        self._sightings = [self._object] * ("object_pos" in policy.inputs)
        self._sightings += [self._pose] * (isinstance(driver, FlightDriver) and profile.flight.uses_mocap)

    def added_to(self, reading: Reading, now: float) -> Reading:
        for sense in self._senses:
            reading = sense.added_to(reading, now)
        for sighting in self._sightings:
            reading = sighting.added_to(reading, now)
        return reading

    def see_object(self, position: Numbers, frame: str, now: float | None) -> Reply:
        if self._object not in self._sightings:
            return Reply(False, "this policy reads no object")
        return self._object.see(position, frame, now)

    def see_pose(self, position: Numbers, quat: Numbers, frame: str, now: float) -> Reply:
        if self._pose not in self._sightings:
            return Reply(False, "motion capture is used only by a drone whose profile has flight.position: mocap")
        return self._pose.see([*position, *quat], frame, now)

    def close(self) -> None:
        for sense in self._senses:
            sense.close()
