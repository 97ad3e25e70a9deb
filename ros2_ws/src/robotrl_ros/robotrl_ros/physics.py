"""The simulator, in a child process that runs the training environment's Python."""

import contextlib
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from robotrl.errors import InputError
from robotrl.files import shipped

ADVICE = "set the parameter `python`, or ROBOTRL_PYTHON, to the Python that trains"


def training_python(given: str) -> str:
    if named := given or os.environ.get("ROBOTRL_PYTHON"):
        return str(Path(named).expanduser())
    if importlib.util.find_spec("mujoco"):
        return sys.executable
    if (in_checkout := shipped("sims").parent / ".venv" / "bin" / "python").exists():
        return str(in_checkout)
    raise InputError(f"this Python has no mujoco: {ADVICE}")


class Physics:
    """robotrl.assess.physics_process describes what is asked and answered."""

    def __init__(self, python: str) -> None:
        self._python = python
        # -E: ROS's PYTHONPATH holds packages built for another Python.
        command = [python, "-E", "-m", "robotrl.assess.physics_process"]
        try:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        except OSError as error:
            raise InputError(f"cannot run {python}: {error.strerror}; {ADVICE}") from error

    def ask(self, requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """One for each robot."""
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            print(json.dumps(requests), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line.startswith(("[", "{")):
            raise InputError(f"the physics in {self._python} ended; if that lacks robotrl or mujoco, {ADVICE}")
        answer = json.loads(line)
        if isinstance(answer, dict):
            raise InputError(answer["error"])
        return answer

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
