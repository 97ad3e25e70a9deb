import dataclasses
from types import SimpleNamespace

import pytest
import torch

from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.robots.scene import training_scene
from robotrl.tasks.dice import Dice
from robotrl.tasks.randomization import NO_RANDOMIZATION
from robotrl.tasks.starts import StartBuffer
from robotrl.tasks.terrain.curriculum import Curriculum
from robotrl.tasks.terrain.rough import Rough, on_terrain
from robotrl.tasks.terrain.settings import BUMPS, FLAT, SLOPES, SOFT, STAIRS, Mix, Terrain
from robotrl.tasks.walk import Walk
from tests.support.bodies import legged
from tests.support.learners import tiny_learner

HARD = Rough(terrain=Terrain(Mix(1, 1, 1, 1, 1), first_level=1), episode_seconds=1e6)


def standing(environment):
    return {"joint_pos_target": environment.world.default_joint_pos.expand(environment.worlds, -1)}


def test_episodes_start_just_above_ground_of_every_kind(go2):
    environment = HARD.simulate(go2, 200, 0, NO_RANDOMIZATION)
    step, world = environment.reset(), environment.world
    assert environment.paving.kind.bincount().tolist() == [40] * 5 and not step.failed.any()
    feet = world.state.foot_pos
    clearance = feet[..., 2] - world.foot_radius - world.relief.heights(feet[..., :2])
    assert clearance.min() > -0.03 and clearance.amin(dim=1).median() < 0.03
    assert feet[environment.paving.kind == STAIRS, :, 2].max() > 0.8
    assert ((world.sink > 0) == (environment.paving.kind == SOFT)).all()


def test_a_slope_has_the_angle_of_its_level_and_the_friction_to_stand_on(go2):
    task = Rough(terrain=Terrain(Mix(0, 0, 0, 1, 0), slopes=30), crossing_share=1)
    environment = task.simulate(go2, 64, 0, dataclasses.replace(NO_RANDOMIZATION, friction=(0.3, 0.3)))
    environment.curriculum.level.fill_(1)
    environment.reset()
    world = environment.world
    assert world.grade.norm(dim=1).max().atan().rad2deg() == pytest.approx(30, abs=0.5)
    assert (world.hidden[:, 0] > 0.6).all() and (world.command[:, 0].abs() >= 0.3).all()
    on_ramp = world.grade.norm(dim=1) > 0.57
    assert (world.up[on_ramp, 0].sign() == world.grade[on_ramp, 0].sign()).all()
    assert world.base_height[on_ramp].tolist() == pytest.approx([0.43] * on_ramp.sum(), abs=0.08)


def test_a_riser_stops_a_foot(go2):
    """A robot slides on ice at a step, which it would ride up if that were a ramp."""
    task = Rough(terrain=Terrain(Mix(0, 0, 0, 0, 1), stairs=0.1), episode_seconds=1e6)
    environment = task.simulate(go2, 1, 0, dataclasses.replace(NO_RANDOMIZATION, friction=(0.1, 0.1)))
    environment.curriculum.level.fill_(1)
    environment.reset()
    riser, fields = 3 * task.terrain.tread, environment.engine.fields
    fields["qpos"][0] = torch.tensor([riser - 0.3, 0, go2.standing_height, 1, 0, 0, 0, *go2.default_joint_pos])
    fields["qvel"][0] = 0.8 * torch.eye(18)[0]
    furthest = torch.zeros(3)
    for _ in range(20):
        environment.step(standing(environment))
        furthest = torch.maximum(furthest, environment.world.foot_pos[0].amax(dim=0))
    assert furthest[0] == pytest.approx(riser - 0.03, abs=0.012) and furthest[2] < 0.1


def test_the_critics_view_of_mirrored_ground_is_the_mirror_of_its_view(go2):
    environment = HARD.simulate(go2, 10, 0, NO_RANDOMIZATION)
    environment.reset()
    world, relief, flip = environment.world, environment.world.relief, torch.tensor([1.0, -1, 1])
    state, fresh = world.state, torch.ones(10, dtype=torch.bool)
    before = torch.cat([values for values, _ in HARD.privileged(world)[-3:]], dim=1)
    world.relief = SimpleNamespace(heights=lambda places: relief.heights(places * flip[:2]))
    mirrored = dataclasses.replace(
        state,
        base_pos=state.base_pos * flip,
        base_quat=state.base_quat * torch.tensor([1, -1, 1, -1]),
        foot_pos=state.foot_pos[:, list(world.symmetry.feet.source)] * flip,
    )
    world.update(mirrored, world.target, fresh)
    values, mirrors = zip(*HARD.privileged(world)[-3:], strict=True)
    mirror = mirrors[0] + mirrors[1] + mirrors[2]
    assert before.abs().max() > 0.05 and not torch.allclose(torch.cat(values, dim=1), before, atol=1e-3)
    torch.testing.assert_close(torch.cat(values, dim=1), before[:, list(mirror.source)], atol=1e-5, rtol=0)


