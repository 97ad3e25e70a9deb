"""Train robot policies in parallel simulation, export them to ONNX, and run them through ROS 2.

The names below are the public API, which later versions keep working. All else in the package is private.
Each is imported when it is first used, so a robot needs only the packages of those that it uses.
"""

import importlib
from typing import Any

__version__ = "0.1.0"

# Each module's public names.
_PUBLIC = {
    # Commands: a function from its settings to an Outcome
    "commands": ("Outcome",),
    "errors": ("InputError",),
    "commands.list": ("list_all", "ListSettings"),
    "commands.import": ("import_robot", "ImportSettings"),
    "commands.train": ("train", "TrainSettings"),
    "commands.record": ("record", "RecordSettings"),
    "commands.recording": ("RecordingSettings",),
    "commands.imitate": ("imitate", "ImitateSettings"),
    "commands.finetune": ("finetune", "FinetuneSettings"),
    "commands.improve": ("improve", "ImproveSettings"),
    "commands.distill": ("distill", "DistillSettings", "StudentSettings", "CameraSettings"),
    "commands.adopt": ("adopt", "AdoptSettings"),
    "commands.export": ("export_c", "ExportSettings"),
    "commands.eval": ("evaluate", "EvalSettings"),
    "commands.play": ("play", "PlaySettings"),
    "commands.check": ("check", "CheckSettings"),
    "commands.run": ("run", "RunSettings"),
    "commands.calibrate": ("calibrate", "CalibrateSettings"),
    "commands.bench": ("bench", "BenchSettings"),
    "commands.identify": ("identify", "IdentifySettings"),
    "commands.repeat": ("repeat", "RepeatSettings"),
    "commands.compare": ("compare", "CompareSettings"),
    "settings": ("from_mapping", "Positive"),
    # Running a policy file, and drivers
    "runtime.policy": ("Policy",),
    "runtime.profile": ("load_profile",),
    "runtime.loop": ("ControlLoop", "ManualClock"),
    "runtime.recorder": ("Recorder",),
    "runtime.driver": ("Driver", "Setup", "Reading", "JointCommand"),
    "runtime.flight_driver": ("FlightDriver", "RateCommand", "RotorCommand"),
    "drivers": ("open_driver",),
    "drivers.controller": ("open_controller",),
    "assess.simulator": ("Simulator",),
    # Tasks, and what your own is made of
    "tasks.task": ("Task",),
    "tasks.walk": ("Walk",),
    "tasks.terrain.rough": ("Rough",),
    "tasks.mimic.task": ("Mimic",),
    "tasks.skill": ("Skill", "Beat", "Posture", "beat", "risen"),
    "tasks.arm.task": ("ArmTask",),
    "tasks.arm.reach": ("Reach",),
    "tasks.arm.push": ("Push",),
    "tasks.arm.pick": ("Pick",),
    "tasks.flight.hover": ("Hover",),
    "tasks.flight.track": ("Track",),
    "tasks.swarm.task": ("Swarm",),
    "tasks.navigation.navigate": ("Navigate",),
    "tasks.navigation.crowd": ("Crowd",),
    "tasks.world": ("World",),
    "tasks.scaling": ("LENGTH",),
    "networks.observe": ("Term", "ReadingTerm"),
    "robots.symmetry": ("Mirror", "SCALAR", "TWIST"),
    # Gymnasium
    "tasks.vector_env": ("TaskVectorEnv", "TaskEnv"),
    # Robots and engines
    "robots.description": ("Robot", "load_robot"),
    "robots.reading": ("read_model",),
    "robots.scene": ("training_scene", "full_scene"),
    "robots.ground": ("HeightField",),
    "engines": ("make_engine",),
    # Data sets
    "learn.datasets.reader": ("open_dataset",),
    "learn.datasets.writer": ("DatasetWriter",),
}
# Those whose own name is taken here, by a subpackage or by another of these.
_RENAMED = {"export_c": "export", "ReadingTerm": "Reading"}
_HOMES = {name: module for module, names in _PUBLIC.items() for name in names}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'robotrl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"robotrl.{_HOMES[name]}"), _RENAMED.get(name, name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
