from types import SimpleNamespace

import numpy as np
import pytest

from robotrl.assess.identify.entries import record_joints
from robotrl.assess.identify.fitting import fit
from robotrl.assess.identify.model import Parameter, scale
from robotrl.assess.identify.windows import Series


def test_of_two_values_known_only_as_a_ratio_the_strength_is_the_one_that_keeps_its_own():
    times, dice = np.linspace(0, 1, 200), np.random.default_rng(0)

    def trace(delay, strength, damping):
        return (np.sin(5 * (times - delay)) * damping / strength)[:, None]

    def compare(windows, candidates):
        return [(window, np.array([trace(*values) for values in candidates])) for window in windows]

    parameters = [Parameter("delay", "s", 0, 0.02, 0, 0.2), scale("strength"), Parameter("damping", "", 1, 1, 0, 50)]
    windows = [Series(times, trace(0.03, 0.8, 1.2) + dice.normal(0, 0.1, (200, 1))) for _ in range(8)]
    delay, strength, damping = fit(SimpleNamespace(parameters=parameters, compare=compare), windows)
    assert (strength.value, strength.interval) == (1, None)
    assert delay.value == pytest.approx(0.03, abs=2 * delay.interval)
    assert damping.value == pytest.approx(1.5, abs=2 * damping.interval)
    assert damping.interval == pytest.approx(2 * 0.1 / np.sqrt(1600 / 2), rel=0.5)


def test_a_joints_new_entry_overrides_patterns_in_the_fitted_value_alone():
    description = {"joints": {"knee": {"kp": 10, "kd": 2}, "k*": {"kp": 40, "damping": 1}}}
    record_joints({Parameter("damping", "", 1, 1, 0, 50, ("knee",)): 0.25}, description)
    assert list(description["joints"].items())[-1] == ("knee", {"kd": 2, "damping": 0.25})
