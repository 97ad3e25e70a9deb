import mujoco
import numpy as np
import pytest
import torch

from robotrl.networks.gait import Stride, swing_signs
from robotrl.networks.normalizer import Normalizer
from robotrl.networks.rotations import Rotations, from_rotation_vector
from robotrl.robots.symmetry import VECTOR
from tests.support.training import tiny_trainer


def test_rotations_agree_with_mujoco():
    vectors = torch.randn(2, 3, generator=torch.Generator().manual_seed(0))
    quats, rotations = from_rotation_vector(vectors), Rotations()
    first, second = quats.double().numpy()
    quat, product, matrix = np.zeros(4), np.zeros(4), np.zeros(9)
    axis = vectors[0].double().numpy()
    mujoco.mju_axisAngle2Quat(quat, axis / np.linalg.norm(axis), np.linalg.norm(axis))
    mujoco.mju_mulQuat(product, first, second)
    mujoco.mju_quat2Mat(matrix, first)
    assert first == pytest.approx(quat, abs=1e-6)
    assert rotations.multiply(quats[:1], quats[1:])[0].numpy() == pytest.approx(product, abs=1e-6)
    assert rotations.matrix(quats)[0].numpy().ravel() == pytest.approx(matrix, abs=1e-6)
    assert rotations.up(-quats)[0].numpy() == pytest.approx(matrix[6:], abs=1e-6)


def test_the_normalizer_pools_the_rows_that_count():
    x = 100 + 0.01 * torch.randn(300, 3, generator=torch.Generator().manual_seed(0))
    x[200:] += 0.05
    weight, normalizer = (torch.arange(300) % 3 > 0).float(), Normalizer(3)
    for rows in torch.arange(300).split(100):
        normalizer.update(x[rows], weight[rows])
    kept = x[weight > 0].double()
    assert normalizer.mean.tolist() == pytest.approx(kept.mean(dim=0).tolist(), abs=1e-4)
    assert normalizer.variance.tolist() == pytest.approx(kept.var(dim=0, correction=0).tolist(), rel=0.01)


def test_a_mirrored_normalizer_counts_mirror_images():
    normalizer = Normalizer(3, VECTOR)
    normalizer.update(torch.tensor([[1.0, 2, 3]]), torch.ones(1))
    assert (normalizer.mean.tolist(), normalizer.variance.tolist()) == ([1, 0, 3], [0, 4, 0])


def test_history_is_newest_first_and_the_last_action_is_the_last(go2):
    trainer = tiny_trainer(go2)
    policy, signals = trainer.agent.policy, trainer.collector.signals
    frame, state = 3 + 3 + 24 + 12, torch.zeros(16, policy.state_size)
    earlier = policy.observe(signals, state)
    commands, state = policy.act(earlier, torch.full((16, 12), 0.1), torch.zeros(16, 2))
    later = policy.observe(signals | {"imu_gyro": torch.full((16, 3), 7.0)}, state).features
    assert (later[:, :3] == 7).all()
    assert torch.equal(later[:, frame : 2 * frame], earlier.features[:, :frame])
    sent = go2.default_joint_pos + go2.action_scale * later[:, frame - 12 : frame].numpy()
    assert sent == pytest.approx(commands["joint_pos_target"].numpy(), abs=1e-6)


def test_targets_stay_within_the_joints_ranges(go2):
    actuator = tiny_trainer(go2).agent.policy.actuator
    targets = actuator(torch.tensor([[-1e6] * 12, [1e6] * 12]), 0.0)[0]["joint_pos_target"]
    assert targets.numpy() == pytest.approx(np.stack([go2.joint_pos_min, go2.joint_pos_max]))


def test_the_stride_lifts_diagonal_feet_and_carries_them_along_the_command(go2):
    def feet(sine, cosine):
        known = {
            "clock": torch.tensor([[sine, cosine]]),
            "eased": torch.tensor([[0.6, 0, 0, 1]]),
            "drift": torch.zeros(1, 3),
        }
        pose = go2.posed(go2.default_joint_pos + Stride(go2, 3.0, 0.05)(known, None)[0].numpy())
        return np.array([pose.geom(name).xpos for name in go2.feet]) - go2.foot_rest_pos

    swinging = swing_signs(go2) > 0
    assert [name for name, swings in zip(go2.feet, swinging, strict=True) if swings] == ["FR_foot", "RL_foot"]
    assert feet(1.0, 0.0)[swinging, 2] == pytest.approx([0.05, 0.05], abs=0.005)
    assert (feet(1.0, 0.0)[~swinging, 2] < 0).all()
    assert (feet(0.0, -1.0) - feet(0.0, 1.0))[swinging, 0] == pytest.approx([0.1, 0.1], abs=0.01)
