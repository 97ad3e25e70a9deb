"""Exported policies on QEMU's STM32F405, the Crazyflie's processor."""

import shutil

import pytest

from benchmarks.c_policy import TOOLS, measure
from robotrl.runtime.policy import Policy

pytestmark = pytest.mark.skipif(not all(map(shutil.which, TOOLS)), reason=f"needs {' and '.join(TOOLS)}")


@pytest.mark.slow
def test_the_measures_see_a_policy_that_is_too_large():
    figures = measure(Policy("go2-walk"))
    assert figures["difference"] < 1e-4
    assert figures["flash_bytes"] > 64_000 and figures["ram_bytes"] > 1000 and figures["stack_bytes"] > 0
