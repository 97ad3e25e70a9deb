"""A user's task and a user's driver, through the commands."""

import contextlib
import hashlib
import json
import os
import runpy
import shlex
import shutil
import socket
import subprocess
import sys
import threading

import pytest

from robotrl.assess.check.course import run_course
from robotrl.assess.check.fit import judge_profile
from robotrl.assess.check.rig import Subject
from robotrl.assess.simulator import Simulator
from robotrl.cli import main
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.drivers import find_driver, with_driver
from robotrl.errors import InputError
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Profile, Ramps
from robotrl.tasks import find_task
from robotrl.tasks.own import reference_to
from tests.support.plugins import EXAMPLES, install, write  # noqa: F401
from tests.support.training import TINY_FLAGS, TINY_ITERATION

STILL = """
    from dataclasses import dataclass
    from robotrl.tasks.skill import Skill

    @dataclass(frozen=True)
    class Still(Skill):
        name = "still"
        episode_seconds: float = 1.0
        hold_seconds: float = 0.5

        def rewards(self, world):
            return {"alive": world.age * 0 + 1}

        def at_goal(self, world):
            return (world.body_vel.norm(dim=1) < 0.4) & (world.foot_height.abs().amax(dim=1) < 0.04)
"""
TURN = """
    from dataclasses import dataclass
    from robotrl.tasks.arm.reach import Reach

    @dataclass(frozen=True)
    class Turn(Reach):
        name = "turn"
        episode_seconds: float = 0.6

        def distance(self, world):
            return 0.001 * world.state.joint_pos[:, 0].abs()
"""
# Nothing that is late on a busy computer may trip a guard.
PATIENT = """
    driver: {}
    connection: {{host: 127.0.0.1, port: {}}}
    limits: {{max_age: 60, max_lateness: 60}}
    ramps: {{rise: 0.1, settle: 0, lower: 0.1, fade: 0.1}}
"""
ON_A_ROBOT = "import sys; from robotrl.cli import main; sys.exit(main() or bool({'torch', 'mujoco'} & {*sys.modules}))"


def run(*words):
    return main([str(word) for word in words])


def refusal(capfd, *words):
    capfd.readouterr()
    assert run(*words) == 2
    return capfd.readouterr().err


