"""Opening the source of `neighbors` and `obstacles`."""

import contextlib
import importlib.util
from collections.abc import Iterator

from robotrl.errors import InputError
from robotrl.runtime.driver import Setup
from robotrl.runtime.signals import SURROUNDINGS
from robotrl.runtime.surroundings import Surroundings


@contextlib.contextmanager
def open_surroundings(setup: Setup) -> Iterator[list[Surroundings]]:
    """One sense, or none for a policy that reads neither."""
    if wanted := [name for name in SURROUNDINGS if name in setup.perceived]:
        with contextlib.closing(_source(setup, wanted[0])) as sense:
            yield [sense]
    else:
        yield []


def _source(setup: Setup, signal: str) -> Surroundings:
    if (setup.profile.nearby.source or ("driver" if setup.profile.driver == "sim" else "ros")) == "driver":
        return Surroundings(setup)
    if importlib.util.find_spec("rclpy") is None:
        advice = "source ROS 2, or if the robot is alone in an empty space, put nearby: {source: driver} in the profile"
        raise InputError(f"the policy reads {signal}, which come as a ROS topic, and there is no rclpy: {advice}")
    from robotrl.drivers.ros.surroundings import RosSurroundings

    return RosSurroundings(setup)
