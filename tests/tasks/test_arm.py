import dataclasses

import pytest
import torch

from robotrl.assess.episodes import play_episodes, score_episodes
from robotrl.errors import InputError
from robotrl.networks.arm import LARGEST_LEAD
from robotrl.networks.policy import PolicyModule
from robotrl.tasks.arm.pick import Pick
from robotrl.tasks.arm.push import Push
from robotrl.tasks.arm.randomization import ArmRandomization
from robotrl.tasks.arm.reach import Reach
from robotrl.tasks.walk import Walk
from tests.support.training import needs_warp

STEADY = ArmRandomization(
    mass_scale=(1, 1),
    kp_scale=(1, 1),
    kd_scale=(1, 1),
    motor_strength=(1, 1),
    joint_friction_scale=(1, 1),
    armature_scale=(1, 1),
    speed_scale=(1, 1),
    backlash_scale=(0, 0),
    command_delay=(0, 0),
)


def scripted(environment):
    return lambda _: environment.task.demonstrate(environment.world)


def still(environment):
    return lambda _: {"joint_pos_target": environment.world.target.clone()}


@pytest.mark.parametrize("task", [Reach(), Push(), Pick()], ids=lambda task: task.name)
def test_the_script_succeeds_and_earns_more_than_standing_still_which_fails(so101, task):
    environment = task.simulate(so101, 24, seed=0)
    good, idle = (score_episodes(environment, controller(environment)) for controller in (scripted, still))
    assert good["success_rate"] > 0.75
    assert idle["success_rate"] < 0.05
    assert good["mean_return"] > 1.5 * idle["mean_return"]


@pytest.mark.slow
@needs_warp
def test_the_script_picks_on_warp_too(so101):
    environment = Pick(episode_seconds=4).simulate(so101, 8, seed=0, sim="warp")
    assert score_episodes(environment, scripted(environment))["success_rate"] > 0.6


@pytest.mark.parametrize("spoilt", [{"friction": (0.001, 0.001)}, {"cube_mass": (5, 5)}])
def test_a_slippery_or_heavy_cube_cannot_be_picked(so101, spoilt):
    environment = Pick().simulate(so101, 8, 0, ArmRandomization(**spoilt))
    assert score_episodes(environment, scripted(environment))["success_rate"] == 0


def test_the_sparse_reward_and_the_success_test_say_only_whether_the_cube_is_at_the_goal(so101):
    environment, near = Pick(reward="sparse").simulate(so101, 6, seed=0), []
    for moment in play_episodes(environment, scripted(environment)):
        near.append((environment.world.state.cube_pos - environment.world.goal).norm(dim=1) < 0.02)
        assert torch.equal(moment.after.reward, near[-1].float())
    assert len(near) == 150
    assert torch.equal(moment.after.succeeded, torch.stack(near[-13:]).all(dim=0))
    assert environment.world.state.cube_pos[moment.after.succeeded, 2].min() > 0.035


def test_passing_through_the_goal_is_no_success(so101):
    environment = Reach(reward="sparse").simulate(so101, 8, seed=0)

    def leaves(step):
        late = environment.world.age[0] > 60
        return {"joint_pos_target": scripted(environment)(step)["joint_pos_target"] - 0.2 * late}

    figures = score_episodes(environment, leaves)
    assert figures["mean_return"] > 20 and figures["success_rate"] == 0


def test_each_cube_rests_at_the_height_of_its_own_size_and_weighs_what_was_drawn(so101):
    environment = Pick().simulate(so101, 64, seed=0)
    step = environment.reset()
    for _ in range(5):
        step = environment.step(still(environment)(step))
    world, fields, cube = environment.world, environment.engine.fields, environment.engine.scene.cube
    assert 0.022 <= world.cube_size.min() < 0.023 and 0.029 < world.cube_size.max() <= 0.03
    torch.testing.assert_close(world.state.cube_pos[:, 2], world.cube_size / 2, atol=5e-4, rtol=0)
    torch.testing.assert_close(fields["body_mass"][:, cube.body].float(), world.hidden[:, 1])
    assert (step.signals["object_pos"] - world.cube_pos).abs().max().item() == pytest.approx(0.0036, abs=0.0005)


