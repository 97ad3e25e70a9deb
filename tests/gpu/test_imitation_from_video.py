import numpy as np

from robotrl.learn.datasets.reader import open_dataset
from robotrl.learn.imitation import ImitationRecipe, Imitator
from robotrl.networks.vision import Vision
from robotrl.tasks.arm.unsimulated import Unsimulated
from tests.gpu.test_no_waiting import on_meta, transfers_of_an_iteration  # noqa: F401
from tests.support.datasets import users_dataset
from tests.support.videos import add_cameras, numbered


def test_imitation_only_sends_its_pictures(so101, tmp_path):
    users_dataset(tmp_path, [np.tile(so101.default_joint_pos, (3, 1))] * 2)
    data = open_dataset(add_cameras(tmp_path, {"top": [numbered(range(3))] * 2}, "png"), so101)
    task = Unsimulated(vision=Vision(("image",), size=(16, 16))).for_robot(so101)
    learner = Imitator(so101, task, data, ImitationRecipe(steps=2, batch=8))
    assert all(weights.is_meta for weights in learner.sight.parameters())
    assert transfers_of_an_iteration(learner, uploads=True) == 1
