"""The settings of `distill --camera`."""

from dataclasses import dataclass
from typing import Annotated

from robotrl.errors import InputError
from robotrl.networks.locator import LANDMARKS
from robotrl.networks.planner import PlannerSettings
from robotrl.networks.vision import DEPTH, PictureSize, Vision
from robotrl.robots.cameras import camera_name
from robotrl.robots.description import Robot
from robotrl.settings import Bounds, Checked, Count, Fraction, NonNegative, Positive, Seed
from robotrl.tasks.randomization import Variation
from robotrl.tasks.task import Task


@dataclass(frozen=True, kw_only=True)
class CameraRecipe(Checked):
    task: Task
    randomize: Variation
    camera: tuple[str, ...] = ()
    """Cameras of the robot.yaml; with no name, its first. One gives `image`, and several give `image_<name>`."""
    colour: bool = True
    depth: bool = False
    """Read `depth`, of one camera."""
    size: PictureSize = (48, 48)
    """Height and width of each picture."""
    network: PlannerSettings = PlannerSettings(model="gaussian", chunk=1)
    steps: Count = 300_000
    """Control steps over all worlds, rounded up to whole rollouts."""
    envs: Annotated[int, Bounds(2, 100_000)] = 128
    batch: Annotated[int, Bounds(1, 10_000)] = 16
    """Pictures in an update."""
    reuse: Annotated[Positive, Bounds(high=100)] = 0.5
    """Times that a picture is learned from, on average."""
    learning_rate: Annotated[Positive, Bounds(high=1)] = 3e-3
    """It falls to zero along a cosine."""
    teacher_share: Fraction = 0.3
    """Of the training, over which the teacher hands the worlds over to the student."""
    action_noise: NonNegative = 0.1
    """Added to what is carried out, in largest steps."""
    seed: Seed = 0
    sim: str | None = None
    """mujoco, warp or genesis; by default the fastest that is usable."""
    device: str | None = None
    max_contacts: Count | None = None

    def vision(self, robot: Robot) -> Vision:
        names = [camera_name(robot.cameras, name, robot.name) for name in self.camera or ("",)]
        if not (self.colour or self.depth) or (self.depth and len(names) > 1):
            raise InputError("a student reads the colour of each camera, or the colour, the depth or both of one")
        signals = tuple(f"image_{name}" for name in names)
        if len(names) == 1:
            signals = ("image",) * self.colour + (DEPTH,) * self.depth
        return Vision(signals, names[0], self.size, keypoints=LANDMARKS, locates=True)
