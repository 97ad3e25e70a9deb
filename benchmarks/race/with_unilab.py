"""UniLab's own Go2 task and PPO recipe, by its own command. Its task is not ours, so only its rate is compared."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from environments import python_of

ITERATIONS = 10  # of its 151; each takes as long as the last
TETRAHEDRON = "v 0 0 0\nv .01 0 0\nv 0 .01 0\nv 0 0 .01\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def steps_per_second(seed: int) -> float:
    """As it reports it: rollouts and updates, without its start-up."""
    python = python_of("unilab")
    robot = next(python.parents[1].glob("lib/*/site-packages/unilab/assets/robots/go2"))
    _stand_in_for_meshes(robot)
    with tempfile.TemporaryDirectory() as folder:
        task = ["--algo", "ppo", "--task", "go2_joystick_flat", "--sim", "mujoco", f"algo.seed={seed}"]
        short = [f"algo.max_iterations={ITERATIONS}", "training.no_play=true", "training.device=cpu"]
        # Its own path to the scene holds only in its checkout.
        places = [f"env.scene.model_file={robot / 'scene_flat.xml'}", f"training.log_dir={folder}"]
        line = [python.with_name("train"), *task, *short, *places]
        subprocess.run(line, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return json.loads(Path(folder, "run_summary.json").read_text())["training_throughput_env_steps_per_sec"]


def _stand_in_for_meshes(robot: Path) -> None:
    """It would download them. They are only drawn: they neither collide nor weigh."""
    (robot / "assets").mkdir(exist_ok=True)
    for name in re.findall(r'<mesh file="(\w+\.obj)"', (robot / "go2.xml").read_text()):
        (robot / "assets" / name).write_text(TETRAHEDRON)
