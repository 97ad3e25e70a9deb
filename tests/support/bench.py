"""An engine on a test bench, and small robots for it."""

import dataclasses

import torch

from robotrl.engines import make_engine
from robotrl.engines.protocol import Pose, Rows
from robotrl.robots.description import load_robot
from robotrl.tasks.dice import Dice
from robotrl.tasks.randomization import NO_RANDOMIZATION

WORLDS, CONTROL_HZ = 3, 50
PENDULUM = """<mujoco><worldbody><body pos="0 0 1">
  <body name="rod"><joint name="swing" axis="0 1 0"/><site name="tool"/>
    <inertial pos="0 0 -0.5" mass="1" diaginertia="1e-6 1e-6 1e-6"/>
    <geom name="bob" pos="0 0 -0.5" size="0.01"/>
  </body>
</body></worldbody></mujoco>"""


def pendulum(folder, *edits, more="", kp=0.0, kd=0.0):
    """A point mass on a rod. Each edit is an old and a new text of its MJCF, and `more` goes into its YAML."""
    xml = PENDULUM
    for old, new in edits:
        assert old in xml
        xml = xml.replace(old, new, 1)
    (folder / "robot.xml").write_text(xml)
    motor = f"default_pos: 0.1, kp: {kp}, kd: {kd}, action_scale: 1, max_torque: 50, max_speed: 10"
    (folder / "robot.yaml").write_text(
        "name: pendulum\nkind: arm\nsignals: [joint_pos]\ntool: tool\nworkspace: [[0.1, 0.2], [0, 0.1], [0, 1]]\n"
        f"joints: {{swing: {{{motor}}}}}\n{more}"
    )
    return load_robot(folder)


def present(state):
    return {name: values for name, values in vars(state).items() if values is not None}


class Bench:
    """An engine with robots that start alike."""

    def __init__(self, scene, name, device, **options):
        self.engine = make_engine(name, scene, WORLDS, CONTROL_HZ, torch.device(device), **options)
        self.device, self.robot = self.engine.device, scene.robot
        self.default = self.rows_of(self.robot.default_joint_pos.tolist())

    def rows_of(self, values, count=WORLDS):
        return torch.tensor([values] * count, dtype=torch.float32, device=self.device)

    def choose(self, *worlds):
        mask = torch.tensor([world in worlds for world in range(WORLDS)], device=self.device)
        return Rows(mask, self.engine.sparse_rows)

    def start(
        self,
        height=None,
        quat=(1, 0, 0, 0),
        vel=(0, 0, 0),
        gyro=(0, 0, 0),
        worlds=range(WORLDS),
        over=(0, 0),
        **changes,
    ):
        rows, joints = self.choose(*worlds), len(self.robot.joints)
        position = (*over, height or self.robot.standing_height)
        values = (position, quat, vel, gyro, self.robot.default_joint_pos.tolist(), [0] * joints)
        self.engine.reset(rows, Pose(*(self.rows_of(value, rows.count) for value in values)))
        parameters = NO_RANDOMIZATION.draw(Dice(0, self.device), rows.count, joints)
        for name, value in changes.items():
            usual = getattr(parameters, name)
            setattr(parameters, name, torch.full_like(parameters.friction if usual is None else usual, value))
        self.engine.set_parameters(rows, parameters)

    def run(self, steps, offset=0.0):
        for _ in range(steps):
            state = self.engine.step((self.default + offset)[:, None].expand(-1, self.engine.substeps, -1))
        return dataclasses.replace(state, **{name: value.cpu().clone() for name, value in present(state).items()})

    def lunge(self, **changes):
        """Where a shove and a step in every target leave the robot: every parameter has a say in that."""
        # Pressed in a little, or rounding would decide whether the feet touch.
        self.start(height=self.robot.standing_height - 0.001, vel=(0.3, 0.2, 0), **changes)
        state = self.run(8, offset=0.15)
        return torch.cat([state.base_pos, state.base_quat, state.joint_pos], dim=1)[0]
