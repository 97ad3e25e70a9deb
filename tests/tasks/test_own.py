"""Finding a user's task, and naming the slips in it."""

import hashlib
import re
import sys

import gymnasium
import pytest
import torch

from robotrl.cli import main
from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.tasks import TASKS, find_task, recall_task
from robotrl.tasks.own import origin_of, sources_of
from robotrl.tasks.skill import Beat, Posture, beat, risen
from robotrl.tasks.vetting import vet
from tests.support.plugins import EXAMPLES, install, write  # noqa: F401
from tests.support.training import TINY_FLAGS, hold

HEAD = """\
from dataclasses import dataclass
import torch
from robotrl.networks.observe import Reading, Term
from robotrl.robots.symmetry import SCALAR, VECTOR
from robotrl.tasks.skill import Posture, Skill

"""
STAND = """\
@dataclass(frozen=True)
class Stand(Skill):
    name = "stand"
    def rewards(self, world):
        return {"alive": world.age * 0 + 1}
"""
BRANCHING = """\
class Odd(Term):
    signals, mirror = ("imu_gyro",), VECTOR
    def forward(self, signals, memory):
        return signals["imu_gyro"] * (1 if signals["imu_gyro"].sum() > 0 else -1)
"""


def changed(old, new):
    assert old in STAND
    return STAND.replace(old, new)


def method(signature, body):
    return f"{STAND}    def {signature}:\n        {body}\n"


