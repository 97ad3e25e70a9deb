import dataclasses
import json
import subprocess

import numpy as np
import pytest

from robotrl.cli import main
from robotrl.commands.export import ExportSettings, export
from robotrl.errors import InputError
from robotrl.export.c import elementwise
from robotrl.runtime.policy import Policy, shipped_policies
from tests.support.c_export import MANIFEST, compile_and_run, from_text, needs_compiler
from tests.support.policies import JOINTS, write_policy

pytestmark = needs_compiler


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_policies())
def test_every_shipped_policy_exports(name, tmp_path):
    outcome = export(ExportSettings(name, tmp_path))
    assert outcome.status == 0, outcome.text
    assert outcome.figures["difference"] < 1e-4
    assert sorted(path.name for path in tmp_path.iterdir()) == ["policy.c", "policy.h"]


def test_a_program_written_against_the_header_gets_the_commands_of_the_policy(tmp_path, capsys):
    path, folder = write_policy(tmp_path / "policy.onnx", gyro_gain=0.5, wheels=True), tmp_path / "new" / "folder"
    assert main(["export", str(path), "--c", str(folder), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["files"] == [str(folder / "policy.h"), str(folder / "policy.c")]
    printed = compile_and_run(
        folder,
        """float in[ROBOTRL_INPUT_SIZE] = {0}, state[ROBOTRL_STATE_SIZE] = {0}, out[ROBOTRL_OUTPUT_SIZE];
        in[ROBOTRL_IMU_GYRO_OFFSET + 1] = 0.25f;
        in[ROBOTRL_VELOCITY_COMMAND_OFFSET] = 0.5f;
        for (int step = 0; step < ROBOTRL_CONTROL_HZ; ++step) robotrl_policy_step(in, state, out);
        fwrite(out + ROBOTRL_JOINT_POS_TARGET_OFFSET, sizeof(float), ROBOTRL_JOINT_POS_TARGET_SIZE, stdout);
        fwrite(out + ROBOTRL_JOINT_VEL_TARGET_OFFSET, sizeof(float), ROBOTRL_JOINT_VEL_TARGET_SIZE, stdout);""",
    )
    policy = Policy(path)
    signals = {name: np.zeros((1, *shape)) for name, shape in policy.inputs.items()}
    signals["imu_gyro"][0, 1], signals["velocity_command"][0, 0] = 0.25, 0.5
    commands = [policy.step(signals) for _ in range(50)][-1]
    expected = np.append(commands["joint_pos_target"], commands["joint_vel_target"])
    np.testing.assert_allclose(np.frombuffer(printed, np.float32), expected, atol=1e-6)


def test_signals_lie_in_the_order_of_the_format_whatever_the_order_in_the_file(tmp_path):
    inputs = "float[b, 1, 2, 2] image_wrist, float[b, 3] goal_pos, float[b, 1, 1, 2] depth, float[b, 3] imu_gyro"
    outputs = "float[b, 1] collective_thrust, float[b, 3] body_rate_target"
    body = "collective_thrust = ReduceSum(goal_pos, axis) body_rate_target = Neg(imu_gyro)"
    path = from_text(tmp_path / "policy.onnx", f"({inputs}) => ({outputs}) {{ {body} }}", axis=[1])
    export(ExportSettings(str(path), tmp_path))
    program = """float in[ROBOTRL_INPUT_SIZE] = {1, 2, 3, 4, 5, 6}, out[4];
        robotrl_policy_step(in, NULL, out);
        for (int i = 0; i < 4; ++i) printf("%d ", (int)out[i]);
        printf("%d %d %d", ROBOTRL_DEPTH_OFFSET, ROBOTRL_IMAGE_WRIST_OFFSET, ROBOTRL_STATE_SIZE);"""
    assert compile_and_run(tmp_path, program) == b"-1 -2 -3 15 6 8 0"


def test_text_from_the_file_stays_text(tmp_path):
    text = '"; */ oops /* ??/ \\\n#error no\r%s {0} @1[0 é1 🤖\\'
    path = write_policy(tmp_path / "policy.onnx", robot=text, task=text[::-1], joints=(text, *JOINTS[1:]))
    export(ExportSettings(str(path), tmp_path))
    program = 'const char *joints[] = ROBOTRL_JOINTS; printf("%s|%s|%s", ROBOTRL_ROBOT, ROBOTRL_TASK, joints[0]);'
    assert compile_and_run(tmp_path, program).decode() == f"{text}|{text[::-1]}|{text}"


def test_names_in_the_graph_never_become_code(tmp_path):
    image, inner = '"image_a b*/;#é"', '"*/ oops"'
    body = f"{inner} = Neg({image}) action = Abs({inner})"
    path = from_text(tmp_path / "policy.onnx", f"(float[b, 2] {image}) => (float[b, 2] action) {{ {body} }}")
    export(ExportSettings(str(path), tmp_path))
    assert compile_and_run(tmp_path, 'printf("%d", ROBOTRL_IMAGE_A_B______SIZE);') == b"2"
    assert "oops" not in (tmp_path / "policy.c").read_text()
    ports = "(float[b, 2] image_a, float[b, 2] image_A) => (float[b, 2] action)"
    twins = from_text(tmp_path / "twins.onnx", f"{ports} {{ action = Add(image_a, image_A) }}")
    with pytest.raises(InputError, match="same name as C identifiers"):
        export(ExportSettings(str(twins), tmp_path))


def simple_policy(path, operator, manifest=MANIFEST):
    graph = f"(float[b, 2] observation) => (float[b, 2] action) {{ action = {operator}(observation) }}"
    return str(from_text(path / "policy.onnx", graph, manifest))


def test_a_wrong_translation_fails_and_leaves_the_earlier_files(tmp_path, monkeypatch):
    settings = ExportSettings(simple_policy(tmp_path, "Tanh"), tmp_path / "c")
    export(settings)
    earlier = {path: path.read_bytes() for path in settings.c.iterdir()}
    for wrong in ("tanhf({0}) + 0.0002f", "NAN"):
        monkeypatch.setitem(elementwise.FORMULAS, "Tanh", wrong)
        outcome = export(settings)
        assert (outcome.status, outcome.figures["files"]) == (1, [])
        assert "Nothing was written" in outcome.text and json.dumps(outcome.figures, allow_nan=False)
    assert {path: path.read_bytes() for path in settings.c.iterdir()} == earlier


@pytest.mark.parametrize(
    ("operator", "environment", "message"),
    [
        ("Hardmax", {}, "cannot translate the operator Hardmax"),
        ("Log", {}, "not finite at step"),
        ("Tanh", {"PATH": "", "CC": ""}, "needs a C compiler .* no cc, gcc or clang"),
        ("Tanh", {"CC": "absent-cc -O2"}, "CC names 'absent-cc'"),
        ("Tanh", {"CC": "cc --no-such-flag"}, "cc cannot compile the policy: .*no-such-flag"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(tmp_path, monkeypatch, operator, environment, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=message):
        export(ExportSettings(simple_policy(tmp_path, operator), tmp_path / "c"))
    assert not (tmp_path / "c").exists()


def test_a_file_in_place_of_the_folder_is_kept(tmp_path):
    policy = simple_policy(tmp_path, "Tanh")
    with pytest.raises(InputError, match="cannot make the folder"):
        export(ExportSettings(policy, tmp_path / "policy.onnx"))
    assert Policy(policy).inputs == {"observation": (2,)}


def test_a_header_from_another_export_does_not_compile(tmp_path, capfd):
    export(ExportSettings(simple_policy(tmp_path, "Tanh"), tmp_path / "a"))
    export(ExportSettings(simple_policy(tmp_path, "Tanh", dataclasses.replace(MANIFEST, control_hz=12.5)), tmp_path))
    assert compile_and_run(tmp_path, 'printf("%g", (double)ROBOTRL_CONTROL_HZ);') == b"12.5"
    (tmp_path / "a" / "policy.h").replace(tmp_path / "policy.h")
    with pytest.raises(subprocess.CalledProcessError):
        compile_and_run(tmp_path, "")
    assert "another export" in capfd.readouterr().err
