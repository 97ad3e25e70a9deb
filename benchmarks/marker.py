"""How closely the marker tracker finds a cube, what a camera's calibration adds, and what policies make of it.

python -m benchmarks.marker accuracy | calibration | push | pick [--count N] [--cameras 1]

Every picture is 640x480 with a field of view of 45 degrees, from MuJoCo's OpenGL renderer.
"""

import argparse
import contextlib
import dataclasses
import math
import time
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from robotrl.assess.camera_setup.sheet import Sheet
from robotrl.assess.camera_setup.steps import CameraSteps
from robotrl.assess.simulator import SimDriver, Simulator
from robotrl.drivers.cameras.feed import Unusable
from robotrl.drivers.cameras.marker import Tracker
from robotrl.runtime.cameras import Marker, Mount
from robotrl.runtime.driver import Reading
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile
from robotrl.runtime.step import State
from tests.support.calibrator import FOLDED, Calibrator, studio_with_sheet
from tests.support.feetech import cube_and_goal
from tests.support.rigs import QUICK, Rig
from tests.support.studio import CUBE, Studio, like_a_webcam, looking, opengl, views_of_the_cube

FRONT = looking((0.48, 0.0, 0.3), (0.22, 0.0, 0.02))  # 38 cm from the middle of the workspace
SIDE = looking((0.3, 0.33, 0.2), (0.22, 0.0, 0.04))
CLUMSINESS = 0.002  # metres by which a finger misses a corner, along each axis


def spread(errors: list[float]) -> str:
    median, high, worst = 1e3 * np.percentile(errors, [50, 95, 100])
    within = sum(error < 0.005 for error in errors)
    return f"{within} within 5 mm; median {median:.1f} mm, 95% {high:.1f} mm, worst {worst:.1f} mm"


def accuracy(count: int) -> None:
    random, errors, seconds = np.random.default_rng(1), {"rendered": [], "like a webcam": []}, 0.0
    with contextlib.closing(Studio(opengl())) as studio:
        for mount, centre, picture in views_of_the_cube(studio, random, count):
            tracker = Tracker(Marker(), studio.lens, mount)
            for found, seen in zip(errors.values(), (picture, like_a_webcam(picture, random)), strict=True):
                began = time.process_time()
                with contextlib.suppress(Unusable):
                    found.append(math.dist(tracker(seen), centre))
                seconds += time.process_time() - began
    for name, found in errors.items():
        print(f"{name}: found in {len(found)} of {count}, {spread(found)}")
    print(f"{seconds / count / 2 * 1e3:.1f} ms of processor time a picture")


def calibration(count: int) -> None:
    random, errors = np.random.default_rng(1), []
    with contextlib.closing(studio_with_sheet(opengl())) as studio:
        for _ in range(count):
            shown, bent = [], []
            person = Calibrator(studio, FRONT, shown.append, bent.append, random, CLUMSINESS)
            steps = CameraSteps(Sheet(), lambda shown=shown: like_a_webcam(shown[-1], random), person, lambda _: None)
            lens, _ = steps.lens()
            mount, _ = steps.mount(lens, lambda bent=bent: studio.robot.posed(bent[-1]).site("tool").xpos.copy())
            studio.pose(FOLDED)
            for _ in range(5):
                studio.place("cube", centre := (random.uniform(0.16, 0.28), random.uniform(-0.12, 0.12), CUBE / 2))
                picture = like_a_webcam(studio.shoot(FRONT), random)
                errors.append(math.dist(Tracker(Marker(), lens, mount)(picture), centre))
            studio.place("cube", (0, 0, -1))
    print(f"{len(errors)} places after {count} calibrations: {spread(errors)}")


class Filmed:
    """A sense that tracks the cube in a picture of the step before, from the first camera that sees it."""

    def __init__(self, studio: Studio, mounts: list[Mount], random: np.random.Generator) -> None:
        self.arm: Simulator
        self._studio, self._random = studio, random
        self._trackers = {mount: Tracker(Marker(), studio.lens, mount) for mount in mounts}
        self._signals: dict[str, NDArray] = {}
        self._taken_at = self._seen_at = -math.inf

    def added_to(self, reading: Reading, now: float) -> Reading:
        for mount, tracker in self._trackers.items() if self._taken_at > -math.inf else ():
            with contextlib.suppress(Unusable):
                picture = like_a_webcam(self._studio.shoot(mount), self._random)
                self._signals, self._seen_at = {"object_pos": tracker(picture)}, self._taken_at
                break
        pose = self.arm.data.qpos[self.arm.scene.cube.qpos :][:7]
        self._studio.pose(self.arm.joint_pos)
        self._studio.place("cube", pose[:3], pose[3:])
        self._taken_at = now
        others = {name: values for name, values in reading.signals.items() if name != "object_pos"}
        arrived = reading.arrived | {"object_pos": self._seen_at}
        return dataclasses.replace(reading, signals=others | self._signals, arrived=arrived)

    def close(self) -> None:
        pass


def episode(policy: Policy, seed: int, camera: Filmed | None) -> str:
    """By the task's own test of success."""
    task, (cube, goal) = policy.manifest.task_settings, cube_and_goal(policy, seed)
    axes = 2 if policy.manifest.task == "push" else 3
    while math.dist(cube[:2], goal[:2]) < 2 * task["tolerance"]:
        cube, goal = cube_and_goal(policy, seed := seed + 1000)
    rig = Rig(policy, Profile("sim", ramps=QUICK), SimDriver, senses=[camera] if camera else [])
    arm, distances = rig.driver.simulator, []
    arm.place_cube(cube, heading=seed)
    if camera:
        camera.arm = arm
    rig.loop.set_goal(goal)
    rig.tick(2)
    if not (reply := rig.loop.start()).success:
        return reply.message.partition(":")[0]
    while len(distances) < task["episode_seconds"] / rig.loop.period:
        if (step := rig.tick()[0]).state is State.FAULT:
            return step.fault.name
        distances += [math.dist(arm.cube_pos[:axes], goal[:axes])] * (step.state is State.RUNNING)
    return "success" if max(distances[-round(task["hold_seconds"] / rig.loop.period) :]) < task["tolerance"] else "miss"


def closed_loop(task: str, count: int, cameras: int) -> None:
    policy, random = Policy(f"so101-{task}"), np.random.default_rng(1)
    print("from the simulator's position:", dict(Counter(episode(policy, seed, None) for seed in range(count))))
    with contextlib.closing(Studio(opengl(), faces=5)) as studio:
        outcomes = Counter(episode(policy, n, Filmed(studio, [SIDE, FRONT][:cameras], random)) for n in range(count))
        print(f"from {cameras} cameras:", dict(outcomes))


if __name__ == "__main__":
    counts = {"accuracy": 300, "calibration": 6, "push": 10, "pick": 10}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=counts)
    parser.add_argument("--count", type=int)
    parser.add_argument("--cameras", type=int, choices=(1, 2), default=2, help="at the side, and in front too")
    asked = parser.parse_args()
    chosen = {"accuracy": accuracy, "calibration": calibration}.get(asked.measure)
    (chosen or (lambda count: closed_loop(asked.measure, count, asked.cameras)))(asked.count or counts[asked.measure])
