"""Train a Go2 policy with rsl_rl, export it with rsl_rl, adopt it, and check it.

    pip install '.[bench]'
    python benchmarks/adopt.py OUT [--model go2.xml]

A policy that is in OUT already is not trained again. The status is 0 only if it is proven and passes every check.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import torch
from rsl_rl_go2 import record, robot_with_their_motors, train

from robotrl.commands.adopt import AdoptSettings, adopt
from robotrl.commands.check import CheckSettings, check
from robotrl.commands.eval import EvalSettings, evaluate

LAYOUT = """\
robot: go2
control_hz: 50
command_ranges: [[-1, 1], [-0.5, 0.5], [-1, 1]]
joints: [FL_hip_joint, FR_hip_joint, RL_hip_joint, RR_hip_joint,
         FL_thigh_joint, FR_thigh_joint, RL_thigh_joint, RR_thigh_joint,
         FL_calf_joint, FR_calf_joint, RL_calf_joint, RR_calf_joint]
default_pos: {"?L_hip*": 0.1, "?R_hip*": -0.1, "F?_thigh*": 0.8, "R?_thigh*": 1.0, "*_calf*": -1.5}
kp: 32
kd: 0.8
action_scale: 0.25
action_clip: 100
observation_clip: 100
observation:
  - {term: base_ang_vel, scale: 0.25}
  - projected_gravity
  - {term: velocity_commands, scale: [2, 2, 0.25]}
  - joint_pos
  - {term: joint_vel, scale: 0.05}
  - actions
"""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--model", type=Path, help="the maker's MJCF, to check on as well")
    parser.add_argument("--steps", type=int, default=2_500_000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    file, rollout, layout = (arguments.out / name for name in ("policy.onnx", "rollout.npz", "go2.yaml"))
    if not rollout.exists():
        torch.set_num_threads(1)
        began, robot = time.process_time(), robot_with_their_motors(arguments.out / "trained-on")
        runner = train(robot, arguments.steps, arguments.seed)
        print(f"Trained in {time.process_time() - began:.0f} s of processor time.")
        runner.export_policy_to_onnx(str(arguments.out))
        record(runner, robot, rollout)
    layout.write_text(LAYOUT)

    with tempfile.TemporaryDirectory() as folder:
        adopted = adopt(AdoptSettings(file, Path(folder), layout, rollout))
        print(adopted.text, flush=True)
        if adopted.status:
            return adopted.status
        statuses = []
        for model in dict.fromkeys([None, arguments.model]):
            verdict = check(CheckSettings(folder, profile="go2", model=model, sim=("mujoco",)))
            print(verdict.text, flush=True)
            statuses.append(verdict.status)
        print(evaluate(EvalSettings(folder, model=arguments.model)).text)
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main())
