"""One file a command: its settings, and a function from them to an `Outcome`."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    """What a command found: `figures` is what `--json` prints, and `text` what is printed without it."""

    figures: dict[str, Any]
    text: str
    status: int = 0  # 1: a check failed or the robot faulted; 130: interrupted


@dataclass(frozen=True)
class Command:
    """Names within `robotrl.commands.<command>`, which is imported only when the command runs."""

    summary: str
    settings: str
    function: str


COMMANDS = {
    "list": Command("Robots, tasks, shipped policies, and the engines usable here", "ListSettings", "list_all"),
    "train": Command("Train a policy and export it", "TrainSettings", "train"),
    "eval": Command("Score a policy file in simulation", "EvalSettings", "evaluate"),
    "play": Command("Watch a policy in the browser, or film it", "PlaySettings", "play"),
    "check": Command("Say whether a policy is fit to go on its robot, and if not why", "CheckSettings", "check"),
    "run": Command("Run a policy on a robot or a simulator, without ROS", "RunSettings", "run"),
    "calibrate": Command("Find a real robot's joint order, signs, zeros and IMU", "CalibrateSettings", "calibrate"),
}
