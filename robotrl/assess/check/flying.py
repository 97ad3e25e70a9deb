"""A multirotor's course: take off, hover, go to goals near and far, follow a moving one, pass what is in its way,
and land.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from robotrl.assess.check.exercise import (
    NOISE_SWEEP,
    Course,
    Sweep,
    Trace,
    delay_sweep,
    payload_sweep,
    plain_sweep,
    share_sweep,
    tilt_sweep,
)
from robotrl.assess.check.measures import ROTOR_MARKS
from robotrl.assess.check.rig import Rig, Subject
from robotrl.assess.drone import Drone
from robotrl.assess.lockstep import Conditions
from robotrl.robots.extent import body_radius
from robotrl.runtime.signals import Array
from robotrl.runtime.step import Step

TOLERANCE = 0.1  # metres, as RMS
SETTLING_SECONDS, MEASURED_SECONDS = 2.0, 1.0
SLOWEST_APPROACH = 0.5  # m/s
# From where it hovers after the take-off, in metres.
GOALS = {"hovering": (0, 0, 0), "going to a near goal": (-0.5, 0.4, 0.5), "going to a far goal": (1, -1, 0.3)}
CIRCLE_RADIUS, CIRCLE_SECONDS = 0.5, 6.0
# For a policy that reads the signal: what stands halfway along one more leg, a little to its left.
IN_THE_WAY = {"obstacles": "a pillar", "neighbors": "another drone"}
PILLAR_RADIUS, ASIDE = 0.15, 0.03  # metres
LEAST_LEG = 1.0  # metres, besides the vehicle's own width, in which there is room to pass
FENCE_ROOM = 0.2  # metres that goals keep from the edge of what the profile allows
CLEARANCE = 0.02  # metres, below which it is on the ground
SOFT_LANDING = 1.0  # m/s
TIPPED = 0.5  # radians
LONGEST_LANDING = 120.0  # seconds

Path = Callable[[float], tuple[Array, Array]]  # from seconds to a position and a velocity


class Flying(Course[Drone]):
    marks = ROTOR_MARKS

    def __init__(self, subject: Subject, conditions: Conditions | None, traced: bool) -> None:
        super().__init__(subject, Rig(subject, conditions), traced)
        self._radius = body_radius(subject.robot)
        self._in_the_way: tuple[str, Array] | None = None  # its signal, and where it is
        self._passed = list[str]()

    @staticmethod
    def sweeps(subject: Subject) -> list[Sweep]:
        """Rotor thrusts are computed on board, and body rates come over a link."""
        delay = 10 if "rotor_thrust" in subject.policy.outputs else 20
        return [
            delay_sweep(subject, (4, 10, 20, 30, 40, 60, 80, 120), delay),
            payload_sweep(subject, (0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.5), 0.05),
            share_sweep("first_rotor", (99, 97, 94, 90, 85, 80, 70), 97),
            plain_sweep("rotor_lag", "×", (1.1, 1.2, 1.5, 2, 3, 5, 8), 1.2),
            Sweep("wind", "m/s", (0.5, 1, 2, 3, 4, 6, 8), 1, lambda x: [Conditions(wind=(0.6 * x, -0.8 * x, 0))]),
            tilt_sweep(1),
            NOISE_SWEEP,
        ]

    def run(self, allowance: float) -> str:
        rig, result = self.rig, self.result
        if problem := self._start("it cannot be started", "taking off"):
            return problem
        for activity, path, seconds, measured in self._legs():
            if problem := self._follow(activity, path, seconds, measured):
                return problem
            if result.errors[-1] > allowance:
                return result.worst
        rig.loop.stop()
        if problem := landing_problem(rig, SOFT_LANDING * allowance) or self._fault("landing"):
            return problem
        within = f"within {100 * TOLERANCE:g} cm RMS" + "".join(f", passes {thing}" for thing in self._passed)
        result.summary = f"it takes off, keeps to its goals {within} and lands; at worst, {result.worst}"
        return ""

    def _legs(self) -> Iterator[tuple[str, Path, float, float]]:
        """Each with how long it lasts, and for how much of the end of that it is measured."""
        policy, box = self.subject.policy, self.rig.loop.goal.box
        assert box is not None
        room = np.minimum(FENCE_ROOM, (box.high - box.low) / 2)
        low, high = box.low + room, box.high - room
        here = home = np.array([0, 0, self.subject.profile.flight.takeoff_height])
        for activity, offset in GOALS.items():
            goal = np.clip(home + offset, low, high)
            seconds = math.dist(goal, here) / SLOWEST_APPROACH + SETTLING_SECONDS + MEASURED_SECONDS
            yield activity, _still(goal), seconds, MEASURED_SECONDS
            here = goal
        if "goal_vel" in policy.inputs and policy.manifest.task != "hover":
            radius = min(CIRCLE_RADIUS, (here[0] - low[0]) / 2, (high[1] - here[1]) / 2)
            yield "following a circle", _circle(here, radius), CIRCLE_SECONDS, CIRCLE_SECONDS
        there = np.array([*home[:2], here[2]])
        for signal in (name for name in IN_THE_WAY if name in policy.inputs):
            if (length := math.dist(here, there)) >= LEAST_LEG + 2 * self._radius:
                self._in_the_way = signal, (here + there) / 2 + np.cross((0, 0, ASIDE / length), there - here)
                seconds = 2 * length / SLOWEST_APPROACH + SETTLING_SECONDS + MEASURED_SECONDS
                yield f"passing {IN_THE_WAY[signal]}", _still(there), seconds, MEASURED_SECONDS
                self._clear_the_way(*self._in_the_way)
                here, there = there, here

    def _follow(self, activity: str, path: Path, seconds: float, measured: float) -> str:
        loop, gaps = self.rig.loop, []
        for step in range(round(seconds / loop.period)):
            goal, velocity = path(step * loop.period)
            loop.set_goal(goal)
            loop.set_goal_velocity(velocity)
            if self._in_the_way and self._gap_to(*self._in_the_way) < 0:
                return f"it flies into {IN_THE_WAY[self._in_the_way[0]]}"
            if fault := self._tick(goal, activity):
                return fault
            if self.rig.simulator.height < CLEARANCE:
                return f"it hits the ground while {activity}"
            gaps.append(math.dist(self._position(), goal + velocity * loop.period))
        gap = math.sqrt(np.square(gaps[-math.ceil(measured / loop.period) :]).mean())
        self.result.add(gap / TOLERANCE, f"while {activity}, it is {100 * gap:.1f} cm off")
        return ""

    def _gap_to(self, signal: str, place: Array) -> float:
        """Between their surfaces. It also tells the policy of what is there."""
        if signal == "obstacles":
            self.rig.surroundings.see_obstacles([[*place[:2], PILLAR_RADIUS]])
            return math.dist(self._position()[:2], place[:2]) - PILLAR_RADIUS - self._radius
        self.rig.surroundings.see_neighbor("another", place, np.zeros(3))
        return math.dist(self._position(), place) - 2 * self._radius

    def _clear_the_way(self, signal: str, place: Array) -> None:
        """The other drone lands, since one that fell silent in the air would be a fault."""
        self._in_the_way = None
        self._passed.append(IN_THE_WAY[signal])
        self.rig.surroundings.see_obstacles([])
        if signal == "neighbors":
            self.rig.surroundings.see_neighbor("another", place * (1, 1, 0), np.zeros(3))

    def _position(self) -> Array:
        """In the goals' frame, whose floor is where the vehicle stood unless motion capture says otherwise."""
        drone = self.rig.simulator
        return np.array([*drone.base_pos[:2], drone.base_pos[2] if self.rig.has_mocap else drone.height])

    def _note_physics(self, trace: Trace) -> None:
        trace.torque.append(self.rig.simulator.thrusts)

    def _note_step(self, trace: Trace, step: Step) -> None:
        trace.target.append(self.rig.simulator.demands)
        trace.position.append(self._position())