def test_on_the_flat_it_begins_as_walk_does_and_the_critic_sees_more_only_at_the_end(go2):
    walk = Walk(**{field.name: getattr(Rough(), field.name) for field in dataclasses.fields(Walk)})
    seen = []
    for task in (walk, Rough()):
        environment = task.simulate(go2, 4, 0, NO_RANDOMIZATION, scene=training_scene(go2, 0.01))
        environment.reset()
        seen.append(environment.privileged())
    flat, rough = seen
    feet = slice(46, 50)  # whose heights rough ground does not let go below zero
    flat[:, feet] = flat[:, feet].clamp(min=0)
    torch.testing.assert_close(rough[:, : flat.shape[1]], flat)
    assert rough.shape[1] == flat.shape[1] + 38 and not rough[:, flat.shape[1] :].any()


def test_the_curriculum_promotes_and_demotes_each_world():
    cases = [  # speed, commanded speed, fell, ended, first level, and the level after
        (0.5, 0.5, False, True, 0.5, 0.6),
        (0.3, 0.5, False, True, 0.5, 0.5),
        (0.1, 0.5, False, True, 0.5, 0.4),
        (0.5, 0.5, True, True, 0.5, 0.4),
        (0.0, 0.0, False, True, 0.5, 0.5),
        (0.5, 0.5, False, False, 0.5, 0.5),
        (0.0, 0.5, True, True, 0.05, 0.0),
        (0.5, 0.5, False, True, 0.95, 1.0),
    ]
    speed, asked, fell, ended, first, expected = map(torch.tensor, zip(*cases, strict=True))
    terrain = Terrain(Mix(0, 0, 0, 0, 1), stairs=0.2, level_step=0.1)
    curriculum, never = Curriculum(terrain, len(cases), Dice(0, torch.device("cpu"))), torch.zeros_like(fell)
    curriculum.level.copy_(first)
    ahead = torch.tensor([1.0, 0])
    world = SimpleNamespace(eased=asked[:, None] * ahead, body_vel=speed[:, None] * ahead, control_hz=0.5)
    curriculum.follow(world, never, ended, fell)
    torch.testing.assert_close(curriculum.level, expected)
    assert curriculum.scores() == {"terrain/stairs": pytest.approx(0.2 * expected.mean())}
    curriculum.follow(world, never, ended, fell)
    assert 0.5 <= curriculum.level[-1] < 1  # from the top, back to revise


def test_a_resumed_training_goes_on_alike_with_its_levels():
    def learner():
        return tiny_learner("rough", dataclasses.replace(HARD, episode_seconds=0.2), rollout_steps=16)

    first, second = learner(), learner()
    levels = first.environment.curriculum.level
    levels.fill_(0.9)
    first.iterate()
    second.resume(first.checkpoint())
    ours, theirs = first.iterate(), second.iterate()
    assert ours["reward"] == theirs["reward"] and ours["terrain/stairs"] == theirs["terrain/stairs"] > 0.12


def test_a_snapshot_brings_its_ground_along(go2):
    environment = HARD.simulate(go2, 10, 0, NO_RANDOMIZATION)
    environment.reset()
    kept = {name: values[-1:].clone() for name, values in environment.snapshot().items()}
    environment.starts = StartBuffer(kept, 1)
    environment.starts.add(kept)
    environment.reset()
    assert (environment.paving.kind == STAIRS).all() and (environment.paving.rise == kept["rise"]).all()
    assert environment.curriculum.kind.unique().tolist() == [FLAT, SOFT, BUMPS, SLOPES, STAIRS]
    assert (environment.world.state.base_pos - kept["base_pos"]).abs().max() < 0.03


def test_the_ground_suits_the_robot(tmp_path):
    g1 = load_robot("g1")
    biped, flat = Rough().for_robot(g1), Walk().for_robot(g1)
    assert biped.terrain.mix.stairs == biped.terrain.mix.slopes == 0 and 0.03 < biped.terrain.bumps < 0.06
    assert (biped.held, biped.forward_speed) == (flat.held, flat.forward_speed)
    hips = {f"{side}{row}": (x, y) for row, x in enumerate((0.1, 0, -0.1)) for side, y in (("l", 0.06), ("r", -0.06))}
    small = legged(tmp_path / "small", hips, link=0.1, mass=2.0)
    task = Rough().for_robot(small)
    assert task.terrain.stairs < 0.1 and task.terrain.tread < 0.15 and task.terrain.slopes == Terrain().slopes
    environment = task.simulate(small, 20, 0)
    environment.reset()
    steps = [environment.step(standing(environment)) for _ in range(10)]
    assert len(environment.engine.scene.ground) == 24 and not any(step.failures["diverged"].any() for step in steps)


def test_bad_settings_are_refused():
    assert (on_terrain(Walk, "rough"), on_terrain(Rough, "flat"), on_terrain(Rough, None)) == (Rough, Walk, Rough)
    with pytest.raises(InputError, match="did you mean 'rough'"):
        on_terrain(Walk, "ruogh")
    with pytest.raises(InputError, match="derive from Rough"):
        on_terrain(type("Own", (Walk,), {}), "rough")
    with pytest.raises(InputError, match="must give a share"):
        Mix(0, 0, 0, 0, 0)


def test_worlds_can_share_a_start(go2):
    environment = Rough(terrain=Terrain(mix=Mix(0, 0, 0, 0, stairs=1)), crossing_share=1).simulate(go2, 8, 0)
    with environment.dice.shared(4):
        environment.reset()
    for values in (environment.places, environment.world.command):
        assert torch.equal(values[[0, 4]], values[[3, 7]]) and not torch.equal(values[3], values[4])
