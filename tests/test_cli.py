import json
import subprocess
import sys

import pytest
import torch

from robotrl.cli import main
from robotrl.commands import COMMANDS
from robotrl.errors import InputError


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("trian", "did you mean 'train'"),
        ("train", "name the robot and the task"),
        ("train go3 walk", "unknown robot 'go3'; did you mean 'go2'"),
        ("train go2 wlak", "did you mean 'walk'"),
        ("train go2 walk --sim mujuco", "did you mean 'mujoco'"),
        ("train go2 walk --ppo.learning-rat 1", "did you mean '--ppo.learning-rate'"),
        ("train go2 walk --ppo.learning-rate -1", "learning_rate must be above 0"),
        ("train go2 walk --task.gait-hz nan", "gait_hz must be a finite number"),
        ("train go2 walk --envs 0", "envs must be at least 1"),
        ("train go2 walk --envs many", "--envs"),
        ("train go2 walk --envs 2000000000", "GB is free"),
        ("train go2 walk --device tpu", "unknown device"),
        (f"train go2 walk --device cuda:{torch.cuda.device_count()}", "CUDA GPUs"),
        ("train go2 walk --randomize.payload -20 0", "leaves nothing"),
        ("train go2 walk --config absent.yaml", "cannot read absent.yaml"),
        ("train go2 walk --resume", "not a run folder"),
        ("train go2 walk --init absent", "not a run folder"),
        ("train go2 walk --out", "--out"),
        ("eval", "A policy file"),
        ("eval go2-wakl", "did you mean 'go2-walk'"),
        ("eval absent.onnx", "no policy file"),
        ("eval go2-walk --episodes 0", "episodes must be at least 1"),
        ("eval go2-walk --conditions shoove", "did you mean 'shove'"),
        ("eval go2-walk --model absent.xml", "cannot read absent.xml"),
        ("play go2-walk --video nowhere/a.mp4", "there is no folder"),
        ("play go2-walk --command 3 0 0", "outside the trained range"),
        ("imitate data --units.flipped a --units.flipped b", "give --units.flipped once"),
        ("imitate data --camera front --camera wrist", "give --cameras once"),
        ("import a.urdf --kind arm --out a --xacro_args a:=1 --xacro_args b:=2", "give --xacro-args once"),
        ("imitate data --resume", "--resume needs --out"),
        ("play go2-walk --device tpu", "unknown device"),
        ("run go2-walk --profile sim --connect a=1 --connect b=2", "give --connect once"),
    ],
)
def test_bad_input_is_one_line_and_leaves_nothing_behind(line, cause, capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(line.split()) == 2
    out, err = capfd.readouterr()
    assert out == ""
    assert err.count("\n") == 1
    assert cause in err
    assert not list(tmp_path.iterdir())


def test_the_home_folder_is_found_after_an_equals_sign(capfd, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert main(["train", "go2", "walk", "--config=~/absent.yaml"]) == 2
    assert f"cannot read {tmp_path}/absent.yaml" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("line", "maker"),
    [("play so101-reach", "commands.play"), ("eval go2-walk", "commands.eval"), ("record so101 pick", "tasks.task")],
)
def test_the_device_and_the_room_for_contacts_reach_the_engine(line, maker, capfd, monkeypatch):
    def refuse(sim, scene, worlds, control_hz, device, max_contacts=None):
        raise InputError(f"{max_contacts} contacts on the {device}")

    monkeypatch.setattr(f"robotrl.{maker}.make_engine", refuse)
    assert main([*line.split(), "--device", "cpu", "--max-contacts", "77"]) == 2
    assert "77 contacts on the cpu" in capfd.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit) as stop:
        main([command, "--help"])
    assert stop.value.code == 0
    assert "--json" in capsys.readouterr().out


def test_list_names_what_is_shipped(capfd):
    assert main(["list", "--json"]) == 0
    found = json.loads(capfd.readouterr().out)
    assert "go2" in found["robots"]
    assert "walk" in found["tasks"]
    assert "go2-walk" in found["policies"]
    assert found["engines"]["mujoco"] == {"usable": True, "device": "cpu"}


def test_help_does_not_load_torch():
    program = "import sys; from robotrl.cli import main; main(['--help']); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True).returncode == 0
