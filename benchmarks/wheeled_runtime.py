"""What the stop short of obstacles does to a wheeled policy, in the real control loop on MuJoCo.

    python benchmarks/wheeled_runtime.py journeys turtlebot3-navigate --rooms 100
    python benchmarks/wheeled_runtime.py charges turtlebot3-navigate --rooms 60

`journeys` drives the same rooms with the stop and without it. In `charges` the policy's answers are replaced by full
speed ahead, full speed astern, and twists drawn at random.
"""

import argparse
import dataclasses
from typing import NamedTuple

import numpy as np

from robotrl.assess.check.driving import Driving
from robotrl.assess.check.rig import Subject
from robotrl.assess.lockstep import Conditions
from robotrl.assess.premises import Room
from robotrl.robots.description import robot_of_policy
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import load_profile

SEED = 3_000_000_000
CONDITIONS = Conditions(delay=0.05, noise=1.0)
CHARGE_SECONDS = 25.0


def course_of(subject: Subject, stops_short: bool) -> Driving:
    driving = dataclasses.replace(subject.profile.driving, stops_short=stops_short)
    return Driving(
        dataclasses.replace(subject, profile=dataclasses.replace(subject.profile, driving=driving)), CONDITIONS, False
    )


class Outcome(NamedTuple):
    success: bool
    touched: bool
    jostled: bool
    gave_up: bool
    held: bool
    seconds: float


def drive(course: Driving, room: Room) -> Outcome:
    rover, loop, activities = course.rig.simulator, course.rig.loop, []
    loop.hooks[:] = [lambda _: activities.append(loop.activity)]
    fatal, miss = course.journey(room)
    loop.estop(), course.rig.tick(), loop.reset()
    held, success = any(one.startswith("held") for one in activities), not (fatal or miss or rover.jostled)
    return Outcome(success, rover.touched, rover.jostled, "no_progress" in miss, held, rover.time)


def journeys(subject: Subject, count: int) -> None:
    """Each room is seeded, so one in which the robot was never held back need not be driven again."""
    guarded, bare = course_of(subject, True), course_of(subject, False)
    rooms = subject.premises.draw(guarded.rig.simulator.drive.radius, SEED, count)
    first = [drive(guarded, room) for room in rooms]
    second = [drive(bare, room) if outcome.held else outcome for room, outcome in zip(rooms, first, strict=True)]
    both = [one.success and other.success for one, other in zip(first, second, strict=True)]
    for label, outcomes in (("with the stop", first), ("without", second)):
        sums, seconds = Outcome(*np.sum(outcomes, axis=0)), np.array(outcomes)[both, -1].mean()
        print(
            f"{label}: of {count} rooms, {sums.success:.0f} arrive untouched; {sums.touched:.0f} touch furniture and "
            f"{sums.jostled:.0f} a person; {sums.gave_up:.0f} give up; held back in {sums.held:.0f}; "
            f"a mean of {seconds:.1f} s where both arrive"
        )


def charges(subject: Subject, count: int) -> None:
    chassis, random, subject = subject.policy.manifest.chassis, np.random.default_rng(0), subject.alone()
    most, twist = np.array([chassis.max_speed, chassis.max_turn_rate], np.float32), np.zeros(2, np.float32)
    subject.policy.step = lambda _: {"base_twist": twist[None]}
    for stops_short in (True, False):
        rig, gaps, touches = course_of(subject, stops_short).rig, [], 0
        rover, loop = rig.simulator, rig.loop
        for number, room in enumerate(rover.premises.draw(rover.drive.radius, SEED, count)):
            rover.enter(room), rig.tick(), loop.set_goal((0, 25, 0))
            assert rig.start().success
            least, twist[:] = np.inf, most * [(1, 0), (-1, 0), (1, 0)][number % 3]
            while rover.time < CHARGE_SECONDS and not rover.touched:
                if number % 3 == 2 and random.random() < 0.15:
                    twist[:] = most * (random.choice([1, 1, 1, -1]), random.uniform(-1, 1) ** 3)
                rig.tick()
                least = min(least, rover.gap)
            gaps.append(least)
            touches += rover.touched
            loop.estop(), rig.tick(), loop.reset()
        spread = f"least {100 * min(gaps):.1f} cm, median {100 * np.median(gaps):.1f} cm"
        print(f"stops_short {stops_short}: {touches} of {count} touch; the disc's gap: {spread}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mode", choices=["journeys", "charges"])
    parser.add_argument("policy")
    parser.add_argument("--rooms", type=int, default=100)
    parser.add_argument("--profile", default="turtlebot3")
    arguments = parser.parse_args()
    policy = Policy(arguments.policy)
    robot = robot_of_policy(policy.path, policy.manifest.robot)
    {"journeys": journeys, "charges": charges}[arguments.mode](
        Subject(policy, robot, load_profile(arguments.profile)), arguments.rooms
    )
