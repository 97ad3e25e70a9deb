"""Exported policies on QEMU's STM32F405, the Crazyflie's processor."""

import shutil

import numpy as np
import pytest

from benchmarks.c_policy import CLOCK_HZ, TOOLS, measure
from robotrl.runtime.policy import Policy
from tests.support.c_export import from_text

pytestmark = pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"needs {' and '.join(TOOLS)}")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["crazyflie-hover", "crazyflie-track"])
def test_the_on_board_policies_agree_and_fit(name):
    figures = measure(Policy(name))
    assert figures["steps"] == 200 and figures["difference"] < 1e-4
    assert figures["flash_bytes"] < 64_000 and figures["ram_bytes"] < 4000 and figures["stack_bytes"] < 1000
    # A step must end within one pass of the firmware's 1 kHz loop, even at three cycles an instruction.
    assert 3 * figures["most_instructions"] < CLOCK_HZ / 1000


@pytest.mark.slow
def test_the_measures_see_what_a_policy_costs(tmp_path):
    def measured(body, **constants):
        graph = f"(float[b, 8] observation) => (float[b, 8] action) {{ {body} }}"
        return measure(Policy(from_text(tmp_path / "policy.onnx", graph, **constants)))

    bare = measured("action = Neg(observation)")
    # The sine of a large angle takes the maths library's long way round, with arrays on the stack.
    body = "a = MatMul(observation, up) b = MatMul(a, down) c = Mul(observation, far) d = Sin(c) action = Add(b, d)"
    up, down = np.random.default_rng(0).normal(0, 0.03, (2, 8, 1200))
    heavy = measured(body, up=up, down=down.T, far=1e6)
    assert bare["difference"] == 0 < heavy["difference"] < 1e-4
    assert bare["flash_bytes"] < 2000 and heavy["flash_bytes"] > 4 * 2 * 8 * 1200
    assert bare["ram_bytes"] < 200 and heavy["ram_bytes"] > 4 * 1200
    assert bare["stack_bytes"] < 32 and heavy["stack_bytes"] > 300
    assert bare["most_instructions"] < 100 and heavy["mean_instructions"] > 2 * 2 * 8 * 1200
