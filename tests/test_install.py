"""The package away from the checkout. Its dependencies are this environment's."""

import json
import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT
from tests.support.training import TINY_FLAGS


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_trains_and_evaluates(tmp_path, source):
    pip, target = [sys.executable, "-m", "pip", "--quiet"], tmp_path / "installed"
    if source == "wheel":
        subprocess.check_call([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT])
        (package,) = tmp_path.glob("robotrl-*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    subprocess.check_call([*pip, "install", "--no-deps", "--target", target, package])

    def robotrl(*line):
        environment = os.environ | {"PYTHONPATH": str(target)}
        command = [sys.executable, target / "bin" / "robotrl", *line, "--json"]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))

    assert robotrl("train", "go2", "walk", "--steps", "256", *TINY_FLAGS)["out"] == "runs/go2-walk"
    assert robotrl("eval", "runs/go2-walk", "--episodes", "1")["episodes"] == 1
    shipped = robotrl("eval", "go2-walk", "--episodes", "1")
    assert shipped["success_rate"] == 1
    assert all(shipped[name].startswith(str(target)) for name in ("policy", "model"))
    assert (target / "robotrl" / "_data" / "hardware" / "sim" / "profile.yaml").is_file()
