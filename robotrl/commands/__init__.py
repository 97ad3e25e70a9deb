"""One file a command: its settings, and a function from them to an `Outcome`."""

import argparse
import importlib
import os
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from robotrl.errors import InputError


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
    takes_ranks: bool = False  # several of torchrun's workers can share it


COMMANDS = {
    "list": Command("Robots, tasks, shipped policies, and the engines usable here", "ListSettings", "list_all"),
    "import": Command("Make a robot folder from a URDF, xacro or MJCF file", "ImportSettings", "import_robot"),
    "train": Command("Train a policy and export it", "TrainSettings", "train", takes_ranks=True),
    "record": Command("Record a simulation or a real arm as a LeRobot data set", "RecordSettings", "record"),
    "imitate": Command("Learn a flow policy from demonstrations", "ImitateSettings", "imitate"),
    "finetune": Command(
        "Improve an imitated policy by reinforcement learning", "FinetuneSettings", "finetune", takes_ranks=True
    ),
    "improve": Command("Improve a policy offline, from a real arm's marked episodes", "ImproveSettings", "improve"),
    "distill": Command("Make a student of a teacher, or of a flow with fewer steps", "DistillSettings", "distill"),
    "adopt": Command("Wrap a policy that was trained elsewhere into a policy file", "AdoptSettings", "adopt"),
    "export": Command("Translate a policy into C, for a microcontroller", "ExportSettings", "export"),
    "eval": Command("Score a policy file in simulation", "EvalSettings", "evaluate"),
    "play": Command("Watch a policy in the browser, or film it", "PlaySettings", "play"),
    "check": Command("Say whether a policy is fit to go on its robot, and if not why", "CheckSettings", "check"),
    "run": Command("Run a policy on a robot or a simulator, without ROS", "RunSettings", "run"),
    "calibrate": Command("Find a real robot's joint order, signs, zeros and IMU", "CalibrateSettings", "calibrate"),
    "bench": Command("Time physics and training on this machine, for each engine", "BenchSettings", "bench"),
    "identify": Command("Fit a robot's description to a log of the real one", "IdentifySettings", "identify"),
    "repeat": Command("Make a run again from its folder, with its own seed or another", "RepeatSettings", "repeat"),
    "compare": Command("Plot runs by steps and by time, with intervals over seeds", "CompareSettings", "compare"),
}

# Other spellings of a command's flags, so that a word that one command takes serves in the others too.
SPELLINGS = {
    "train": {"--motion": "--task.motion", "--learning-rate": "--ppo.learning-rate"},
    "record": {"--camera": "--cameras"},
    "imitate": {
        "--camera": "--cameras",
        "--picture-size": "--pictures.size",
        "--denoise-steps": "--network.denoise-steps",
    },
    "finetune": {"--learning-rate": "--ppo.learning-rate"},
    "improve": {"--validation-share": "--held-out-share"},
    "distill": {"--cameras": "--camera", "--picture-size": "--size"},
    "run": {"--duration": "--seconds"},
}


def module_of(command: str) -> ModuleType:
    try:
        return importlib.import_module(f"robotrl.commands.{command}")
    except ModuleNotFoundError as error:
        raise InputError(f"`robotrl {command}` needs the package {error.name}, which is not installed here") from error


def respelled(command: str, flags: list[str]) -> list[str]:
    """As the command's settings spell them. A shell leaves the `~` of `--out=~/runs` as it is, so that is done here."""
    spellings, words = SPELLINGS.get(command, {}), []
    for name, equals, value in (flag.partition("=") for flag in flags):
        if name.startswith("--") and value.startswith("~/"):
            value = os.path.expanduser(value)  # noqa: PTH111
        words.append(spellings.get(name, name) + equals + value)
    return words


def leading_words(flags: list[str], usage: str, what: str, example: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """For a command whose flags depend on its first words: those words, and the rest."""
    count, usage = len(example), f"robotrl {usage} [flags], as in: robotrl {usage.split()[0]} {' '.join(example)}"
    if flags[:1] in (["-h"], ["--help"]):
        print(f"{usage}\nThe flags depend on {what}. These are for {' '.join(example)}.\n")
        flags = [*example, *flags]
    if len(flags) < count or any(word.startswith("-") for word in flags[:count]):
        raise InputError(f"name {what} first: {usage}")
    return flags[:count], flags[count:]


def early_flags(flags: list[str]) -> argparse.Namespace:
    """Those that decide the defaults of the others."""
    early = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    early.add_argument("--config", type=Path)
    early.add_argument("--out", type=Path)
    early.add_argument("--policy")
    early.add_argument("--robot", nargs="?")
    early.add_argument("--sim")
    early.add_argument("--device")
    early.add_argument("--terrain")
    early.add_argument("--task", "--task-file")
    early.add_argument("--resume", action="store_true")
    try:
        return early.parse_known_args(flags)[0]
    except argparse.ArgumentError as error:
        raise InputError(str(error)) from error


def no_latest_run() -> NoReturn:
    """For a command whose words do not tell which folder it would have made."""
    raise InputError("--resume needs --out, the run to carry on")
