"""Policy files for the C export's tests, from ONNX's text syntax."""

import shutil
import subprocess

import numpy as np
import onnx
import pytest

from robotrl.export.c.proof import make_trial, run_on_host
from robotrl.export.c.source import to_c
from robotrl.runtime.manifest import Manifest
from robotrl.runtime.policy import Policy
from tests.support.policies import save_policy

MANIFEST = Manifest(robot="bench", task="none", control_hz=100.0)
STRICT = ["cc", "-pedantic", "-Wall", "-Wextra", "-Wdouble-promotion", "-Wshadow", "-Werror"]
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def save(model, path, manifest=MANIFEST):
    return save_policy(model, manifest, path)


def from_text(path, graph, manifest=MANIFEST, opset=18, **constants):
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}]> policy {graph}')
    for name, values in constants.items():
        values = np.asarray(values)
        values = values.astype(np.float32) if values.dtype.kind == "f" else values
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    return save(model, path, manifest)


def both_results(path):
    """Each step's commands from onnxruntime, and from C that compiles without a warning and stays within its arrays."""
    policy = Policy(path)
    trial = make_trial(policy)
    compiler = [*STRICT, "-fsanitize=bounds", "-fsanitize-undefined-trap-on-error"]
    output = run_on_host(to_c(policy), trial.rows, compiler, "-O0")
    return trial.commands, np.frombuffer(output, np.float32).reshape(trial.commands.shape)


def assert_agrees(path):
    expected, actual = both_results(path)
    assert expected.std(0).max() > 0.01
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def compile_and_run(folder, main):
    """What a user's own program prints, built against the export in `folder`."""
    (folder / "main.c").write_text(f'#include <stdio.h>\n#include "policy.h"\nint main(void) {{ {main} return 0; }}\n')
    subprocess.run([*STRICT, "-std=c99", "main.c", "policy.c", "-lm", "-o", "main"], cwd=folder, check=True)
    return subprocess.run([folder / "main"], capture_output=True, check=True).stdout
