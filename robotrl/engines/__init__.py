"""Simulators behind one protocol, and the choice among them."""

import importlib.util
import re
import sys

import torch

from robotrl.engines.gpus import nvidia_gpu
from robotrl.engines.light import LightEngine
from robotrl.engines.limits import refusal, require_support
from robotrl.engines.planar import PlanarEngine
from robotrl.engines.protocol import Engine
from robotrl.engines.rotors import RotorEngine
from robotrl.errors import InputError, unknown
from robotrl.robots.description import GYM
from robotrl.robots.furniture import Furniture
from robotrl.robots.scene import Scene

ENGINES = ("mujoco", "warp", "genesis", "light")
# In order of preference: each is an extra of that name, with its title and its module.
GPU_ENGINES = {"warp": ("MuJoCo Warp", "mujoco_warp"), "genesis": ("Genesis", "genesis")}
LIGHT_KINDS = ("multirotor", "wheeled")  # of robot
CPU = torch.device("cpu")


def missing(engine: str) -> str | None:
    """What stops an engine from being used here, if anything does."""
    if engine not in ENGINES:
        raise unknown("engine", engine, ENGINES)
    if engine in GPU_ENGINES and importlib.util.find_spec(GPU_ENGINES[engine][1]) is None:
        return f"{GPU_ENGINES[engine][0]} is not installed: in robotrl's folder, run pip install '.[{engine}]'"
    return None


def installed(kind: str) -> tuple[str, ...]:
    """The engines here that can simulate that `kind` of robot, with `mujoco` first."""
    return tuple(name for name in ENGINES if not missing(name) and (name != "light" or kind in LIGHT_KINDS))


def choose(engine: str | None, device: str | None, kind: str = "") -> tuple[str, torch.device]:
    """The engine and the device, each the fastest usable one for that `kind` of robot where it is not named."""
    if engine is None and kind in LIGHT_KINDS:
        engine = "light"
    if engine is not None and (problem := missing(engine)):
        raise InputError(problem)
    for_gpu = engine or next((name for name in GPU_ENGINES if not missing(name)), "mujoco")
    if device is None:
        device = "cuda" if torch.cuda.is_available() and for_gpu != "mujoco" else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d{1,2})?", device):
        raise unknown("device", device, ("cpu", "cuda"))
    if device == "cpu":
        return engine or "mujoco", CPU
    index = int(device.partition(":")[2] or 0)
    if index >= torch.cuda.device_count():
        raise InputError(
            f"--device {device}: torch {torch.__version__} finds {torch.cuda.device_count()} CUDA GPUs here"
        )
    return for_gpu, torch.device("cuda", index)


def simulates_on_gpu(engine: str | None, device: str | None, kind: str) -> bool:
    """Whether `choose` puts the physics on a GPU. What it refuses is left for the caller that needs the engine."""
    if kind == GYM or not torch.cuda.is_available():
        return False
    try:
        name, chosen = choose(engine, device, kind)
    except InputError:
        return False
    return name != "mujoco" and chosen.type == "cuda"


def gpu_hint(engine: str | None, device: str | None, kind: str = "") -> str | None:
    """What to install, if that is all that keeps `choose` from simulating on this machine's NVIDIA GPU."""
    if engine == "mujoco" or device == "cpu":
        return None
    needs = []
    if not torch.cuda.is_available():
        needs.append(f"install a CUDA build of torch that suits its driver (this is {torch.__version__})")
    if engine is None and kind not in LIGHT_KINDS and all(map(missing, GPU_ENGINES)):
        needs.append("run pip install '.[warp]' in robotrl's folder")
    if needs and (gpu := nvidia_gpu()):
        return f"To simulate on this machine's {gpu}, {' and '.join(needs)}."
    return None


def make_engine(
    name: str, scene: Scene, worlds: int, control_hz: float, device: torch.device = CPU, max_contacts: int | None = None
) -> Engine:
    """`device` is where a GPU engine runs; the `mujoco` engine is always on the CPU."""
    if problem := missing(name):
        raise InputError(problem)
    timestep = scene.model.opt.timestep
    substeps = round(1 / (control_hz * timestep))
    if abs(substeps * timestep * control_hz - 1) > 1e-6:
        raise InputError(f"a control period of 1/{control_hz:g} s is not a whole number of {timestep:g} s time steps")
    require_support(name, scene)
    if name == "light":
        if (robot := scene.robot).kind not in LIGHT_KINDS:
            raise InputError(f"the light engine is for multirotors and wheels, not {robot.name}: use --sim mujoco")
        if robot.kind == "wheeled":
            return PlanarEngine(scene, worlds, 1 / control_hz, device)
        return LightEngine(scene, worlds, substeps, device)
    if isinstance(scene.ground, Furniture) and scene.ground.parked:
        if name != "mujoco":
            raise refusal(name, "a room of its own in each world")
        from robotrl.engines.furnished import FurnishedEngine

        return FurnishedEngine(scene, worlds, substeps)
    if scene.robot.craft is not None:
        return RotorEngine(_general_engine(name, scene, worlds, 1, device, max_contacts), substeps)
    return _general_engine(name, scene, worlds, substeps, device, max_contacts)


def _general_engine(
    name: str, scene: Scene, worlds: int, substeps: int, device: torch.device, max_contacts: int | None
) -> Engine:
    if name == "warp":
        from robotrl.engines.warp import WarpEngine

        return WarpEngine(scene, worlds, substeps, device, max_contacts)
    if name == "genesis":
        if "genesis" not in sys.modules:
            print("Starting Genesis. The first time, it takes a few minutes to compile.", file=sys.stderr)
        from robotrl.engines.genesis.engine import GenesisEngine

        return GenesisEngine(scene, worlds, substeps, device, max_contacts)
    from robotrl.engines.mujoco import MujocoEngine

    return MujocoEngine(scene, worlds, substeps)
