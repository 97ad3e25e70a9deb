import mujoco
import numpy as np
import pytest

from robotrl.robots.reading import Drive, read_model
from tests.support.robot_files import BOX, URDF, assert_same, edited, inertia_of, posed, read, refusal

THIGH_INERTIA = 'ixx="0.002" iyy="0.002" izz="0.0005"'
HIP_LIMIT = '<limit lower="-1" upper="1.5" effort="12" velocity="20"/>'


def added(*elements):
    return edited(URDF, "</robot>", "".join(elements) + "</robot>")


def joint(parent, child, kind="fixed", inside="", name="extra"):
    return f'<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>{inside}</joint>'


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(tmp_path_factory.mktemp("clean"), URDF)


def test_the_dynamics_are_kept(clean):
    compiled = clean.spec.compile()
    assert (clean.name, clean.notices, clean.frames) == ("hopper", [], ("foot",))
    assert compiled.body_mass.tolist() == [0, 2.5, 0.5, 0.2]
    turned = [[0.02, 0, 0], [0, 0.01, 0.001], [0, 0.001, 0.025]]
    np.testing.assert_allclose(inertia_of(compiled.body("trunk")), turned, atol=1e-12)
    assert compiled.body("trunk").ipos.tolist() == [0.01, 0, 0.02]
    hip = compiled.joint("hip")
    assert (hip.range.tolist(), hip.damping[0], hip.frictionloss[0]) == ([-1, 1.5], 0.3, 0.05)
    assert clean.drives == {"hip": Drive(12, 20), "knee": Drive(80, 2)}
    assert compiled.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE
    assert compiled.geom("foot_collision").bodyid == compiled.body("shin").id
    assert {(geom.contype, geom.conaffinity, geom.group) for geom in clean.spec.geoms} == {(1, 1, 3), (0, 0, 2)}
    assert compiled.geom_rgba[compiled.geom_group == 2].tolist() == [[1, 0, 0, 1]]


def test_the_kinematics_are_those_of_mujocos_own_urdf_reader(clean):
    theirs = mujoco.MjSpec.from_string(edited(URDF, 'ixx="0.00', 'ixy="0" ixz="0" iyz="0" ixx="0.00'))
    theirs.compiler.fusestatic = False
    ours, expected = (posed(spec.compile(), hip=0.7, knee=-0.04) for spec in (clean.spec, theirs))
    np.testing.assert_allclose(ours.site("foot").xpos, expected.body("foot").xpos, atol=1e-12)
    np.testing.assert_allclose(ours.site("foot").xmat, expected.body("foot").xmat, atol=1e-12)


SAME_ROBOT = {
    "BOM and CRLF": URDF.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": URDF.encode("utf-16"),
    "UTF-16 without a mark": URDF.encode("utf-16-be"),
    "comments first": "\n <!-- exported -- by hand -->\n" + URDF,
    "a Windows comment": added("<!-- 90° -->").encode("cp1252"),
    "an empty DOCTYPE": edited(URDF, "<robot", "<!DOCTYPE robot><robot"),
    "Gazebo": added(
        '<gazebo><sensor:ray/><link name="trunk"/></gazebo><transmission><joint name="hip"/></transmission>'
    ),
    "decimal commas": edited(URDF, '"2.5"', '"2,5"', "0.1 0.05 0", "0,1 0,05 0", "0.3 0.2 0.1", "0.3, 0.2, 0.1"),
    "world": added('<link name="world"/>', joint("world", "trunk", inside='<origin xyz="1 0 1" rpy="0 0 2"/>')),
    "floating": added('<link name="world"/>', joint("world", "trunk", "floating")),
    "two dummies": added(
        '<link name="odom"/><link name="base_footprint"/>',
        joint("odom", "base_footprint", "planar", '<axis xyz="0 0 1"/>', name="plane"),
        joint("base_footprint", "trunk", inside='<origin xyz="0 0 0.3"/>'),
    ),
    "a stray link": added('<link name="unused"/>'),
}


