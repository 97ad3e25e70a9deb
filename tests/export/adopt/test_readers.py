import contextlib
import io
import pickle
import zipfile

import numpy as np
import onnx
import onnx.parser
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from robotrl.commands.adopt import AdoptSettings, adopt
from robotrl.errors import InputError
from robotrl.export.adopt import network, rollout
from robotrl.export.adopt.layout import read_layout
from robotrl.export.adopt.network import read_network
from robotrl.export.adopt.rollout import Rollout
from robotrl.runtime.policy import find_policy
from tests.support.foreign import JOINTS, LAYOUT, TERMS, Actor, as_csv, record, write_layout

fuzzing = settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return Actor().export(tmp_path_factory.mktemp("foreign") / "actor.onnx")


@pytest.fixture(scope="module")
def recorded():
    return {name: values[:4] for name, values in record(Actor()).items()}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"observation": ["base_lin_vel", *TERMS]}, "reads base_lin_vel, and go2 has no base_vel .* critic alone"),
        ({"observation": [*TERMS, "height_scan"]}, "reads height_scan, and go2 cannot sense .* critic alone"),
        ({"observation": ["projected_gravty"]}, "did you mean 'projected_gravity'"),
        ({"observation": TERMS[1:]}, r"takes 45 values, and the observation has 42 \(projected_gravity 3 \+ .*lin_vel"),
        ({"history": 3}, r"has 135 \(base_ang_vel 3 x 3 .* a history of 1 would fit"),
        ({"observation": [{"term": "dof_pos", "scale": [1, 2]}]}, "scale of joint_pos has 2 values"),
        ({"observation": ["gait_phase"]}, "needs a period"),
        ({"observation": ["dof_pos", {"term": "dof_vel", "history": 2}], "history": {"by": "frame"}}, "as long for"),
        ({"joints": JOINTS[:3], "kp": 1, "default_pos": 0}, "gives 12 actions, and joints names 3"),
        ({"joints": [*JOINTS[1:], "FR_hip"]}, "did you mean 'FR_hip_joint'"),
        ({"joints": [*JOINTS[1:], JOINTS[1]]}, "names 'FL_hip_joint' twice"),
        ({"kp": None}, "kp is missing$"),
        ({"kp": {"F*": 20}}, "kp is missing for RR_hip_joint"),
        ({"kp": {".*_hip_joint": 20}}, "not regular expressions"),
        ({"kp": [1, 2]}, "kp has 2 values for 12 joints"),
        ({"kp": 0}, "must be position targets"),
        ({"kd": float("nan")}, "kd of FR_hip_joint: .* finite"),
        ({"default_pos": 45}, "default_pos of FL_hip_joint is 45, outside"),
        ({"robot": "so101"}, "only the policy of a legged robot"),
        ({"format": 2}, "upgrade robotrl"),
    ],
)
def test_a_bad_layout_is_explained(changes, message, file, tmp_path):
    with pytest.raises(InputError, match=message):
        adopt(AdoptSettings(file, tmp_path / "out", write_layout(tmp_path / "layout.yaml", **changes)))
    assert not (tmp_path / "out").exists()


def test_metadata_goes_by_place_where_the_layout_renames_the_joints(file, tmp_path):
    metadata = {"joint_names": ",".join("abcdefghijkl"), "joint_stiffness": ",".join(map(str, range(1, 13)))}
    layout = read_layout(write_layout(tmp_path / "layout.yaml", kp=None), file, metadata).layout
    assert layout.kp == dict(zip(JOINTS, range(1, 13), strict=True))
    metadata["joint_names"] = ",".join(JOINTS[::-1])
    assert read_layout(tmp_path / "layout.yaml", file, metadata).layout.kp[JOINTS[0]] == 12


