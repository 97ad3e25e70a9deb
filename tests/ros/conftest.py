"""These tests need rclpy. Where it is absent, test_robot_side.py runs them in the environment of .ci/ros.sh."""

import importlib.util
import sys
from pathlib import Path

HERE = Path(__file__).parent

if importlib.util.find_spec("rclpy"):
    from tests.ros.harness import graph, policy_file, workspace  # noqa: F401

    collect_ignore = ["test_robot_side.py"] * (Path(sys.prefix).name == ".venv-ros")
else:
    collect_ignore = [path.name for path in HERE.glob("test_*.py") if path.name != "test_robot_side.py"]