@pytest.mark.parametrize("content", SAME_ROBOT.values(), ids=SAME_ROBOT)
def test_a_file_as_exporters_write_it_reads_the_same(tmp_path, clean, content):
    assert_same(read(tmp_path, content, name="My Robot.URDF"), clean)


def test_a_declared_encoding_is_used_for_names(tmp_path):
    assert "髋" in read(tmp_path, edited(URDF, "utf-8", "GBK", '"hip"', '"髋"').encode("gbk")).drives
    assert "not UTF-8" in refusal(tmp_path, edited(URDF, '"hip"', '"Hüfte"').encode("cp1252"))


def test_a_fixed_base_stays_where_the_file_puts_it(tmp_path):
    compiled = read(tmp_path, SAME_ROBOT["world"], floating=False).spec.compile()
    assert (compiled.njnt, compiled.body(1).name, compiled.body(1).pos.tolist()) == (2, "trunk", [1, 0, 1])


def test_a_dummy_root_stays_as_a_frame(tmp_path):
    compiled = read(tmp_path, SAME_ROBOT["two dummies"]).spec.compile()
    assert compiled.site("base_footprint").pos.tolist() == [0, 0, -0.3]


def test_a_dummy_root_that_turns_the_robot_upright_becomes_the_base(tmp_path, clean):
    turn = '<origin xyz="0 0 0.1" rpy="1.5707963267948966 0 0"/>'
    model = read(tmp_path, added('<link name="base"/>', joint("base", "trunk", inside=turn)))
    base = model.spec.compile().body(1)
    assert (base.name, base.mass[0], "trunk" in model.frames) == ("base", 2.5, True)
    np.testing.assert_allclose(base.ipos, [0.01, -0.02, 0.1], atol=1e-12)
    np.testing.assert_allclose(inertia_of(base).diagonal(), [0.02, 0.025, 0.01])


def test_continuous_planar_and_mimic_joints(tmp_path):
    wheel = read(tmp_path, edited(URDF, '"revolute"', '"continuous"')).spec.compile()
    assert not wheel.joint("hip").limited[0]
    planar = read(tmp_path, edited(URDF, '"prismatic"', '"planar"'))
    assert list(planar.drives) == ["hip", "knee_x", "knee_y", "knee_turn"]
    mimic = '<mimic joint="hip" multiplier="-0.05" offset="0.01"/>'
    model = read(tmp_path, edited(URDF, '<axis xyz="0 0 1"/>', f'<axis xyz="0 0 1"/>{mimic}'))
    assert model.mimics == {"knee": "hip"}
    assert posed(model.spec.compile(), hip=1, knee=-0.04).efc_pos[0] == pytest.approx(0, abs=1e-12)
    assert abs(posed(model.spec.compile(), hip=1, knee=0).efc_pos[0]) == pytest.approx(0.04)


CYLINDER = [0.5 * (3 * 0.02**2 + 0.2**2) / 12] * 2 + [0.5 * 0.02**2 / 2]


@pytest.mark.parametrize(
    ("given", "notice", "moments"),
    [
        ('ixx="0" iyy="0" izz="0"', "zero inertia", CYLINDER),
        ('ixx="0.002" iyy="0.002" izz="0.0005" ixy="0.01"', "impossible inertia", CYLINDER),
        ('ixx="2000" iyy="2000" izz="500"', "impossible inertia", CYLINDER),
        ('ixx="0.001" iyy="0.001" izz="0.005"', "impossible inertia", [0.002, 0.002, 0.004]),
    ],
)
def test_an_unusable_inertia_is_repaired(tmp_path, given, notice, moments):
    model = read(tmp_path, edited(URDF, THIGH_INERTIA, given))
    (said,) = model.notices
    assert notice in said and "'thigh'" in said
    np.testing.assert_allclose(inertia_of(model.spec.compile().body("thigh")), np.diag(moments), rtol=1e-4, atol=1e-12)


