import pytest

from robotrl.commands.bench import BenchSettings, bench
from robotrl.errors import InputError


@pytest.mark.slow
def test_each_row_is_measured_or_says_why_not():
    outcome = bench(BenchSettings("crazyflie", sim=("light",), envs=(2000, 10_000_000), device="cpu", seconds=0))
    measured, too_large = outcome.figures["rows"]
    assert (outcome.status, outcome.figures["task"], measured["sim"], measured["envs"]) == (0, "hover", "light", 2000)
    assert min(measured[f"{part}_steps_per_second"] for part in ("physics", "training")) > 0
    assert 0 < measured["kilobytes_per_world"] * 2000 / 1e3 < measured["peak_megabytes"]
    assert f"{measured['training_steps_per_second']:,.0f}" in outcome.text
    assert "needs about" in too_large["error"] and too_large["error"] in outcome.text


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"sim": ("wrap",)}, "warp"), ({"task": "hover"}, "is for multirotor"), ({"robot": "gym"}, "Gymnasium")],
)
def test_bad_settings_are_refused_before_any_timing(settings, message):
    with pytest.raises(InputError, match=message):
        bench(BenchSettings(**settings))
