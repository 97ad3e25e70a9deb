"""Which nodes a swarm needs. The launch file only starts them: XML has no loops, and this needs no launch system."""

import math
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from robotrl.errors import InputError

MOST_DRONES = 32
SPACING, LEAST_RADIUS = 0.8, 1.0  # metres, of the circle on which simulated drones start
# Each with its default and its description.
ARGUMENTS = {
    "drones": ("3", "How many to simulate"),
    "profiles": ("", "A profile for each real drone, with spaces between; nothing is simulated then"),
    "policy": ("crazyflie-swarm", "A policy file, a run folder or a shipped name"),
    "namespace": ("", "Round the whole swarm"),
    "log": ("", "A folder, in which each drone has one for its MCAP logs"),
    "dry_run": ("false", "Read and infer, and never arm"),
    "remote": ("false", "Allow a link that can be lost between the nodes and the motors"),
    "places": ("", "Simulated: X,Y of each drone, with spaces between; by default on a circle"),
    "pillars": ("", "Simulated: X,Y,RADIUS of each, with spaces between"),
    "profile": ("ros", "Simulated: the profile of every drone"),
    "python": ("", "Simulated: the Python that has mujoco"),
}


class Planned(NamedTuple):
    executable: str
    namespace: str
    parameters: dict[str, object]
    remappings: dict[str, str]


def plan(given: Mapping[str, str]) -> list[Planned]:
    """`given` has a text for each of ARGUMENTS."""
    try:
        profiles = shlex.split(given["profiles"])
    except ValueError as error:
        raise InputError(f"profiles: {error}") from error
    simulated, count = not profiles, len(profiles) or (int(given["drones"]) if given["drones"].isdecimal() else 0)
    if not 1 <= count <= MOST_DRONES:
        raise InputError(f"a swarm has 1 to {MOST_DRONES} drones, not {len(profiles) or given['drones']}")
    outer = f"/{given['namespace'].strip('/')}".rstrip("/")
    shared = {topic: f"{outer}/{topic}" for topic in ("neighbors", "obstacles")} | {"/clock": f"{outer}/clock"}
    common = {name: _truth(given, name) for name in ("dry_run", "remote")}
    common |= {"use_sim_time": simulated}
    nodes = []
    for name, profile in zip(drone_names(count), profiles or [given["profile"]] * count, strict=True):
        own = {"policy": given["policy"], "profile": profile, "log": given["log"] and f"{given['log']}/{name}"}
        nodes.append(Planned("policy", f"{outer}/{name}", common | own | {"expected_neighbors": count - 1}, shared))
    if simulated:
        world = {name: given[name] for name in ("policy", "places", "pillars", "python")}
        pace = {"drones": count, "publish_clock": True, "max_command_age": 0.01}
        nodes.append(Planned("sim", outer or "/", {**world, **pace}, shared))
    return nodes


def drone_names(count: int) -> list[str]:
    return [f"drone_{number}" for number in range(1, count + 1)]


def circle(count: int) -> list[tuple[float, ...]]:
    """Anticlockwise from the x axis. A robot that is alone is at the centre."""
    radius = max(LEAST_RADIUS, SPACING * count / math.tau) * (count > 1)
    return [(radius * math.cos(math.tau * i / count), radius * math.sin(math.tau * i / count)) for i in range(count)]


def rows_of(text: str, width: int, name: str) -> list[tuple[float, ...]]:
    rows = []
    for word in text.split():
        try:
            rows.append(tuple(map(float, word.split(","))))
        except ValueError:
            rows.append(())
        if len(rows[-1]) != width or not all(map(math.isfinite, rows[-1])):
            raise InputError(f"each of {name} is {width} numbers with only commas between, not {word[:60]!r}")
    return rows


def _truth(given: Mapping[str, str], name: str) -> object:
    if (word := given[name].lower()) not in ("true", "false"):
        raise InputError(f"{name} is true or false, not {given[name]!r}")
    return word == "true"
