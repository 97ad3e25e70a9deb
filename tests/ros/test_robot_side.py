"""Runs the tests of the nodes, the runtime and the drivers as a robot would: in .venv-ros, made by .ci/ros.sh.

Each test here stands for one file of them. To run or debug one by itself: .venv-ros/bin/pytest tests/ros/FILE
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[2]
PYTHON = ROOT / ".venv-ros" / "bin" / "python"
FILES = [
    str(path.relative_to(ROOT))
    for folder in ("runtime", "drivers", "ros")
    for path in sorted((ROOT / "tests" / folder).glob("test_*.py"))
    if path != Path(__file__)
]
# Tests that need the training environment have already run in it.
EXPECTED_SKIP = re.compile(r"could not import '(mujoco|torch)'")
OWN_NETWORK = [
    *("unshare", "--net", "--ipc", "--mount", "sh", "-c"),
    'ip link set lo up && mount -t tmpfs tmpfs /dev/shm && exec "$@"',
    "sh",
]

pytestmark = pytest.mark.skipif(not PYTHON.exists(), reason="there is no ROS environment: run .ci/ros.sh")


def own_network():
    """The command that gives a process a loopback of its own, where that is permitted."""
    try:
        return OWN_NETWORK if subprocess.run([*OWN_NETWORK, "true"], capture_output=True).returncode == 0 else []
    except FileNotFoundError:
        return []


@pytest.fixture(scope="module")
def results(request, tmp_path_factory):
    """One run of the files that were selected, as JUnit test cases, and its output."""
    files = [item.callspec.params["file"] for item in request.session.items if "results" in item.fixturenames]
    folder = tmp_path_factory.mktemp("robot_side")
    options = [f"--junitxml={folder / 'results.xml'}", f"--basetemp={folder / 'tmp'}", "-p", "no:cacheprovider"]
    run = subprocess.run(
        [*own_network(), PYTHON, "-m", "pytest", "--continue-on-collection-errors", *options, *files],
        cwd=ROOT,
        env=os.environ | {"ROBOTRL_PYTHON": sys.executable},
        capture_output=True,
        text=True,
        timeout=1800,
    )
    assert run.returncode in (0, 1, 5), run.stdout[-5000:] + run.stderr[-5000:]
    return list(ElementTree.parse(folder / "results.xml").iter("testcase"))


def test_the_environment_is_a_robots():
    probe = (
        "import importlib.util, json, sys, numpy;"
        "found = [name for name in ('torch', 'mujoco', 'rclpy') if importlib.util.find_spec(name)];"
        "print(json.dumps([sys.version_info[:2], numpy.__version__[:2], found]))"
    )
    assert json.loads(subprocess.check_output([PYTHON, "-c", probe])) == [[3, 10], "1.", ["rclpy"]]


@pytest.mark.slow
@pytest.mark.parametrize("file", FILES)
def test_passes_on_the_robots_side(file, results):
    module = file.removesuffix(".py").replace("/", ".")
    cases = [case for case in results if f"{case.get('classname') or case.get('name')}.".startswith(f"{module}.")]
    assert cases, "none of its tests ran"
    failures = [f"{case.get('name')}\n{end.text}" for case in cases for end in case if end.tag in ("failure", "error")]
    if failures:
        pytest.fail("\n\n".join(failures), pytrace=False)
    reasons = {end.text for case in cases for end in case.iter("skipped") if not EXPECTED_SKIP.search(end.text)}
    if reasons:
        pytest.skip("; ".join(sorted(reasons)))