def graph(path, body, inputs="float[1,4] obs"):
    text = f'<ir_version: 8, opset_import: ["": 18, "my": 1]> g ({inputs}) => (float[1,4] actions) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), path)
    return path


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("actions = my.PyOp(obs)", "'my.PyOp' is not a standard one"),
        ("actions = RandomNormalLike(obs)", "is random"),
        ("actions = Loop(, , obs) <body = b (i, c, x) => (c, x) {}>", "branches or loops"),
        ("s = Constant<value_ints=[99999,99999,4]>() e = Expand(obs, s) actions = Relu(obs)", "larger than the limit"),
        ("actions = Softmax<axis=0>(obs)", "only on a batch of one"),
        ("z = Sub(obs, obs) actions = Log(z)", "NaN or infinity"),
        ("actions = Relu(nothing)", "not a valid network"),
    ],
)
def test_a_network_that_is_more_than_a_function_of_its_row_is_refused(body, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_network(graph(tmp_path / "a.onnx", body))


def test_other_files_and_ports_are_refused(file, tmp_path, monkeypatch):
    (tmp_path / "model.pt").write_bytes(pickle.dumps({}))
    (tmp_path / "cut.onnx").write_bytes(file.read_bytes()[:900])
    for path, message in [
        (tmp_path / "model.pt", "is a torch file"),
        (tmp_path / "cut.onnx", "not a whole, valid ONNX"),
        (find_policy("go2-walk"), "a robotrl policy already"),
        (graph(tmp_path / "a.onnx", "actions = Add(obs, t)", "float[1,4] obs, float[1,1] t"), "input 't' is neither"),
        (graph(tmp_path / "b.onnx", "actions = Cast<to=1>(obs)", "double[1,4] obs"), "must be float32"),
    ]:
        with pytest.raises(InputError, match=message):
            read_network(path)
    monkeypatch.setattr(network, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="larger than the limit"):
        read_network(file)


def test_weights_come_only_from_a_whole_file_beside_the_network(file, tmp_path):
    path = tmp_path / "a.onnx"
    onnx.save(onnx.load(file), path, save_as_external_data=True, location="weights")
    assert read_network(path).graph == read_network(file).graph
    model = onnx.load(path, load_external_data=False)
    next(one for one in model.graph.initializer if one.external_data).external_data[0].value = "../weights"
    (tmp_path / "below").mkdir()
    (tmp_path / "below" / "a.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="must be a file beside it"):
        read_network(tmp_path / "below" / "a.onnx")
    (tmp_path / "weights").write_bytes(b"short")
    with pytest.raises(InputError, match="cut short"):
        read_network(path)


@pytest.mark.parametrize(
    "saved",
    [
        lambda values: as_csv(values).encode(),
        lambda values: as_csv(values, "\t", "{}[{}]").replace("\n", "\r\n").encode("utf-16"),
        lambda values: ("Run 7\n\n" + as_csv(values, ";").replace(".", ",") + ";;\n").encode("utf-8-sig"),
        lambda values: ("# " + as_csv(values, ", ", "{}.{}").replace("observation", "obs")).encode(),
    ],
)
def test_a_csv_reads_the_same_however_it_is_saved(saved, recorded, tmp_path):
    (tmp_path / "a.csv").write_bytes(saved(recorded))
    read = Rollout(tmp_path / "a.csv").series
    assert read.keys() == recorded.keys()
    for name, values in recorded.items():
        np.testing.assert_allclose(read[name].values, values.reshape(4, -1).astype(float), rtol=1e-6)


def test_a_csv_may_be_wider_than_other_tables(tmp_path):
    header = ",".join(f"observation_{index}" for index in range(9000))
    (tmp_path / "a.csv").write_text("\n".join([header, *[",".join(["0.123456789"] * 9000)] * 2]))
    assert Rollout(tmp_path / "a.csv").series["observation"].values.shape == (2, 9000)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,#N/A,3", r"row 4, column 2 \('action_1'\): '#N/A' is no number"),
        ("1,2", "row 4 has 2 cells, and the header 3"),
    ],
)
def test_a_bad_row_of_a_csv_is_named(row, message, tmp_path):
    (tmp_path / "a.csv").write_text(f"Run 7\naction_0,action_1,action_2\n1,2,3\n{row}\n")
    with pytest.raises(InputError, match=message):
        Rollout(tmp_path / "a.csv")