def landing_problem(rig: Rig[Drone], hardest: float) -> str:
    """Sees a landing out. `hardest` is the speed at which it may meet the ground."""
    drone, impact = rig.simulator, 0.0
    for _ in range(round(LONGEST_LANDING / rig.loop.period)):
        aloft, falling = drone.height > CLEARANCE, -float(drone.base_vel[2])
        if not (rig.loop.airborne or aloft):
            break
        rig.tick()
        if aloft and drone.height <= CLEARANCE:
            impact = max(impact, falling)
    if rig.loop.airborne or drone.height > CLEARANCE:
        return "it does not come down"
    if drone.tilt > TIPPED:
        return "it tips over as it lands"
    return f"it meets the ground at {impact:.1f} m/s, and {hardest:.2g} is the most" if impact > hardest else ""


def _still(goal: Array) -> Path:
    return lambda seconds: (goal, np.zeros(3))


def _circle(start: Array, radius: float) -> Path:
    """One lap, from rest to rest. Its centre is behind and to the left of `start`."""

    def path(seconds: float) -> tuple[Array, Array]:
        share = seconds / CIRCLE_SECONDS
        angle = math.tau * share * share * (3 - 2 * share) - math.pi / 4
        speed = math.tau * 6 * share * (1 - share) / CIRCLE_SECONDS * radius
        cos, sin = math.cos(angle), math.sin(angle)
        position = start + radius * np.array([cos - math.sqrt(0.5), sin + math.sqrt(0.5), 0])
        return position, speed * np.array([-sin, cos, 0])

    return path
