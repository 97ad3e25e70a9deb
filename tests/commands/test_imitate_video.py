"""`imitate` on a real arm's kind of data: joints and videos, and nothing else."""

import io
import shutil

import numpy as np
import pytest
import torch

from robotrl.commands.imitate import ImitateSettings, _task
from robotrl.learn.augmentation import Augmentation
from robotrl.learn.datasets import scratch
from robotrl.learn.datasets.reader import open_dataset
from robotrl.learn.imitation import Imitator, network_input
from robotrl.learn.seeing import Pictures, with_cameras
from robotrl.networks.vision import sight_of
from robotrl.runtime.images import image_signal
from robotrl.runtime.policy import Policy, find_policy
from tests.commands.test_manipulation import SMALL, refusal, run
from tests.support.datasets import users_dataset
from tests.support.videos import SIZE, add_cameras

FRAMES, STEP, SEEN = 3, 0.04, (16, 24)


def scene(place):
    """A red block, from -1 at the left to 1 at the right."""
    picture, left = np.full((*SIZE, 3), 110, np.uint8), round(40 + 32 * place)
    picture[24:40, left : left + 16] = 220, 30, 30
    return picture


@pytest.fixture(scope="module")
def filmed(so101, tmp_path_factory):
    """From one pose, the arm turns towards a block that only the top camera sees."""
    places, paths = np.linspace(-1, 1, 16), np.tile(so101.default_joint_pos, (16, FRAMES + 1, 1))
    paths[:, :, 0] += STEP * places[:, None] * np.arange(FRAMES + 1)
    folder = users_dataset(tmp_path_factory.mktemp("filmed") / "data", list(paths[:, :-1]), actions=list(paths[:, 1:]))
    top = [np.stack([scene(place)] * FRAMES) for place in places]
    return add_cameras(folder, {"top": top, "wrist": [np.zeros((FRAMES, 32, 32, 3), np.uint8)] * len(top)})


def learner(folder, robot, **changes):
    settings = ImitateSettings(data=folder, batch=8, device="cpu", **changes)
    data = open_dataset(folder, robot)
    task = with_cameras(_task(settings, robot, data), robot, data, None, Pictures(SEEN, 4, 2))
    return Imitator(robot, task, data, settings)


@pytest.mark.slow
def test_the_policy_file_follows_what_its_camera_shows(filmed, so101, tmp_path):
    flags = ["--pictures.size", *SEEN, "--pictures.channels", 8, "--pictures.keypoints", 4, "--validation-share", 0]
    assert run("imitate", filmed, "--out", tmp_path / "run", *SMALL, "--batch", 16, "--steps", 300, *flags) == 0
    policy = Policy(find_policy(str(tmp_path / "run")))
    assert list(policy.inputs) == ["joint_pos", "image_top", "image_wrist"]

    def turn(top):
        policy.reset()
        pictures = {"image_top": image_signal(top, SEEN), "image_wrist": np.zeros((3, *SEEN), np.float32)}
        signals = {name: x[None] for name, x in {"joint_pos": so101.default_joint_pos.astype("f"), **pictures}.items()}
        return (policy.step(signals)["joint_pos_target"][0, 0] - so101.default_joint_pos[0]) / STEP

    places = np.linspace(-0.9, 0.9, 8)
    turns = [turn(scene(place)) for place in places]
    assert np.corrcoef(places, turns)[0, 1] > 0.9 and np.polyfit(places, turns, 1)[0] > 0.4


def test_training_sees_what_the_policy_will(filmed, so101, monkeypatch):
    held = learner(filmed, so101)
    monkeypatch.setattr(scratch, "HELD_BYTES", 0)
    on_disk, frames = learner(filmed, so101), np.array([0, 3, 5, 47])
    batch = on_disk.demonstrations.rows(frames, pictures=True)
    torch.testing.assert_close(batch, held.demonstrations.rows(frames, pictures=True))
    assert batch.actions[2].view(4, 6).unique(dim=0).shape == (1, 6)  # an episode's last action goes on
    planner, first = on_disk.planner, on_disk.demonstrations.recording()[0]
    lived = planner.stepper.observe(first, torch.zeros(8, planner.stepper.state_size)).features[:2]
    seen = network_input(planner, sight_of(planner), batch)[:2]
    torch.testing.assert_close(seen, planner.normalizer(lived), atol=1e-3, rtol=0)


def test_the_encoder_learns_and_resumes(filmed, so101, monkeypatch):
    monkeypatch.setattr("robotrl.learn.supervised.UPDATES_PER_ROW", 3)
    whole, resumed = learner(filmed, so101, steps=6), learner(filmed, so101, steps=6)
    whole.iterate()
    weights = [torch.cat([each.flatten() for each in sight_of(x.planner).parameters()]) for x in (whole, resumed)]
    assert not torch.equal(*weights)
    resumed.resume(torch.load(_saved(whole.checkpoint())))
    whole.iterate(), resumed.iterate()
    torch.testing.assert_close(whole.planner.state_dict(), resumed.planner.state_dict())


def _saved(checkpoint):
    torch.save(checkpoint, file := io.BytesIO())
    file.seek(0)
    return file


def test_cameras_are_chosen_by_name_and_replace_the_objects_position(filmed, so101):
    data = open_dataset(filmed, so101)

    def inputs(cameras=None, task=None):
        task = with_cameras(
            _task(ImitateSettings(data=filmed, task=task), so101, data), so101, data, cameras, Pictures()
        )
        return sorted(task.observe(so101).signals - {"joint_pos"}), task.vision.size

    assert inputs() == (["image_top", "image_wrist"], (43, 64))
    assert inputs(cameras=("wrist",)) == (["image_wrist"], (32, 32))
    assert inputs(cameras=())[0] == []
    assert inputs(task="reach")[0] == ["goal_pos"]
    data.signals["object_pos"] = np.zeros((48, 3), np.float32)
    assert inputs()[0] == ["object_pos"]
    assert inputs(cameras=("top",))[0] == ["image_top"]


def test_bad_cameras_are_refused_before_a_run_is_made(filmed, tmp_path, capfd):
    folder, out = shutil.copytree(filmed, tmp_path / "data"), tmp_path / "run"
    assert "did you mean 'wrist'" in refusal(capfd, "imitate", folder, "--out", out, "--cameras", "wirst")
    assert "size must be" in refusal(capfd, "imitate", folder, "--out", out, "--pictures.size", 480, 640)
    (folder / "videos/observation.images.top/chunk-000/file-003.mp4").unlink()
    message = refusal(capfd, "imitate", folder, "--out", out)
    assert "episode 6" in message and "file-003.mp4 is missing" in message and not out.exists()


def test_augmentation_stays_within_its_bounds():
    pictures = torch.zeros(200, 3, 20, 40)
    pictures[:, :, 8:12, 18:22] = 0.5
    generator = torch.Generator().manual_seed(0)
    assert torch.equal(Augmentation(0, 0, 0).applied(pictures, generator), pictures)
    changed = Augmentation(shift=0.1, zoom=0, colour=0.2).applied(pictures, generator)
    mass = changed.sum((1, 2, 3))
    right = changed.sum((1, 2)) @ (torch.arange(40) - 19.5) / mass
    down = changed.sum((1, 3)) @ (torch.arange(20) - 9.5) / mass
    assert 3.5 < right.abs().max() < 4.01 and 1.7 < down.abs().max() < 2.01
    assert 0.7 <= mass.min() / 24 < 0.85 and 1.15 < mass.max() / 24 <= 1.3