def test_light_and_heavy_cubes_fall_alike(so101):
    environment = Pick().simulate(so101, 16, seed=0)
    step = environment.reset()
    environment.engine.fields["qpos"][:, environment.engine.scene.cube.qpos + 2] = 5
    for _ in range(5):
        environment.step(still(environment)(step))
    assert (environment.world.cube_vel[:, 2] / (-9.81 * 0.19) - 1).abs().max() < 0.03


def pan_after(so101, offsets, **changes):
    environment = Reach(start_spread=0).simulate(so101, 1, 0, dataclasses.replace(STEADY, **changes))
    environment.reset()
    for offset in offsets:
        environment.step({"joint_pos_target": environment.world.default_joint_pos + offset * torch.eye(6)[:1]})
    return environment.world.state.joint_pos[0, 0].item()


def test_the_servo_has_a_delay_a_top_speed_friction_and_backlash(so101):
    assert pan_after(so101, [0.1] * 2) > 0.05
    assert pan_after(so101, [0.1] * 2, command_delay=(0.08, 0.08)) == pytest.approx(0, abs=1e-3)
    slow = {"speed_scale": (0.2, 0.2)}
    travel = pan_after(so101, [1.5] * 20, **slow) - pan_after(so101, [1.5] * 10, **slow)
    assert travel == pytest.approx(0.2 * 4.7 * 10 / 25, rel=0.02)
    assert pan_after(so101, [0.02] * 3, joint_friction_scale=(30, 30)) < 0.5 * pan_after(so101, [0.02] * 3)
    up, down = (pan_after(so101, [side] * 10 + [0] * 20, backlash_scale=(1, 1)) for side in (0.1, -0.1))
    assert up - down == pytest.approx(2 * 0.0087, abs=0.003)


@pytest.mark.parametrize("task", [Reach(), Pick()], ids=lambda task: task.name)
def test_whatever_the_network_says_the_target_starts_at_the_arm_and_stays_near_it(so101, task):
    policy = PolicyModule(task.observe(so101), torch.nn.Identity(), torch.nn.Identity(), task.act(so101))
    signals = task.simulate(so101, 4, seed=0).reset().signals  # an arm that is blocked
    state, targets = torch.zeros(4, policy.state_size), [signals["joint_pos"]]
    for _ in range(20):
        commands, state = policy.act(
            policy.observe(signals, state), torch.full((4, len(policy.actuator.mirror)), -99.0)
        )
        targets.append(commands["joint_pos_target"])
    assert torch.stack(targets).diff(dim=0).abs().max() == pytest.approx(0.06, abs=1e-5)
    assert (targets[-1] - targets[0]).abs().max() == pytest.approx(LARGEST_LEAD + 0.06, abs=1e-5)


def test_worlds_can_share_a_start_and_wait_once_ended(so101):
    environment = Pick(episode_seconds=0.12, tolerance=9, hold_seconds=0.04).simulate(so101, 6, seed=0)
    with environment.dice.shared(3):
        step = environment.reset()
    for values in (step.signals["object_pos"], environment.privileged(), environment.engine.fields["body_mass"]):
        # Not to the bit: a batch's last rows miss the vector instructions, whose sines round otherwise.
        torch.testing.assert_close(values[[0, 3]], values[[2, 4]], atol=1e-5, rtol=0)
        assert (values[2] - values[3]).abs().max() > 1e-4
    steps = [environment.step(still(environment)(step), torch.arange(6) == 0) for _ in range(5)]
    assert [int(step.succeeded.sum()) for step in steps] == [0, 0, 6, 0, 0]
    assert [int((step.reward > 0).sum()) for step in steps] == [6, 6, 6, 0, 1]


def test_a_task_for_another_kind_of_robot_is_refused(so101, go2):
    with pytest.raises(InputError, match="walk is for legged robots, and so101 is arm"):
        Walk().simulate(so101, 1, 0)
    with pytest.raises(InputError, match="pick is for arm robots"):
        Pick().simulate(go2, 1, 0)