def test_named_columns_are_matched_by_name(tmp_path):
    (tmp_path / "a.csv").write_text(
        "imu_quat.X,imu_quat.w,action_10,action_9,joint_pos/b,joint_pos/a,action_rate,time_outs\n"
        + "1,2,3,4,5,6,7,8\n" * 2
    )
    read = Rollout(tmp_path / "a.csv")
    assert [read.take(*asked)[0].tolist() for asked in [("imu_quat", "wx"), ("action", "ab"), ("joint_pos", "ab")]] == [
        [2, 1],
        [4, 3],
        [6, 5],
    ]
    assert "time" not in read.series
    with pytest.raises(InputError, match="joint_pos has no value for 'c'"):
        read.take("joint_pos", "abc")


def test_the_robots_of_an_npz_follow_one_another(tmp_path):
    np.savez(tmp_path / "a.npz", actions=np.arange(6).reshape(3, 2, 1), time=[0, 1, 2], start=[[1, 1], [0, 0], [1, 0]])
    read = Rollout(tmp_path / "a.npz")
    assert read.take("action", "a").ravel().tolist() == [0, 2, 4, 1, 3, 5]
    assert read.starts.tolist() == [1, 0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"action": np.array([{}], object)}, "plain arrays"),
        ({"action": np.zeros((3, 12))}, "action has 3 steps"),
        ({"action": np.full((4, 12), np.nan)}, "action is not a finite number at step 0"),
        ({"action": np.zeros((4, 11))}, "action has 11 values in a step, not 12"),
        ({"action": None, "observation": None, "joint_pos_target": None}, "nothing to compare with"),
        ({"imu_gyro": None}, "has no imu_gyro, which the policy reads"),
        ({"imu_quat": np.zeros((4, 4))}, "unit length"),
        ({"joint_names": JOINTS[1:]}, "joint_names must name each of the 12"),
    ],
)
def test_a_bad_rollout_is_explained(changes, message, file, recorded, tmp_path):
    np.savez(tmp_path / "a.npz", **{name: x for name, x in (recorded | changes).items() if x is not None})
    with pytest.raises(InputError, match=message):
        adopt(AdoptSettings(file, tmp_path / "out", write_layout(tmp_path / "layout.yaml"), tmp_path / "a.npz"))


def test_rollouts_past_the_limits_are_refused(recorded, tmp_path, monkeypatch):
    monkeypatch.setattr(rollout, "MAX_BYTES", 50_000)
    monkeypatch.setattr(rollout, "MAX_STEPS", 3)
    with zipfile.ZipFile(tmp_path / "a.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("action.npy", bytes(60_000))
    (tmp_path / "a.csv").write_text(as_csv(recorded))
    for name in ("a.npz", "a.csv"):
        with pytest.raises(InputError, match="more than the limit"):
            Rollout(tmp_path / name)


@fuzzing
@given(data=st.data())
@pytest.mark.parametrize("kind", ["onnx", "npz", "csv"])
def test_damage_gives_one_clear_error_or_none(kind, file, recorded, tmp_path, data):
    np.savez(archive := io.BytesIO(), **recorded)
    content = bytearray({"onnx": file.read_bytes(), "npz": archive.getvalue(), "csv": as_csv(recorded).encode()}[kind])
    for _ in range(data.draw(st.integers(1, 3))):
        place = data.draw(st.integers(-900, 1500))
        content[place] = data.draw(st.integers(0, 255))
    (path := tmp_path / f"a.{kind}").write_bytes(content)
    with contextlib.suppress(InputError):
        assert read_network(path).actions == 12 if kind == "onnx" else Rollout(path).steps >= 2


WORDS = st.sampled_from(["term", "scale", "history", "joints", "clip", "period", "length", "dof_pos", "*", *JOINTS[:2]])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


@settings(fuzzing, max_examples=40)
@given(key=st.sampled_from([*LAYOUT, "history", "action_clip"]), value=VALUES)
def test_any_value_in_a_layout_gives_one_clear_error_or_none(file, tmp_path, key, value):
    with contextlib.suppress(InputError):
        assert read_layout(write_layout(tmp_path / "layout.yaml", **{key: value}), file, {}).layout.columns()
