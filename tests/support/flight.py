"""Multirotors for tests."""

import math
import shutil

import torch

from robotrl.engines import make_engine
from robotrl.engines.protocol import Parameters, Pose, Rows
from robotrl.robots.description import load_robot
from robotrl.robots.scene import training_scene

CRAZYFLIE = load_robot("crazyflie")
CHANGES = {
    "mass_scale": 1.5,
    "payload": 0.01,
    "com_offset": (0.0002, -0.0003, 0),
    "motor_strength": (1.0, 0.97, 1.0, 1.02),
    "lag_scale": 0.4,
    "drag_scale": 3.0,
    "wind": (2.0, -1.0, 0.5),
}


def edited_crazyflie(tmp_path, *edits):
    """Each edit is an old and a new text, in whichever of the two files has it."""
    folder = shutil.copytree(CRAZYFLIE.folder, tmp_path / "robot")
    for old, new in edits:
        (path,) = [path for path in folder.iterdir() if old in path.read_text()]
        path.write_text(path.read_text().replace(old, new))
    return folder


def hexacopter(tmp_path):
    angles = [math.radians(30 + 60 * number) for number in range(6)]
    sites = "".join(
        f'<site name="h{i}" pos="{0.05 * math.cos(a)} {0.05 * math.sin(a)} 0"/>' for i, a in enumerate(angles)
    )
    rotors = ", ".join(f"h{i}: {'ccw' if i % 2 else 'cw'}" for i in range(6))
    edits = ("<freejoint/>", "<freejoint/>" + sites), ("m1: ccw, m2: cw, m3: ccw, m4: cw", rotors)
    return load_robot(edited_crazyflie(tmp_path, *edits))


class Flyer:
    """An engine with two vehicles that start alike."""

    def __init__(self, name, device="cpu", robot=CRAZYFLIE, scene=None, timestep=0.005):
        self.engine = make_engine(name, scene or training_scene(robot, timestep), 2, 50, torch.device(device))
        self.craft, self.device = robot.craft, self.engine.device
        self.hover = torch.tensor(self.craft.hover_thrusts, dtype=torch.float32, device=self.device)

    def start(self, height=5.0, quat=(1, 0, 0, 0), vel=(0, 0, 0), gyro=(0, 0, 0), mask=(True, True), **changes):
        rows = Rows(torch.tensor(mask, device=self.device), self.engine.sparse_rows)

        def repeated(values):
            return torch.tensor([values] * rows.count, dtype=torch.float32, device=self.device)

        speed = repeated((self.hover / self.craft.propulsion.max_thrust).sqrt().tolist())
        self.engine.reset(rows, Pose(*map(repeated, ((0, 0, height), quat, vel, gyro, (), ())), rotor_speed=speed))
        changes = {name: repeated(value) for name, value in changes.items()}
        self.engine.set_parameters(rows, Parameters.of_multirotor(torch.ones_like(speed), **changes))
        return self

    def run(self, seconds, shares=1.0):
        """`shares` are of each rotor's thrust at hover. Returns the position, attitude, velocity and body rates."""
        thrusts = self.hover * torch.tensor(shares, device=self.device)
        self.state = state = self.engine.step(thrusts.expand(2, round(seconds * 50) * self.engine.substeps, -1))
        return torch.cat([state.base_pos, state.base_quat, state.base_vel, state.base_gyro], dim=1).cpu()
