"""`walk` on wheels and on soles."""

import numpy as np
import pytest
import torch

from robotrl.assess.simulator import SimDriver
from robotrl.commands.eval import EvalSettings, evaluate
from robotrl.export.proof import describe_policy, export_policy
from robotrl.networks.balance import Balance
from robotrl.networks.gait import Skid, Stride, swing_signs
from robotrl.networks.rotations import from_rotation_vector
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import load_profile
from robotrl.tasks.walk import Walk
from tests.support.bodies import BIPED, legged
from tests.support.rigs import Rig
from tests.support.training import environment_of, scramble, tiny_trainer


@pytest.fixture(scope="module")
def roller(tmp_path_factory):
    return legged(tmp_path_factory.mktemp("run") / "robot", foot="wheel", link=0.16, mass=6)


@pytest.fixture(scope="module")
def biped(tmp_path_factory):
    return legged(tmp_path_factory.mktemp("biped") / "robot", BIPED, "sole")


@pytest.fixture(scope="module")
def untrained(roller):
    """Its wheels already roll with the command."""
    task, path = Walk().for_robot(roller), roller.folder.with_name("policy.onnx")
    export_policy(tiny_trainer(roller, task=task).deployed(), roller, task, describe_policy(roller, task, {}, 0), path)
    return path


def test_no_network_and_no_reward_sees_a_wheels_angle(roller):
    trainer = tiny_trainer(roller)
    scramble(trainer.agent)
    policy, seen = trainer.deployed(), []
    for turns in (0, 50):
        environment = environment_of(roller)
        environment.reset()
        environment.engine.fields["qpos"][:, environment.engine.scene.joint_qpos[roller.is_wheel]] += 2 * np.pi * turns
        step = environment.step({"joint_pos_target": environment.world.target.clone()})
        commands, _ = policy(step.signals, torch.zeros(4, policy.state_size))
        seen.append([*commands.values(), environment.privileged(), *step.rewards.values()])
    torch.testing.assert_close(*seen, atol=1e-3, rtol=1e-3)
    assert not commands["joint_pos_target"][:, roller.is_wheel].any()
    assert ((commands["joint_vel_target"] != 0).numpy() == roller.is_wheel).all()


def test_on_wheels_it_steps_only_to_go_sideways_or_turn(roller):
    eased = torch.tensor([[1.0, 0, 0, 1], [0, 0.5, 0, 1], [0, 0, -1, 1]])
    assert Skid(roller)(torch.ones(3, 1), eased).tolist() == [[0], [1], [1]]


def test_a_sole_stays_level_as_it_is_lifted(biped):
    lifted = biped.posed(biped.default_joint_pos + Stride(biped, 2, 0.02).lift[0].numpy()).body("l_foot")
    np.testing.assert_allclose(lifted.xpos - biped.rest.body("l_foot").xpos, [0, 0, 0.02], atol=2e-3)
    np.testing.assert_allclose(lifted.xmat, np.eye(3).ravel(), atol=1e-3)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("cause", ["lean", "speed"])
def test_a_falling_biped_puts_its_lifted_foot_the_way_it_falls(biped, cause, axis):
    way, zeros = torch.eye(3)[None, axis], torch.zeros(1, 12)
    signals = (
        {
            "imu_quat": from_rotation_vector(0.05 * (cause == "lean") * torch.eye(3)[None, 2].cross(way, dim=1)),
            "last_estimate": 0.2 * (cause == "speed") * way[:, :2],
            "clock": torch.tensor([[swing_signs(biped)[0], 0.0]], dtype=torch.float32),  # the left foot is up
            "joint_offset": zeros[:, :10],
        }
        | {"imu_gyro": zeros[:, :3], "drift": zeros[:, :3], "eased": zeros[:, :4]}
    )
    offset = Balance(biped)(signals, zeros)[0].numpy()
    moved = biped.posed(biped.default_joint_pos + offset).body("l_foot").xpos - biped.rest.body("l_foot").xpos
    assert moved[axis] > 0.01 and abs(moved[1 - axis]) < 0.003


def test_a_biped_marks_time_on_the_clock_that_its_reward_follows(biped):
    policy, environment = tiny_trainer(biped).deployed(), environment_of(biped)
    environment.steering = torch.zeros(4, 3)
    step, state = environment.reset(), torch.zeros(4, policy.state_size)
    for _ in range(10):
        eased = policy.observe(step.signals, state).known["eased"]
        commands, state = policy(step.signals, state)
        step = environment.step({name: value.detach() for name, value in commands.items()})
    assert (eased[:, 3] > 1).all()
    torch.testing.assert_close(environment.world.eased, eased)


def test_eval_rolls_the_exported_file_and_says_which_marks_it_used(untrained):
    assert list(Policy(untrained).outputs) == ["joint_pos_target", "joint_vel_target"]
    outcome = evaluate(EvalSettings(str(untrained), episodes=1, conditions=("grippy",)))  # 0.84 m/s ahead
    figures = outcome.figures
    assert figures["falls"] == 0 and figures["mean_velocity_error"] < 0.25
    assert (figures["marks"], figures["payload"]) == ({"velocity": 0.101, "yaw_rate": 0.178}, 1.0)
    assert "within 0.101 m/s and 0.178 rad/s" in outcome.text and "Within the Go2's 0.12 m/s" in outcome.text


def test_the_control_loop_rolls_it_on_wheels_that_have_turned_for_days(roller, untrained):
    rig = Rig(untrained, load_profile("sim", (f"robot={roller.folder}", "start=standing")), SimDriver).running()
    simulator = rig.driver.simulator
    simulator.data.qpos[simulator.scene.joint_qpos[roller.is_wheel]] += 5e6
    rig.tick(75, (0.5, 0, 0))
    assert simulator.twist[0] == pytest.approx(0.5, abs=0.15)
