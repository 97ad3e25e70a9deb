import shutil

import pytest

from robotrl.assess.episodes import describe_episodes, score_episodes
from robotrl.commands.train import defaults
from robotrl.errors import InputError
from robotrl.learn.trainer import Recipe
from robotrl.robots.description import builtin_robots, load_robot
from robotrl.robots.size import Size, size_of
from robotrl.tasks import TASKS
from robotrl.tasks.arm.reach import Reach
from robotrl.tasks.walk import Walk
from tests.support.bodies import BIPED, legged, linked_arm


@pytest.mark.parametrize("name", sorted(set(builtin_robots()) - {"g1"}))  # which is scaled from the Go2
def test_built_in_robots_keep_their_tuned_values(name):
    robot = load_robot(name)
    assert size_of(robot) == Size()
    for task in (kind() for kind in TASKS.values() if kind.kind == robot.kind):
        assert task.for_robot(robot) == task and task.randomization_for(robot) == task.randomization


def test_another_pose_or_a_little_more_mass_changes_nothing(go2, tmp_path):
    folder = shutil.copytree(go2.folder, tmp_path / "dog")
    for file, old, new in (("robot.yaml", "-1.5", "-1.0"), ("robot.xml", "6.921", "7.7")):
        (folder / file).write_text((folder / file).read_text().replace(old, new))
    assert size_of(load_robot(folder)) == Size()


def test_a_robot_four_times_as_long_goes_twice_as_fast_in_fewer_steps(tmp_path):
    recipe = Recipe.of(Walk(), body=legged(tmp_path / "horse", link=1.08, mass=202))
    task, randomize = recipe.task, recipe.randomize
    assert (task.forward_speed, task.yaw_rate, task.gait_hz, task.step_height) == (2, 0.5, 1.8, 0.26)
    assert (task.weights.velocity, task.weights.bounce, task.weights.wobble, task.weights.alive) == (2, 0.25, 0.2, 9)
    assert (randomize.payload, randomize.com_offset, randomize.shove_speed) == ((-8, 40), 0.08, (0.6, 1.3))


def test_slow_motors_and_two_feet_slow_a_robot_and_a_tiny_robot_stays_in_bounds(tmp_path):
    assert Walk().for_robot(legged(tmp_path / "slow", max_speed=7)).gait_hz == 1.5
    assert Walk().for_robot(legged(tmp_path / "biped", BIPED, "sole")).forward_speed == 0.6
    assert Walk().for_robot(legged(tmp_path / "tiny", link=0.002, max_speed=1000)).gait_hz == 10
    assert Walk().for_robot(legged(tmp_path / "balancer", BIPED, "wheel")).sideways_speed == 0


def test_an_arm_scales_by_its_reach_and_a_slide_by_its_range(tmp_path):
    robot = linked_arm(tmp_path / "arm")
    task = Reach().for_robot(robot)
    assert (task.tolerance, task.joint_speed, task.episode_seconds) == (0.0336, 1.16, 3.89)
    assert task.act(robot).largest_step.tolist() == pytest.approx([1.16 / 25] * 2 + [0.02 * 1.16 / 25])


def test_an_arm_is_also_scored_at_the_unscaled_tolerance(so101):
    task = Reach(tolerance=1.0, episode_seconds=1.0)  # which a still arm meets
    environment = task.simulate(so101, 8, 0)
    figures = score_episodes(environment, lambda _: {"joint_pos_target": environment.world.target.clone()})
    assert (figures["success_rate"], figures["success_rate_at_unscaled_marks"]) == (1, 0)
    assert "within 1 m of the goal. Within the SO-101's 0.02 m, 0.0%" in describe_episodes(figures)[1]


def test_a_folders_settings_lie_over_the_scaled_ones_and_under_the_users(tmp_path):
    own = {"gait_hz": 1.1, "step_height": 0.2, "weights": {"slip": 0.7}}
    robot = legged(tmp_path / "horse", link=1.08, tasks={"walk": own}, randomize={"friction": [0.6, 0.7]})
    (tmp_path / "config.yaml").write_text("task: {step_height: 0.1}")
    settings, _ = defaults([str(robot.folder), "walk", "--config", str(tmp_path / "config.yaml")])
    task = settings.task
    assert (task.gait_hz, task.step_height, task.forward_speed) == (1.1, 0.1, 2)
    assert (task.weights.slip, task.weights.velocity) == (0.7, 2)
    assert (settings.randomize.friction, settings.randomize.com_offset) == ((0.6, 0.7), 0.08)
    assert Walk().simulate(robot, 1, 0).randomization == settings.randomize
    assert Walk(gait_hz=2.2).for_robot(robot).gait_hz == 2.2


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"tasks": {"walk": {"gait": 2}}}, r"robot.yaml, tasks.walk: unknown setting 'gait'"),
        ({"randomize": {"friction": [1, 0.5]}}, r"robot.yaml, randomize: friction must give its lower end first"),
    ],
)
def test_a_faulty_setting_names_its_place(tmp_path, entries, cause):
    with pytest.raises(InputError, match=cause):
        Recipe.of(Walk(), body=legged(tmp_path / "robot", **entries))
