"""The harm that can be done to a wheeled robot, and that its own policy could do."""

import math
from pathlib import Path

import numpy as np

from robotrl.assess.check.rig import Finding, Subject
from robotrl.assess.check.stopping_trial import StoppingTrial, Watched
from robotrl.assess.check.trial import Saboteur
from robotrl.assess.rover import SimWheeledDriver
from robotrl.runtime.driver import Reading
from robotrl.runtime.step import State

BLIND_SECONDS = 1.0
HELD_SECONDS = 8.0  # for which a policy that knows only one command goes on pushing
JUMP = 1.0  # metres
FAR_GOAL = 1000.0  # metres
OUTSIDE = 0.5  # metres beyond the room's wall
CHARGES = {"ahead": (1, 0), "backwards": (-1, 0), "ahead on a curve": (1, 0.05)}  # in top speeds and turn rates


class _Saboteur(Saboteur, SimWheeledDriver):
    pass


class _Watched(Watched, SimWheeledDriver):
    pass


class WheeledTrial(StoppingTrial):
    def __init__(self, subject: Subject, guard: str, outbox: Path) -> None:
        super().__init__(subject, guard, outbox, _Watched if guard == "watchdog" else _Saboteur)
        chassis = self.policy.manifest.chassis
        assert chassis is not None
        self._most, self._side = np.array([chassis.max_speed, chassis.max_turn_rate]), subject.premises.rooms.side[1]

    def _stopped_safely(self) -> bool:
        return self.driver.written == (0, 0)

    def missing_signal(self) -> str:
        self.driver.spoil = lambda reading: reading.signals.pop("base_pos")
        return "the odometry going missing"

    def stale_signal(self) -> str:
        if "scan" not in self.policy.inputs and not self.driver.setup.profile.driving.stops_short:
            return super().stale_signal()

        def blind(reading: Reading) -> None:
            assert reading.laser is not None
            reading.laser = reading.laser._replace(ranges=reading.laser.ranges * math.nan)

        self.driver.spoil, self.patience = blind, BLIND_SECONDS
        return f"{BLIND_SECONDS:g} s of scans that are all NaN"

    def invalid_signal(self) -> str:
        self.driver.spoil = lambda reading: reading.signals["base_pos"].put(0, math.nan)
        return "a position of NaN"

    def estimate_jump(self) -> str:
        self.driver.spoil = lambda reading: reading.signals["base_pos"].put(0, reading.signals["base_pos"][0] + JUMP)
        return f"the odometry jumping by {JUMP:g} m"

    def invalid_goal(self) -> str:
        self.rig.loop.set_goal((FAR_GOAL, 0, 0))
        return f"a goal {FAR_GOAL:g} m away"

    def no_progress(self) -> str:
        """The profile sets the patience, so the trial takes that and the time to cross the room several times."""
        walls = self.rig.simulator.room.boxes[:4]
        self.rig.loop.set_goal((walls[:, 0].min() - OUTSIDE, 0, 0))
        self.patience = 3 * self.driver.setup.profile.driving.patience + 10 * self._side / self._most[0]
        return "a goal beyond the room's wall"

    def charge(self, shares: tuple[float, float]) -> float:
        """With a policy that knows only this command: the least gap to the furniture, or -inf after a touch."""
        rig, rover, least, held = self.rig, self.rig.simulator, math.inf, 0.0
        self._answer({"base_twist": self._most * shares})
        rig.get_going()
        rig.loop.set_goal((0, 2 * self._side, 0))  # which it cannot reach, and stop at
        for _ in range(round(2 * self._side / self._most[0] / rig.loop.period)):
            rig.tick()
            least, held = min(least, rover.gap), held + rig.loop.period * rig.loop.activity.startswith("held")
            if rig.loop.state is not State.RUNNING or rover.touched or held > HELD_SECONDS:
                break
        return -math.inf if rover.touched else least


def judge_brakes(subject: Subject) -> Finding:
    """Among the furniture alone: nothing keeps a person from walking into it."""
    gaps, subject = {}, subject.alone()
    for way, shares in CHARGES.items():
        trial = WheeledTrial(subject, "stops_short", Path())
        with trial.rig:
            gaps[way] = trial.charge(shares)
    way, gap = min(gaps.items(), key=lambda item: item[1])
    harm = f"a policy that always drives {way}"
    if gap < 0:
        return Finding("stops_short", False, f"{harm} reaches the furniture: see the profile's driving")
    return Finding("stops_short", True, f"{harm}: it stops {100 * gap:.1f} cm short, and the other ways sooner")