@pytest.mark.parametrize("moments", [(2e-3, 2e-3, 1e-12), (1e-3, 1e-3, 2.0001e-3)], ids=["needle", "rounded disc"])
def test_an_inertia_at_the_edge_of_the_possible_is_kept(tmp_path, moments):
    model = read(tmp_path, edited(URDF, THIGH_INERTIA, 'ixx="{}" iyy="{}" izz="{}"'.format(*moments)))
    np.testing.assert_allclose(inertia_of(model.spec.compile().body("thigh")), np.diag(moments), atol=1e-7)
    assert not model.notices


def test_a_moving_link_without_mass_gets_one(tmp_path):
    model = read(tmp_path, edited(URDF, '<mass value="0.5"/>', "", '<mass value="0.2"/>', ""))
    assert [notice.split(" moves but has no mass")[0] for notice in model.notices] == ["link 'thigh'", "link 'shin'"]
    water = 1000 * np.pi * np.array([0.02**2 * 0.2, 4 / 3 * 0.03**3])
    np.testing.assert_allclose(model.spec.compile().body_mass[2:], water)
    gimbal = read(tmp_path, added('<link name="gimbal"/>', joint("trunk", "gimbal", "continuous")))
    assert "'gimbal'" in gimbal.notices[0] and 0 < gimbal.spec.body("gimbal").mass < 1e-4


def test_missing_limits_are_reported(tmp_path):
    model = read(tmp_path, edited(URDF, HIP_LIMIT, '<limit lower="0" upper="0" effort="0" velocity="0"/>'))
    assert model.drives["hip"] == Drive() and not model.spec.compile().joint("hip").limited[0]
    assert "no range for the joints 'hip'" in model.notices[0]
    assert "no effort limit for the joints 'hip'" in model.notices[1]


MILLIMETRES = (
    *("0.01 0 0.02", "10 0 20", 'radius="0.1"', 'radius="100"', BOX, '<box size="300 200 100"/>'),
    *('"0 0 -0.1"', '"0 0 -100"', 'radius="0.02" length="0.2"', 'radius="20" length="200"', '"0.03"', '"30"'),
    *("0.1 0.05 0", "100 50 0", '"0 0 -0.2"', '"0 0 -200"', '"0 0 -0.15"', '"0 0 -150"'),
    *('lower="-0.1" upper="0.05"', 'lower="-100" upper="50"', 'velocity="2"', 'velocity="2000"'),
)
SQUARE_MILLIMETRES = (
    *('ixx="0.01" iyy="0.02" izz="0.025" ixy="0" ixz="0.001"', 'ixx="1e4" iyy="2e4" izz="2.5e4" ixy="0" ixz="1e3"'),
    *(THIGH_INERTIA, 'ixx="2e3" iyy="2e3" izz="500"'),
    *('ixx="0.0007" iyy="0.0007" izz="0.0001"', 'ixx="700" iyy="700" izz="100"'),
)


@pytest.mark.parametrize("changes", [MILLIMETRES, SQUARE_MILLIMETRES, MILLIMETRES + SQUARE_MILLIMETRES])
def test_millimetres_are_detected(tmp_path, clean, changes):
    model = read(tmp_path, edited(URDF, *changes))
    assert_same(model, clean)
    assert model.notices and all("millimetres" in said or "(0.001 m)²" in said for said in model.notices)


def test_a_given_length_scale_is_obeyed(tmp_path, clean):
    assert_same(read(tmp_path, edited(URDF, *MILLIMETRES), length_scale=0.001), clean)
    assert read(tmp_path, edited(URDF, *MILLIMETRES), length_scale=1).spec.body("shin").pos[2] == -200
    assert "length scale" in refusal(tmp_path, URDF, length_scale=0)


