"""From a log of any format to the model of its robot, and the windows in which that model holds."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

from robotrl.assess.identify.bags import SUFFIXES, read_bags
from robotrl.assess.identify.flying import Flying
from robotrl.assess.identify.jointed import Jointed
from robotrl.assess.identify.model import Model
from robotrl.assess.identify.tables import read_table
from robotrl.assess.identify.windows import COMMANDS, Sample, Selection, select
from robotrl.errors import InputError
from robotrl.robots.description import Robot

KINDS = ("arm", "legged", "multirotor")
FEWEST_WINDOWS = 8


def read_log(path: Path, robot: Robot, topics: Mapping[str, str]) -> Iterator[Sample]:
    if path.is_dir() or (path.suffix in SUFFIXES and path.exists()):
        return read_bags(path, robot, topics)
    return read_table(path, robot)


def open_log(path: Path, robot: Robot, topics: Mapping[str, str], each_joint: bool) -> tuple[Model, Selection]:
    if robot.kind not in KINDS:
        raise InputError(f"identify fits arms, legged robots and multirotors, and {robot.name} is {robot.kind}")
    samples, newest = read_log(path, robot, topics), dict[str, Sample]()
    for sample in samples:  # gains may have been sent only once, before any command
        newest[sample.name] = sample
        if sample.name in COMMANDS:
            break
    else:
        wanted = "rotor thrusts or body rates" if robot.craft else "targets for the joints"
        raise InputError(f"{path} holds no {wanted}; docs/identify.md lists the topics and columns that are read")
    model = Flying(robot, sample.name == "body_rate_target") if robot.craft else Jointed(robot, each_joint)
    earlier = sorted(newest.values(), key=lambda sample: sample.time)
    found = select(itertools.chain(earlier, samples), model.layout, model.objection)
    if found.usable < FEWEST_WINDOWS:
        span = model.layout.span
        causes = "".join(f"; for {count * span:g} s {cause}" for cause, count in found.left_out.most_common(1))
        raise InputError(
            f"{path} has {found.usable * span:g} s of use, and {FEWEST_WINDOWS * span:g} s are needed{causes}"
        )
    return model, found
