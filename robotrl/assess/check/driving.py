"""A wheeled robot's course: from start to goal, in rooms such as it was trained in, and has not seen."""

import math

import numpy as np

from robotrl.assess.check.exercise import NOISE_SWEEP, Course, Sweep, Trace, delay_sweep, payload_sweep, plain_sweep
from robotrl.assess.check.measures import TWIST_MARKS
from robotrl.assess.check.rig import Rig, Subject
from robotrl.assess.lockstep import Conditions
from robotrl.assess.premises import Room
from robotrl.assess.rover import Rover
from robotrl.runtime.step import State, Step, TwistCommand

SEED = 4_000_000_000
JOURNEYS, NEEDED = 12, 9
STRESSED_JOURNEYS, STRESSED_NEEDED = 5, 3
SIDES_ALLOWED = 4  # for a journey, the time that it takes to drive so many of the room's longest side
TOLERANCE = 0.1  # metres beyond where it thinks that it has arrived, for the odometry's error
ROAMING_SECONDS = 20.0  # of a policy that takes no goal
AT_REST = 0.02  # m/s


class Driving(Course[Rover]):
    marks = TWIST_MARKS

    def __init__(self, subject: Subject, conditions: Conditions | None, traced: bool) -> None:
        super().__init__(subject, Rig(subject, conditions), traced)
        self._has_goal = "goal_pos" in subject.policy.inputs

    @staticmethod
    def sweeps(subject: Subject) -> list[Sweep]:
        return [
            delay_sweep(subject, (50, 100, 200, 300, 500, 800), 100),
            payload_sweep(subject, (0.25, 0.5, 1, 2, 4), 0.5),
            plain_sweep("friction", "", (0.6, 0.4, 0.2, 0.1, 0.05), 0.4),
            NOISE_SWEEP,
        ]

    def run(self, allowance: float) -> str:
        """Under stress it ends as soon as the outcome is certain. Touching furniture always fails it."""
        rover, result, jostled = self.rig.simulator, self.result, 0
        count, needed = (JOURNEYS, NEEDED) if allowance == 1 else (STRESSED_JOURNEYS, STRESSED_NEEDED)
        for room in rover.premises.draw(rover.drive.radius, SEED, count):
            fatal, miss = self.journey(room)
            if fatal:
                return fatal
            result.add(float(bool(miss)), miss)
            jostled, missed = jostled + rover.jostled, round(sum(result.errors))
            if missed > count - needed:
                return f"it fails {missed} of {len(result.errors)} journeys; in the last, {miss}"
            if allowance > 1 and len(result.errors) - missed == needed:
                break
        done = f"arrives in {len(result.errors) - missed} of {len(result.errors)} rooms" if self._has_goal else "roams"
        people = f"; it meets a person in {jostled}, which is not judged" * bool(rover.premises.people)
        result.summary = f"it {done}, touches no furniture, and stands when stopped{people}"
        result.untried = "" if self._has_goal else "it takes no goal, so it was only seen to keep clear"
        return ""

    def journey(self, room: Room) -> tuple[str, str]:
        """What fails the course, and why it did not arrive; each may be ""."""
        rig, rover, loop = self.rig, self.rig.simulator, self.rig.loop
        chassis = self.subject.policy.manifest.chassis
        assert chassis is not None
        rover.enter(room)
        rig.tick()  # in which it finds that it has been moved
        loop.set_goal(room.goal)
        if problem := self._start("it cannot be started", "setting out"):
            return problem, ""
        seconds = (
            SIDES_ALLOWED * rover.premises.rooms.side[1] / chassis.max_speed if self._has_goal else ROAMING_SECONDS
        )
        for _ in range(math.ceil(seconds / loop.period)):
            if (fault := self._tick(room.goal, "driving")) or loop.activity == "arrived" or rover.touched:
                break
        miss = self._miss(room, seconds)
        if rover.touched:
            return "it touches the furniture", miss
        if fault and not (loop.fault and loop.fault.name == "no_progress"):
            return fault, miss
        loop.stop() if loop.state is State.RUNNING else rig.wait(self.subject.profile.ramps.settle)
        rig.finish(State.STOPPING)
        loop.reset()
        rolls = np.linalg.norm(rover.base_vel) > AT_REST
        return "it still rolls after its stop" * bool(rolls), miss

    def _miss(self, room: Room, seconds: float) -> str:
        loop, off = self.rig.loop, math.dist(self.rig.simulator.position, room.goal)
        if loop.state is State.FAULT:
            return str(loop.fault)
        if not self._has_goal:
            return ""
        if loop.activity != "arrived":
            return f"it is {off:.2f} m from its goal after {seconds:.0f} s"
        believed = math.dist(loop.last.signals["base_pos"], room.goal) if loop.last else 0.0
        return f"it stops {off:.2f} m from its goal, misled by its odometry" * (off > believed + TOLERANCE)

    def _note_physics(self, trace: Trace) -> None:
        pass

    def _note_step(self, trace: Trace, step: Step) -> None:
        assert isinstance(step.command, TwistCommand)
        trace.target.append(np.array(step.command))
        trace.position.append(self.rig.simulator.position)