REFUSED = {
    "link 'shin' is the child of 'thigh' and 'trunk', a loop": added(joint("trunk", "shin")),
    "link 'trunk' is in a loop": added(joint("foot", "trunk")),
    "link 'shin': another link has this name": added('<link name="shin"/>'),
    "joint 'hip', of link 'shin': another joint": edited(URDF, '"knee"', '"hip"'),
    "joint 'extra': unknown child link 'shim'; did you mean 'shin'": added(joint("trunk", "shim")),
    "no joint connects the links 'trunk', 'a'": added('<link name="a"/><link name="b"/>', joint("a", "b")),
    "link 'thigh': its mass is negative": edited(URDF, '"0.5"', '"-0.5"'),
    "link 'thigh': value of <mass> should be a finite number, not 'nan'": edited(URDF, '"0.5"', '"nan"'),
    "joint 'hip': its axis has no length": edited(URDF, "0 2 0", "0 0 0"),
    "joint 'hip': its range of 2 to 1.5": edited(URDF, 'lower="-1"', 'lower="2"'),
    "joint 'hip': unknown type 'spherical'": edited(URDF, "revolute", "spherical"),
    "link 'shin' floats, on joint 'knee'": edited(URDF, "prismatic", "floating"),
    "joint 'hip' mimics itself": edited(URDF, HIP_LIMIT, f'{HIP_LIMIT}<mimic joint="hip"/>'),
    "joint 'hip' mimics an unknown moving joint 'x'": edited(URDF, HIP_LIMIT, f'{HIP_LIMIT}<mimic joint="x"/>'),
    "printable": edited(URDF, '"hip"', '"h&#10;ip"'),
    "neither URDF": "<sdf/>",
    "no links": "<robot/>",
    "is empty": "",
    "line 2: not XML": URDF[:50],
    "entities are not expanded": edited(URDF, "<robot", '<!DOCTYPE robot [<!ENTITY a "b">]><robot'),
    "limit of 128 levels": added("<a>" * 200, "</a>" * 200),
    "limit of 100,000 elements": added("<a/>" * 100_000),
    "limit of 16,777,216 bytes": added(" " * 2**24),
    "limit of 1,000 links": added(*(f'<link name="{i}"/>' for i in range(1000))),
    "or 5,000 shapes": added('<link name="a">', "<visual><geometry/></visual>" * 5000, "</link>"),
    "limit of 100 links": added(*(f'<link name="{i + 1}"/>' + joint(i or "foot", i + 1) for i in range(100))),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_repaired_is_refused_by_name(tmp_path, cause):
    message = refusal(tmp_path, REFUSED[cause])
    assert cause in message and message.count("robot.urdf") == 1


@pytest.mark.parametrize(
    ("file", "floating", "mass", "joints", "frame"),
    [
        ("turtlebot3/turtlebot3_burger.urdf", True, 1.00173292, 2, "base_footprint"),
        ("go2/go2.urdf", True, 15.019, 12, "imu"),
        ("so101/so101_new_calib.urdf", False, 0.632006, 6, "gripper_frame_link"),
    ],
)
def test_the_makers_files_have_their_true_mass(shared, tmp_path, file, floating, mass, joints, frame):
    model = read(tmp_path, (shared / "robots" / file).read_bytes(), floating)  # away from its meshes, for speed
    assert model.spec.compile().body_mass.sum() == pytest.approx(mass)
    assert len(model.drives) == joints and frame in model.frames


def test_the_turtlebot_has_its_wheels(shared):
    compiled = read_model(shared / "robots/turtlebot3/turtlebot3_burger.urdf", floating=True).spec.compile()
    for side, y in (("left", 0.08), ("right", -0.08)):
        wheel = posed(compiled).joint(f"wheel_{side}_joint")
        np.testing.assert_allclose([*wheel.xanchor, *wheel.xaxis], [0, y, 0.023, 0, 1, 0], atol=1e-3)
        assert not compiled.jnt_limited[wheel.id]
        assert compiled.geom(f"wheel_{side}_link_collision").size[0] == 0.033
