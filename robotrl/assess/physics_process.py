"""The physics of the ROS `sim` node, as a child process, since ROS's own Python seldom has mujoco.

Each line read is a JSON request, answered by one line: the robot's state, or {"error": why} and the end.
The first request is a `Scene`, and the rest are `Request`s. It ends when its input does. A list of scenes opens so
many robots, which do not meet; requests and answers are then lists too.
"""

import json
import math
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from robotrl.assess.drone import Drone
from robotrl.assess.filming import Filming
from robotrl.assess.lockstep import Start
from robotrl.assess.premises import Premises
from robotrl.assess.rover import Rover
from robotrl.assess.simulator import Simulator
from robotrl.assess.spinning_lidar import Habit
from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.runtime.driver import JointCommand
from robotrl.runtime.flight_driver import RateCommand, RotorCommand
from robotrl.runtime.mobility import Mounting
from robotrl.runtime.policy import Policy
from robotrl.runtime.rotations import rotation_matrix
from robotrl.runtime.step import TwistCommand
from robotrl.settings import from_mapping

Simulated = Simulator | Drone | Rover


@dataclass(frozen=True)
class Scene:
    robot: str
    model: Path | None
    start: Start
    cube: bool = True  # for an arm
    policy: Path | None = None  # that will control it
    cameras: tuple[str, ...] = ()  # pictures to take besides those that the policy reads
    # For a wheeled robot, as in the `sim` driver's connection:
    room: int = 0
    people: int | None = None
    lidar: Habit = "lds-01"
    mounting: Mounting | None = None


@dataclass(frozen=True)
class Request:
    seconds: float = 0.0
    command: list[list[float]] | None = None  # rows: position, velocity, kp, kd
    reset: bool = False
    rates: list[float] | None = None  # for a multirotor: three body rates, and the thrust in newtons
    rotors: list[float] | None = None  # or the thrust of each rotor
    twist: list[float] | None = None  # for a wheeled robot: its speed and yaw rate


def serve(requests: Iterator[str], answers: TextIO) -> int:
    def answer(values: object) -> None:
        print(json.dumps(values), file=answers, flush=True)

    first = json.loads(next(requests))
    several = isinstance(first, list)
    try:
        scenes = first if several else [first]
        bodies = [_Body(from_mapping(Scene, scene, "the sim node's parameters")) for scene in scenes]
    except InputError as error:
        answer({"error": str(error)})
        return 2
    states = [body.parts() | body.state() for body in bodies]
    answer(states if several else states[0])
    for line in requests:
        asked = json.loads(line) if several else [json.loads(line)]
        states = [body.obey(Request(**request)) for body, request in zip(bodies, asked, strict=True)]
        answer(states if several else states[0])
    return 0


class _Body:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._simulator = scene, _open(scene)
        self._scan_given: object = None
        self._filming = Filming(self._simulator, scene.policy, scene.cameras)

    def parts(self) -> dict[str, Any]:
        simulator = self._simulator
        if isinstance(simulator, Drone):
            return {"rotors": len(simulator.thrusts)}
        if isinstance(simulator, Rover):
            return {"drives": True, "goal": simulator.room.goal.tolist()}
        robot = simulator.robot
        return {"joints": robot.joints, "kp": robot.kp.tolist(), "kd": robot.kd.tolist()}

    def obey(self, request: Request) -> dict[str, Any]:
        if request.reset:
            self._simulator.reset(self._scene.start)
        _command(self._simulator, request)
        self._simulator.step(request.seconds)
        return self.state()

    def state(self) -> dict[str, Any]:
        simulator = self._simulator
        arrays: dict[str, Any] = simulator.signals()
        if isinstance(simulator, Simulator):
            arrays["torque"] = simulator.torque
        if simulator.robot.floating:
            arrays["body_vel"] = simulator.base_vel @ rotation_matrix(simulator.base_quat)
        state = {name: values.tolist() for name, values in arrays.items()} | self._filming.state()
        if isinstance(simulator, Rover):
            state["touched"] = simulator.touched
            if (laser := simulator.lidar.newest) is not None and laser is not self._scan_given:
                self._scan_given, limits = laser, [laser.nearest, laser.farthest]
                state["scan"] = {
                    "ranges": laser.ranges.tolist(),
                    "limits": limits,
                    "first": laser.angles[0],
                    "sweep": laser.sweep,
                }
        return state


def _open(scene: Scene) -> Simulated:
    robot = load_robot(scene.robot)
    if robot.craft:
        return Drone(robot, scene.model)
    if robot.kind == "wheeled" and scene.policy and "base_twist" in (policy := Policy(scene.policy)).outputs:
        premises = Premises.of(policy.manifest).with_people(scene.people)
        return Rover(robot, scene.model, premises=premises, room=scene.room, lidar=scene.lidar, mounting=scene.mounting)
    return Simulator(robot, scene.model, start=scene.start, cube=scene.cube and robot.kind == "arm")


def _command(simulator: Simulated, request: Request) -> None:
    if isinstance(simulator, Simulator):
        if request.command:
            simulator.command(JointCommand(*np.array(request.command)))
    elif isinstance(simulator, Rover):
        if request.twist:
            simulator.command(TwistCommand(*request.twist))
    elif request.rates:
        simulator.command(RateCommand(np.array(request.rates[:3]), request.rates[3], math.nan))
    elif request.rotors:
        simulator.command(RotorCommand(np.array(request.rotors)))


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the node's to handle
    # MuJoCo prints its warnings on standard output.
    private_output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.exit(serve(sys.stdin, private_output))
