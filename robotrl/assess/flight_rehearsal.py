"""What the programs that simulate a flight controller share."""

import contextlib
from typing import Protocol

from robotrl.assess.airframe import Airframe
from robotrl.assess.drone import Drone
from robotrl.assess.rehearsal import keep_time
from robotrl.errors import InputError
from robotrl.robots.description import load_robot

PERIOD_S = 0.004


class FlightController(Protocol):
    airframe: Airframe

    @property
    def connection(self) -> dict[str, str]: ...

    @property
    def status(self) -> str: ...

    def step(self, seconds: float) -> None: ...

    def close(self) -> None: ...


def simulated_airframe(name: str, mocap: bool = False) -> Airframe:
    robot = load_robot(name)
    if robot.kind != "multirotor":
        raise InputError(f"{name} is not a multirotor")
    drone = Drone(robot)
    return Airframe(drone, drone.multirotor, mocap)


def fly(controller: FlightController, flags: str) -> None:
    """`flags` are those that reach it, less its address."""

    def status() -> str:
        x, y, z = controller.airframe.body.base_pos
        return f"{controller.status}  at {x:+.2f} {y:+.2f} {z:.2f} m"

    with contextlib.closing(controller):
        ((name, address),) = controller.connection.items()
        print(f"A simulated vehicle waits for: {flags} {name}={address}", flush=True)
        keep_time(controller.step, PERIOD_S, status)