@pytest.fixture(scope="module", autouse=True)
def brief_endings():
    """A run's plots and its long replay would take longer than all else here."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robotrl.commands.learning.write_report", lambda run: None)
        patch.setattr("robotrl.export.proof.REPLAY_STEPS", 6)
        yield


@pytest.fixture(scope="module")
def waved(tmp_path_factory):
    """A run of the example, whose file is then gone."""
    folder = tmp_path_factory.mktemp("own task")
    file, out = shutil.copy(EXAMPLES / "wave.py", folder), folder / "run"
    brief = ["--task.episode-seconds", 1, "--task.lift", 1.2]
    assert run("train", "go2", file, "--out", out, *TINY_FLAGS, "--steps", TINY_ITERATION, *brief) == 0
    (folder / "wave.py").unlink()
    return out


def test_a_run_keeps_its_task_and_says_how_to_name_it(waved, capfd):
    source, manifest = (EXAMPLES / "wave.py").read_bytes(), Policy(waved).manifest
    origin = {"file": "wave.py", "sha256": hashlib.sha256(source).hexdigest()}
    assert json.loads((waved / "run.json").read_text())["task_origin"] == manifest.task_origin == origin
    assert (waved / "task/wave.py").read_bytes() == source and manifest.task_settings["lift"] == 1.2
    for command in ("check", "play", "eval"):
        advice = shlex.split(refusal(capfd, command, waved).partition(": add ")[2])
        assert advice == ["--task", str(waved / "task/wave.py")]
    assert run("eval", waved, *advice, "--episodes", 2, "--json") == 0
    assert json.loads(capfd.readouterr().out)["success_rate"] == 0
    alone = shutil.copy(waved / "policy.onnx", waved.parent)
    assert "add --task wave.py, with the way to that file" in refusal(capfd, "eval", alone)


def test_a_changed_file_is_noticed(waved, tmp_path, capfd):
    out, file = shutil.copytree(waved, tmp_path / "run"), tmp_path / "wave.py"
    file.write_text((EXAMPLES / "wave.py").read_text() + "# changed\n")
    resume = ["--out", out, "--resume", "--steps", 2 * TINY_ITERATION]
    assert f"has changed. To resume, name the run's own copy, {out}/task/wave.py" in refusal(
        capfd, "train", "go2", file, *resume
    )
    assert run("eval", out, "--task", file, "--episodes", 1) == 0
    assert "wave.py has changed since" in capfd.readouterr().err
    assert run("train", "go2", out / "task/wave.py", *resume, "--json") == 0
    assert json.loads(capfd.readouterr().out)["steps"] == 2 * TINY_ITERATION


def test_eval_and_check_judge_a_skill_by_its_own_test(tmp_path, go2):
    """The walking policy, told nothing, stands still and does not wave."""
    still, wave = write(tmp_path / "still.py", STILL), str(EXAMPLES / "wave.py")
    policy, zero = Policy("go2-walk"), {"velocity_command": ((0.0, 0.0),) * 3}

    def course(task):
        return run_course(Subject(policy, go2, Profile("sim"), task=task).restated(command_ranges=zero))

    assert "passes its success test" in course(str(still)).summary
    assert course(wave).problem == "while doing wave, it is off its goal for 100% of the last 2 s"
    untested = write(tmp_path / "untested.py", STILL.partition("        def at_goal")[0])
    assert "no success test" in course(str(untested)).untried
    failing = STILL + "\n        def failures(self, world):\n            return {'bored': world.age > 9}"
    assert course(str(write(tmp_path / "failing.py", failing))).problem == "it fails while doing still: bored"

    named = reference_to(find_task(str(still), named_by_user=True)())
    still.unlink()  # as it may be during a long training with --full-report
    assert evaluate(EvalSettings("go2-walk", episodes=4, task=named)).figures["success_rate"] == 1
    assert evaluate(EvalSettings("go2-walk", episodes=1, task=str(untested))).figures["success_rate"] is None


@pytest.mark.slow
def test_an_arms_task_goes_from_demonstrations_to_a_distilled_policy(tmp_path, so101, capfd):
    file, data = write(tmp_path / "turn.py", TURN), tmp_path / "data"
    first, second, third = (tmp_path / name for name in ("imitated", "finetuned", "distilled"))
    assert run("record", "so101", file, "--episodes", 4, "--out", data) == 0
    for words, out in [
        (["imitate", data, "--steps", 1, "--batch", 8, "--network.hidden", 8, 8, "--network.denoise-steps", 2], first),
        (["finetune", first, "--steps", 1, "--envs", 4, "--ppo.rollout-steps", 2, "--ppo.minibatches", 1], second),
        (["distill", second, "--steps", 1, "--envs", 4, "--batch", 8], third),
    ]:
        assert "turn.py, which runs only if you name it: add --task " in refusal(capfd, *words, "--out", out)
        assert run(*words, "--out", out, "--task", file) == 0
        assert (out / "task/turn.py").is_file()
        assert "add --task " in refusal(capfd, *words, "--out", out, "--resume")
    config = write(tmp_path / "config.yaml", f"task: {file}")
    assert "names code for its task" in refusal(capfd, "imitate", data, "--config", config)
    quick = Profile("sim", ramps=Ramps(rise=0.1, fade=0.1))
    subject = Subject(Policy("so101-reach"), so101, quick, task=str(file))
    assert "turn succeeds in 8 of 8 episodes" in run_course(subject, allowance=2).summary


@pytest.fixture
def udp_robot(go2):
    """Its port, and the commands that it has been sent."""
    answer, dog, commands = runpy.run_path(EXAMPLES / "udp_robot.py")["answer"], Simulator(go2, start="standing"), []
    done = threading.Event()

    def serve():
        while not done.is_set():
            with contextlib.suppress(TimeoutError):
                message, sender = link.recvfrom(65536)
                link.sendto(answer(dog, message), sender)
                commands.extend(filter(None, [json.loads(message)]))

    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind(("127.0.0.1", 0))
        link.settimeout(0.05)
        (server := threading.Thread(target=serve)).start()
        yield link.getsockname()[1], commands
        done.set()
        server.join()


@pytest.mark.parametrize("installed", [False, True], ids=["file", "package"])
def test_the_policy_runs_through_a_users_driver_with_no_torch_and_no_task_file(
    waved,
    udp_robot,
    install,  # noqa: F811
    tmp_path,
    installed,
):
    (port, commands), driver = udp_robot, EXAMPLES / "udp_driver.py"
    site = install("udp_link", driver.read_text(), "[robotrl.drivers]\nudp = udp_link:UdpDriver" * installed)
    profile = write(tmp_path / "profile.yaml", PATIENT.format("udp" if installed else driver.name, port))
    policy = shutil.copy(waved / "policy.onnx", tmp_path)
    flags = ["--profile", profile, *["--driver", driver] * (not installed), "--start", "--wait", "60"]
    done = subprocess.run(
        [sys.executable, "-c", ON_A_ROBOT, "run", policy, *flags, "--duration", "0.2", "--json"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(site), str(EXAMPLES.parent)])},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["running_seconds"] >= 0.2
    stiffness = [command["FL_calf_joint"][2] for command in commands]
    assert stiffness.count(40) >= 10


def test_a_drivers_file_runs_only_if_it_is_named(tmp_path, go2, capfd):
    source = "from robotrl.runtime.driver import Driver\n\nclass Mute(Driver):\n    def read(self): ...\n"
    file = write(tmp_path / "mute.py", f"{source}open({str(tmp_path / 'ran')!r}, 'w').close()")
    profile = write(tmp_path / "profile.yaml", f"driver: {file}")
    assert f"add --driver {file}" in refusal(capfd, "run", "go2-walk", "--profile", profile)
    assert "add --driver" in judge_profile(Subject(Policy("go2-walk"), go2, Profile(str(file)))).detail
    assert not (tmp_path / "ran").exists()
    named = ["run", "go2-walk", "--profile", profile, "--driver", file]
    assert "mute.py, line 3: Mute needs a method write" in refusal(capfd, *named)
    write(file, source + "    def write(self, command): ...\n    def __init__(self, setup): 1 / 0\n")
    assert "mute.py, line 6: ZeroDivisionError" in refusal(capfd, *named)
    with pytest.raises(InputError, match="defines no driver"):
        with_driver(Profile("sim"), str(write(file, "")))


def test_a_package_cannot_replace_a_built_in_driver(install):  # noqa: F811
    install("usurper", "1 / 0", "[robotrl.drivers]\nsim = usurper:Sim\nodd = usurper:Odd")
    assert find_driver("sim").__name__ == "SimDriver"
    with pytest.raises(InputError, match=r"usurper.py, line 1: ZeroDivisionError"):
        find_driver("odd")
