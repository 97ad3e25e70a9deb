"""The physics of the ROS `sim` node, as a child process, since ROS's own Python seldom has mujoco.

Each line read is a JSON request, answered by one line: the robot's state, or {"error": why} and the end.
The first request is a `Scene`, and the rest are `Request`s. It ends when its input does.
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
from robotrl.assess.simulator import Simulator, Start
from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.runtime.driver import JointCommand
from robotrl.runtime.flight_driver import RateCommand, RotorCommand
from robotrl.runtime.rotations import rotation_matrix
from robotrl.settings import from_mapping


@dataclass(frozen=True)
class Scene:
    robot: str
    model: Path | None
    start: Start
    cube: bool = True  # for an arm


@dataclass(frozen=True)
class Request:
    seconds: float = 0.0
    command: list[list[float]] | None = None  # rows: position, velocity, kp, kd
    reset: bool = False
    rates: list[float] | None = None  # for a multirotor: three body rates, and the thrust in newtons
    rotors: list[float] | None = None  # or the thrust of each rotor


def serve(requests: Iterator[str], answers: TextIO) -> int:
    def answer(values: dict[str, Any]) -> None:
        print(json.dumps(values), file=answers, flush=True)

    try:
        scene = from_mapping(Scene, json.loads(next(requests)), "the sim node's parameters")
        simulator = _open(scene)
    except InputError as error:
        answer({"error": str(error)})
        return 2
    answer(_parts(simulator) | _state(simulator))
    for line in requests:
        request = Request(**json.loads(line))
        if request.reset:
            simulator.reset(scene.start)
        _command(simulator, request)
        simulator.step(request.seconds)
        answer(_state(simulator))
    return 0


def _open(scene: Scene) -> Simulator | Drone:
    robot = load_robot(scene.robot)
    if robot.craft:
        return Drone(robot, scene.model)
    return Simulator(robot, scene.model, start=scene.start, cube=scene.cube and robot.kind == "arm")


def _parts(simulator: Simulator | Drone) -> dict[str, Any]:
    if isinstance(simulator, Drone):
        return {"rotors": len(simulator.thrusts)}
    robot = simulator.robot
    return {"joints": robot.joints, "kp": robot.kp.tolist(), "kd": robot.kd.tolist()}


def _command(simulator: Simulator | Drone, request: Request) -> None:
    if isinstance(simulator, Simulator):
        if request.command:
            simulator.command(JointCommand(*np.array(request.command)))
    elif request.rates:
        simulator.command(RateCommand(np.array(request.rates[:3]), request.rates[3], math.nan))
    elif request.rotors:
        simulator.command(RotorCommand(np.array(request.rotors)))


def _state(simulator: Simulator | Drone) -> dict[str, Any]:
    arrays = simulator.signals()
    if isinstance(simulator, Simulator):
        arrays["torque"] = simulator.torque
    if simulator.robot.floating:
        arrays["body_vel"] = simulator.base_vel @ rotation_matrix(simulator.base_quat)
    return {name: values.tolist() for name, values in arrays.items()}


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the node's to handle
    # MuJoCo prints its warnings on standard output.
    private_output = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.exit(serve(sys.stdin, private_output))
