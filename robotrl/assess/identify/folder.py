"""The robot folder that a fit gives."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import yaml

from robotrl.assess.identify.fitting import Estimate
from robotrl.assess.identify.model import Model
from robotrl.files import read_yaml, write_atomically
from robotrl.robots.description import Robot

PREFACE = "# Fitted to a log by `robotrl identify`. The report beside this file says how well.\n"


def write_robot(out: Path, model: Model, estimates: Sequence[Estimate]) -> None:
    """A copy of the robot, with what the log has determined, and with training's ranges centred on that."""
    robot = model.robot
    source, *others = robot.files()
    description = {key: value for key, value in read_yaml(source).items() if value is not None}
    found = {estimate.parameter: estimate.value for estimate in estimates if estimate.interval is not None}
    xml = model.record(found, description)
    for path in others:
        target = out / path.relative_to(robot.folder)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)
    if xml is not None:
        write_atomically(out / robot.xml.name, xml.encode())
    text = yaml.safe_dump(description, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    write_atomically(out / source.name, (PREFACE + text).encode())
    Robot(out)  # refuses it now, if ever