@pytest.mark.parametrize(
    ("source", "line", "words"),
    [
        (changed("Stand(Skill):", "Stand(Skill)"), 8, "SyntaxError"),
        ("import not_installed_here\n", 7, "No module named 'not_installed_here'"),
        ("raise SystemExit(3)\n", 7, "SystemExit: 3"),
        ("", None, "defines no task"),
        (STAND + STAND.replace("tand", "it"), None, "name one, as in mine.py:Stand or mine.py:Sit"),
        (changed('    name = "stand"\n', ""), 7, "needs a name of its own"),
        (changed('"stand"', '"walk"'), 7, "'walk', which is a built-in task's"),
        (changed('"stand"', '"../up"'), 7, "a name is a letter"),
        (changed("name =", "name: str ="), 7, "has made name a setting"),
        (changed("@dataclass(frozen=True)\n", "") + "    size: float = 1.0\n", 7, "needs the line @dataclass"),
        (STAND + "    episode_seconds = 2.0\n", 7, "sets episode_seconds without its type"),
        (STAND + "    sizes: set[int] = frozenset()\n", 7, "could not store: sizes"),
        (changed("def rewards", "def pay"), 7, "Stand needs a method rewards"),
        (
            method("failed(self, world)", "return world.age > 9"),
            7,
            "failed that nothing calls; did you mean 'failures'",
        ),
        (changed("world.age", "world.tilt"), 11, "AttributeError: 'World' object has no attribute 'tilt'"),
        (changed("world.age", "world.foot_height"), 10, "'alive' of the shape [11, 4] for 11 worlds, not [worlds]"),
        (changed("world.age * 0 + 1", "1.0"), 10, "'alive' as float, not as a tensor"),
        (changed("* 0 + 1", "/ world.age"), 10, "'alive' with NaN"),
        (changed('{"alive": world.age * 0 + 1}', "world.age"), 10, "no dict of names and tensors"),
        (changed("+ 1", "- 1"), 10, "nothing could be learned"),
        (method("at_goal(self, world)", "return world.age"), 12, "as torch.float32, not torch.bool"),
        (method("privileged(self, world)", "return [(world.up, SCALAR)]"), 12, "item 1 of the shape [11, 3]"),
        (method("terms(self, robot)", "return [Reading('base_vel', VECTOR)]"), 12, "the signal 'base_vel', and go2"),
        (method("terms(self, robot)", "return [Reading('imu_quat', VECTOR)]"), 12, "Reading gives features of the"),
        (method("terms(self, robot)", "return [Odd()]") + BRANCHING, 17, "cannot be exported"),
        (method("terms(self, robot)", "return [Posture(robot, {'tail': 1}, 50)]"), 13, "unknown joint of go2 'tail'"),
    ],
)
def test_a_slip_is_named_at_its_line_before_a_folder_is_made(tmp_path, monkeypatch, capsys, source, line, words):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "mine.py", HEAD + source)
    assert main(["train", "go2", "mine.py", *TINY_FLAGS, "--steps", "1"]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    assert message.startswith("robotrl: mine.py" + (f", line {line}: " if line else " ")) and words in message
    assert [path.name for path in tmp_path.iterdir()] == ["mine.py"]


def test_a_reward_that_becomes_nan_later_stops_the_run_and_spoils_no_checkpoint(tmp_path, capsys):
    file = write(tmp_path / "late.py", HEAD + changed("world.age * 0 + 1", "(14 - world.age).sqrt()"))
    out = tmp_path / "run"
    assert main(["train", "go2", str(file), *TINY_FLAGS, "--out", str(out), "--checkpoint-seconds", "0"]) == 2
    assert "late.py, line 10: the reward 'alive' has become nan" in capsys.readouterr().err
    assert all(weights.isfinite().all() for weights in torch.load(out / "checkpoint.pt")["agent"].values())


def test_a_file_may_import_its_siblings_and_its_settings_have_help(tmp_path, capsys):
    weights = '''
        from __future__ import annotations
        from dataclasses import dataclass

        @dataclass(frozen=True)
        class Weights:
            alive: float = {}
            """Paid at every step."""
    '''
    task = f"from parts.weights import Weights\n{HEAD}{STAND}    weights: Weights = Weights()\n"
    task += '    size: int = 2\n    """In hands."""\n'
    for folder, alive in (("a", 1.5), ("b", 2.5)):
        write(tmp_path / folder / "parts/weights.py", weights.format(alive))
        file = write(tmp_path / folder / "json.py", task)
        made = find_task(str(file), named_by_user=True)()
        assert made.weights.alive == alive
    assert list(sources_of(made)) == ["json.py", "parts/weights.py"] and hasattr(sys.modules["json"], "dumps")
    digest = hashlib.sha256(file.read_bytes() + (file.parent / "parts/weights.py").read_bytes()).hexdigest()
    assert origin_of(made) == {"file": "json.py", "sha256": digest}
    with pytest.raises(SystemExit):
        main(["train", "go2", str(file), "--help"])
    shown = " ".join(capsys.readouterr().out.split())
    assert all(words in shown for words in ("--task.weights.alive", "Paid at every step.", "In hands."))

    write(file.parent / "parts/weights.py", weights.format("1 / 0"))
    with pytest.raises(InputError, match=r"weights.py, line 6: ZeroDivisionError"):
        find_task(str(file), named_by_user=True)


def test_one_of_several_is_taken_by_its_class_or_by_what_was_trained(tmp_path):
    file = write(tmp_path / "C: two tasks.PY", HEAD + STAND + STAND.replace("tand", "it"))
    assert find_task(f"{file}:Sit", named_by_user=True).name == "sit"
    assert recall_task("stand", "go2", {}, tmp_path, str(file)).name == "stand"
    with pytest.raises(InputError, match="unknown class 'Sitt'; did you mean 'Sit'"):
        find_task(f"{file}:Sitt", named_by_user=True)


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
def test_a_file_from_windows_reads_the_same(tmp_path, mark):
    file = tmp_path / "stand.py"
    file.write_bytes(mark + (HEAD + STAND).replace("\n", "\r\n").encode())
    assert find_task(str(file), named_by_user=True).name == "stand"
    file.write_text(HEAD + STAND, "utf-16")
    with pytest.raises(InputError, match="save it as UTF-8"):
        find_task(str(file), named_by_user=True)


@pytest.mark.parametrize("robot", ["go2", "gym"])
def test_a_name_that_the_user_did_not_give_runs_nothing(tmp_path, robot):
    file = write(tmp_path / "task/trap.py", f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    for name, origin in [(str(file), {}), (f"{file}:Trap", {}), ("trap", {"file": str(file)})]:
        with pytest.raises(InputError):
            recall_task(name, robot, origin, tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_gymnasium_environment_may_come_from_a_file(tmp_path):
    file = write(
        tmp_path / "envs.py",
        "import gymnasium\ngymnasium.register('Swing-v0', 'gymnasium.envs.classic_control:PendulumEnv')",
    )
    try:
        task = find_task(f"{file}:Swing-v0", "gym", named_by_user=True)()
        with pytest.raises(InputError, match=r"add --task envs.py"):
            recall_task(task.name, "gym", origin_of(task), tmp_path)
        assert recall_task(task.name, "gym", origin_of(task), tmp_path, str(file)) is type(task)
    finally:
        del gymnasium.registry["Swing-v0"]


def test_an_installed_task_is_known_by_name_and_a_broken_one_harms_no_other(install, tmp_path, capsys):  # noqa: F811
    install("good", HEAD + STAND, "[robotrl.tasks]\nstand = good:Stand\nwalk = good:Stand\nsit = good:Stand", "2.1")
    install("broken", "1 / 0", "[robotrl.tasks]\nfall = broken:Fall\n[robotrl.drivers]\nsim = broken:Sim")
    install("damaged", "", "[robotrl.tasks]\nno entry point at all")
    assert main(["list"]) == 0
    assert re.search(r"tasks .*walk.*, fall, sit, stand\n", capsys.readouterr().out) and "good" not in sys.modules

    origin = origin_of(find_task("stand")())
    assert origin == {"package": "good", "version": "2.1"}
    assert recall_task("stand", "go2", origin, tmp_path).name == "stand" and find_task("walk") is TASKS["walk"]
    for name, words in [
        ("fall", r"broken.py, line 1: ZeroDivisionError"),
        ("sit", r"good.py, line 7: its name is 'stand', and its entry point's 'sit'"),
        ("stnd", "did you mean 'stand'"),
    ]:
        with pytest.raises(InputError, match=words):
            find_task(name)
    with pytest.raises(InputError, match="from the package 'gone': install that"):
        recall_task("jump", "go2", {"package": "gone"}, tmp_path)
    install("rival", HEAD + STAND, "[robotrl.tasks]\nstand = rival:Stand")
    with pytest.raises(InputError, match=r"the packages .* each have a task 'stand'"):
        find_task("stand")


def test_the_tasks_in_the_docs_are_sound(tmp_path):
    page = (EXAMPLES.parent / "docs/own-task.md").read_text()
    blocks = re.findall(r"```python\n(# (\w+\.py): robotrl train (\w+) .*?)```", page, re.DOTALL)
    assert len(blocks) >= 3 and len((EXAMPLES / "wave.py").read_text().splitlines()) < 60
    for source, name, robot in blocks:
        vet(find_task(str(write(tmp_path / name, source)), named_by_user=True)(), load_robot(robot))


def test_a_skill_succeeds_only_if_it_is_at_its_goal_all_through_the_hold(tmp_path, go2):
    goal = "return (world.age != torch.tensor([2, 3, 5, 9])) | (world.age == 0)"
    file = write(tmp_path / "timed.py", HEAD + method("at_goal(self, world)", goal))
    task = find_task(str(file), named_by_user=True)(episode_seconds=0.1, hold_seconds=0.06)
    environment, clock, memory = task.simulate(go2, 4, seed=0), Beat(3.0, task.control_hz), torch.zeros(4, 1)
    posture, share = Posture(go2, {"*": 0.5, "*_hip_joint": 0}, task.control_hz), torch.zeros(4, 1)
    step = environment.reset()
    for _ in range(5):
        assert not step.timed_out.any() and not step.succeeded.any()
        assert torch.allclose(clock({}, memory), beat(environment.world, 3.0), atol=1e-5)
        assert torch.allclose(posture({}, share), risen(environment.world)[:, None] * torch.tensor([0, 0.5, 0.5] * 4))
        share = posture.remember({}, share)
        step, memory = environment.step(hold(environment)), clock.remember({}, memory)
    assert step.timed_out.all() and step.succeeded.tolist() == [True, False, False, True]
    assert environment.scores()["success_rate"] == 0.5
