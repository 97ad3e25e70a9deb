"""`robotrl compare`. test_repeat.py gives it the run folders of each command that learns."""

import json
import shutil

import numpy as np
import pytest
import yaml
from scipy import stats

from robotrl.assess.compare.curves import read_curves
from robotrl.assess.compare.statistics import band, estimate
from robotrl.cli import main
from tests.support.formats import SAMPLES

HEADER = "group,seed,steps,seconds,reward\n"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def compared(capfd, monkeypatch):
    """Its figures, without the time that drawing takes."""
    monkeypatch.setattr("robotrl.commands.compare.draw", lambda *_: b"")

    def compared(*words):
        assert main(["compare", *map(str, words), "--json"]) == 0
        return json.loads(capfd.readouterr().out)

    return compared


def run_of(folder, seed, slope=1.0, points=10, threads=1, **changes):
    """A copy of a real run, whose reward rises to `slope` in 10 s and 1,000 steps."""
    shutil.copytree(SAMPLES / "trained", folder)
    summary = json.loads((folder / "run.json").read_text()) | {"seed": seed, "machine": {"threads": threads}}
    (folder / "run.json").write_text(json.dumps(summary))
    settings = yaml.safe_load((folder / "settings.yaml").read_text()) | {"seed": seed, "steps": 1000} | changes
    (folder / "settings.yaml").write_text(yaml.safe_dump(settings))
    rows = ({"steps": 100 * i, "seconds": i, "reward": slope * i / 10} for i in range(1, points + 1))
    (folder / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return folder


@pytest.mark.parametrize("seeds", [3, 4, 9])
def test_the_estimate_agrees_with_scipys(seeds):
    values = np.random.default_rng(seeds).normal(size=seeds)
    drawn = np.random.default_rng(1).choice(values, (20_000, seeds))
    interval = np.quantile(stats.trim_mean(drawn, 0.25, axis=1), [0.025, 0.975])
    assert estimate(values).iqm == pytest.approx(stats.trim_mean(values, 0.25))
    assert estimate(values)[1:] == pytest.approx(interval, abs=0.1 * np.ptp(values))
    assert estimate(values) == estimate(values[::-1])


def test_a_band_covers_only_what_every_run_does():
    grid, estimates = band([(np.array([0.0, 4]), np.array([0.0, 4])), (np.array([1.0, 9]), np.array([3.0, 27]))])
    assert (grid[0], grid[-1]) == (1, 4)
    np.testing.assert_allclose(estimates, grid[:, None] * [2, 1, 3])
    assert band([(np.array([1.0]), np.zeros(1)), (np.array([2.0]), np.zeros(1))])[1].shape == (0, 3)


def test_runs_are_grouped_by_their_settings_apart_from_the_seed(tmp_path, compared):
    runs = [run_of(tmp_path / f"a{seed}", seed, slope) for seed, slope in enumerate((1, 2, 4, 100))]
    runs += [run_of(tmp_path / "b", 0, points=5, threads=2, envs=64), run_of(tmp_path / "c", 9)]
    (tmp_path / "c/robot/robot.xml").write_text("another body")
    found = compared(*runs, "--target", 0.8)
    four, short, other = found["groups"]
    assert found["metric"] == "reward" and [group["seeds"] for group in found["groups"]] == [[0, 1, 2, 3], [0], [9]]
    assert short["label"].startswith("go2 walk, envs=64, robot=") and other["settings"] != four["settings"]
    assert four["iqm"] == 3 and four["interval"][0] < 3 < four["interval"][1] and short["interval"] is None
    assert (four["reached"], four["steps_to_target"], four["seconds_to_target"]) == (4, 300, 3)
    assert (short["reached"], short["steps_to_target"]) == (0, None)
    assert found["notes"][:2] == [
        f"{tmp_path / 'b'} has not finished.",
        "The seconds are not of one machine: threads 1; threads 2.",
    ]
    merged = compared(*runs, "--labels", "ours", "short", "ours")["groups"]
    assert [(group["label"], len(group["seeds"])) for group in merged] == [("ours", 5), ("short", 1)]


def test_written_curves_stand_in_for_their_runs(tmp_path, compared):
    runs = [run_of(tmp_path / f"a{seed}", seed, 1 + seed) for seed in range(3)]
    before = compared(*runs, "--labels", '# a, "b"', "--csv", "kept.csv", "--points", 4)["groups"][0]
    after = compared("kept.csv")["groups"][0]
    assert after | {"runs": []} == before | {"runs": []}
    assert read_curves(tmp_path / "kept.csv")[2].steps.tolist() == [100, 400, 700, 1000]


def test_sparse_and_falling_metrics(tmp_path, compared):
    (tmp_path / "peer.csv").write_text("steps,seconds,reward,error\n1,1,0,9\n2,2,1,\n3,3,2,0.5\n4,4,3,NaN\n")
    (group,) = compared("peer.csv", "--metric", "error", "--target", 1, "--lower-is-better")["groups"]
    assert (group["label"], group["steps"], group["iqm"], group["seconds_to_target"]) == ("peer", 3, 0.5, 3)


@pytest.mark.parametrize(
    "content",
    [
        b"# train --steps 20 took 3 seconds\nsteps,seconds,reward\n10,1.5,0.25\n20,3,0.5\n",
        "\ufeffCurves;;;\r\n;Samples;Time (ms);Reward\r\n0;10;1500;0,25\r\n;;;\r\n1;2e1;3000;0,5\r\n".encode(),
        "steps\tseconds\treward\tNotes\n10\t1.5\t0.25\tfine\n20\t3\t0.5\t".encode("utf-16"),
    ],
)
def test_curves_as_people_save_them(content, tmp_path):
    (tmp_path / "a.csv").write_bytes(content)
    (curve,) = read_curves(tmp_path / "a.csv")
    assert np.array(curve.points("reward")).tolist() == [[10, 20], [1.5, 3], [0.25, 0.5]]


def test_the_plot_shows_labels_as_they_are(tmp_path, capfd):
    rows = "".join(
        f"_$\\bad$ <b>,{seed},{i},{i},{seed + i}\nslow,{seed},{i},{50 * i},0\n" for seed in (0, 1) for i in (0, 1)
    )
    (tmp_path / "a.csv").write_text(HEADER + rows)
    assert main(["compare", "a.csv", "--out", "plot.svg", "--target", "1.5"]) == 0
    assert "_$\\bad$ &lt;b&gt;: 2 seeds" in (tmp_path / "plot.svg").read_text()
    assert capfd.readouterr().out.splitlines()[1].split()[2:] == ["2", "1", "1.0", "1.5", "1", "to", "2", "1", "-", "-"]


@pytest.mark.parametrize(
    ("line", "content", "cause"),
    [
        ("", "", "name the runs first"),
        ("absent", "", "no run folder or file of curves at absent"),
        (".", "", "holds some: name them"),
        ("run/robot", "", "not a run folder"),
        ("run ./run", "", "named twice"),
        ("run --metric rewad", "", "did you mean 'reward'"),
        ("run --labels a b", "", "--labels needs 1"),
        ("run --out plot.jpg", "", "must be a .png"),
        ("run --csv nowhere/a.csv", "", "no folder nowhere"),
        ("a.csv --csv a.csv", "", "would replace a.csv"),
        ("run a.csv --labels x x", HEADER + "a,0,1,1,1", "seed 0 twice"),
        ("run a.csv", "steps,seconds,score\n1,1,1", "share no metric"),
        ("run a.csv --metric score", "steps,seconds,score\n1,1,1", "run has no score"),
        ("run/policy.onnx", "", "policy.onnx"),
        ("a.csv", "steps,reward\n1,1", "no header with"),
        ("a.csv", HEADER, "no rows"),
        ("a.csv", HEADER + "a,0,2,1,1\na,0,1,2,1", "row 3, column 3 ('steps'): it falls from 2 to 1"),
        ("a.csv", HEADER + "a,0,24.576,1,1", "not a whole number"),
        ("a.csv", HEADER + "a,0,1,1,80%", "row 2, column 5 ('reward')"),
        ("a.csv", "steps (M),seconds,reward\n1,1,1", "no unit"),
        ("a.csv", "steps,time (min),reward\n1,1,1", "convert it to s"),
    ],
)
def test_bad_input_is_one_line_and_writes_nothing(line, content, cause, tmp_path, capfd):
    run_of(tmp_path / "run", 0)
    (tmp_path / "a.csv").write_text(content)
    assert main(["compare", *line.split()]) == 2
    out, err = capfd.readouterr()
    assert cause in err and err.count("\n") == 1 and not out
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "run"]
