import numpy as np

from robotrl.assess.identify import windows
from robotrl.assess.identify.windows import Layout, Sample, Series, select

LAYOUT = Layout(("joint_pos", "joint_pos_target"), lead=0.2, run_in=0.2, span=1.0)


def samples(times):
    return (Sample(name, time, np.array([time])) for time in times for name in LAYOUT.needs)


def test_a_held_signals_mean_counts_the_fraction_of_a_step():
    series = Series(np.array([0.0, 1.0, 1.5]), np.array([[0.0], [4.0], [8.0]]))
    np.testing.assert_allclose(series.means(np.array([-1, 0.25, 1.25, 2.25]))[:, 0], [0, 1, 7])


def test_a_long_log_is_sampled_evenly_in_bounded_room(monkeypatch):
    monkeypatch.setattr(windows, "MOST_SECONDS", 30)
    found = select(samples(np.arange(0, 300, 0.1)), LAYOUT, lambda _: "")
    starts = [window.start for window in found.windows]
    assert found.usable == 299 and len(starts) == 30 and starts == sorted(starts)
    assert np.histogram(starts, 3, (0, 300))[0].min() >= 5
    assert max(len(window["joint_pos"].times) for window in found.windows) <= 16


def test_no_window_spans_a_gap_or_two_runs():
    times = [*np.arange(0, 5, 0.02), *np.arange(5.5, 9, 0.02), *np.arange(2, 6, 0.02)]
    found = select(samples(times), LAYOUT, lambda _: "")
    assert found.usable >= 8 and sum(found.left_out.values()) == 2
    for window in found.windows:
        np.testing.assert_allclose(np.diff(window["joint_pos"].times), 0.02)
        np.testing.assert_allclose(window["joint_pos"].at(np.zeros(1)), window.start)


def test_a_lost_measurement_is_passed_over_and_a_lost_command_spoils_its_window():
    log = list(samples(np.arange(0, 6, 0.02)))
    log[150].values[:] = log[371].values[:] = np.nan
    found = select(log, LAYOUT, lambda _: "")
    assert found.left_out == {"joint_pos_target is not always a number": 1} and found.usable == 4
