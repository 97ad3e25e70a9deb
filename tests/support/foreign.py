"""Another toolkit in small: untrained networks exported as rsl_rl's are, and its own observation code."""

import warnings
from collections import deque

import mujoco
import numpy as np
import onnx
import torch
import yaml
from torch import nn

JOINTS = [f"{leg}_{part}_joint" for part in ("hip", "thigh", "calf") for leg in ("FR", "FL", "RR", "RL")]
POSE = np.array([-0.1, 0.1, -0.1, 0.1, 0.7, 0.7, 1.0, 1.0, -1.8, -1.8, -1.9, -1.9])
KP = [20.123456 + i for i in range(12)]
TERMS = [
    {"term": "base_ang_vel", "scale": 0.25},
    "projected_gravity",
    {"term": "commands", "scale": [2, 2, 0.25]},
    "dof_pos",
    {"term": "dof_vel", "scale": 0.05},
    "actions",
]
LAYOUT = {
    "robot": "go2",
    "control_hz": 40,
    "command_ranges": [[-0.5, 0.8], [-0.3, 0.3], [-1, 1]],
    "joints": JOINTS,
    "default_pos": POSE.tolist(),
    "kp": KP,
    "kd": {"*": 0.5, "*_calf_joint": 0.7},
    "action_scale": 0.25,
    "observation": TERMS,
}
STEPS, RESET = 60, 35


class Actor(nn.Module):
    def __init__(self, size=45, actions=12, cell=None):
        super().__init__()
        torch.manual_seed(0)
        self.size, self.mean, self.deviation = size, torch.randn(1, size), 0.5 + torch.rand(1, size)
        self.rnn = cell and cell(size, 8, num_layers=2)
        self.mlp = nn.Sequential(nn.Linear(8 if cell else size, 16), nn.ELU(), nn.Linear(16, actions))
        self.memories = {None: "", nn.GRU: "h", nn.LSTM: "hc"}[cell]

    def forward(self, observation, *memory):
        values = (observation - self.mean) / self.deviation
        if self.rnn is None:
            return (self.mlp(values),)
        values, memory = self.rnn(values.unsqueeze(0), memory if len(memory) == 2 else memory[0])
        return (self.mlp(values.squeeze(0)), *(memory if isinstance(memory, tuple) else [memory]))

    def fresh(self):
        return [torch.zeros(2, 1, 8) for _ in self.memories]

    def export(self, path, opset=11, **metadata):
        names = {
            "input_names": ["obs", *(f"{name}_in" for name in self.memories)],
            "output_names": ["actions", *(f"{name}_out" for name in self.memories)],
        }
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            example = (torch.zeros(1, self.size), *self.fresh())
            torch.onnx.export(self, example, path, opset_version=opset, dynamo=False, **names)
        model = onnx.load(path)
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, path)
        return path


def in_body(quat, vector):
    result = np.zeros(3)
    mujoco.mju_rotVecQuat(result, np.array(vector, float), quat * (1, -1, -1, -1))
    return result


def legged_gym_terms(signals, last_action, age):
    return [
        0.25 * signals["imu_gyro"],
        in_body(signals["imu_quat"], (0, 0, -1)),
        signals["velocity_command"] * (2, 2, 0.25),
        signals["joint_pos"] - POSE[: len(last_action)],
        0.05 * signals["joint_vel"],
        last_action,
    ]


def newest(frames):
    return frames[-1]


@torch.no_grad()
def record(actor, terms=legged_gym_terms, stack=newest, fill=1, actions=12, clip=np.inf, scale=0.25, seed=0):
    """`stack` gives the observation's pieces from the last 4 frames, oldest first; `fill` times the first pads them."""
    random, rows = np.random.default_rng(seed), []
    for step in range(STEPS):
        if step in (0, RESET):
            action, memory, frames, began = np.zeros(actions), actor.fresh(), deque(maxlen=4), step
        quat = random.normal(size=4)
        row = {name: random.normal(size=3) for name in ("imu_gyro", "velocity_command", "base_vel")}
        row |= {"imu_quat": quat / np.linalg.norm(quat), "joint_vel": random.normal(0, 5, actions)}
        row["joint_pos"] = POSE[:actions] + random.normal(0, 0.2, actions)
        frame = terms(row, action, step - began)
        frames.extend([frame] if frames else [[fill * term for term in frame]] * 3 + [frame])
        observation = np.concatenate(stack(list(frames)))
        action, *memory = actor(torch.tensor(observation[None]).float(), *memory)
        row |= {"observation": observation, "action": action[0].numpy(), "start": step == began, "time": step / 40}
        action = row["action"].clip(-clip, clip)
        rows.append(row | {"joint_pos_target": POSE[:actions] + scale * action})
    return {name: np.array([row[name] for row in rows]) for name in rows[0]}


def write_layout(path, **changes):
    path.write_text(yaml.safe_dump(LAYOUT | changes, sort_keys=False))
    return path


def as_csv(rollout, separator=",", column="{}_{}"):
    header, tables = [], []
    for name, values in rollout.items():
        header += [name] if values.ndim == 1 else [column.format(name, i) for i in range(values.shape[1])]
        tables.append(values)
    rows = [header, *([f"{value:.7g}" for value in row] for row in np.column_stack(tables))]
    return "".join(separator.join(row) + "\n" for row in rows)
