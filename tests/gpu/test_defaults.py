"""What training chooses on a machine that reports a GPU."""

import pytest
import torch

from robotrl.commands.train import defaults
from robotrl.engines import choose
from tests.support.training import needs_warp


@pytest.fixture
def reported_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)


def sizes(*flags):
    settings = defaults(list(flags))[0]
    return settings.envs, settings.steps


@needs_warp
def test_a_gpu_is_used_unasked_with_more_worlds_and_as_many_updates(reported_gpu):
    assert choose(None, None, "legged") == ("warp", torch.device("cuda", 0))
    assert sizes("go2", "walk") == (12_288, 12_000_000)
    assert sizes("crazyflie", "track") == (8192, 10_000_000)


@pytest.mark.parametrize("flags", [("--device", "cpu"), ("--sim=mujoco",), ("--sim", "mujoco", "--device", "cuda")])
def test_physics_on_the_cpu_keeps_its_sizes(reported_gpu, flags):
    assert sizes("go2", "walk", *flags) == (3072, 3_000_000)


def test_so_does_a_config_file_that_asks_for_the_cpu(reported_gpu, tmp_path):
    (tmp_path / "cpu.yaml").write_text("device: cpu")
    assert sizes("go2", "walk", "--config", str(tmp_path / "cpu.yaml")) == (3072, 3_000_000)
