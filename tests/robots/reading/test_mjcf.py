import mujoco
import mujoco_menagerie
import numpy as np
import pytest

from robotrl.errors import InputError
from robotrl.robots.reading import Drive, read_model
from tests.support.robot_files import MJCF, assert_same, edited, inertia_of, mesh_file, posed, read, refusal, written

RIGHT = MJCF[MJCF.index('<body name="right"') : MJCF.index("    </body>\n    <body")]


def added(section):
    return edited(MJCF, "</mujoco>", f"{section}</mujoco>")


def with_mesh(file, geom=""):
    content = added(f'<compiler meshdir="Assets"/><asset><mesh name="part" file="{file}"/></asset>')
    return edited(
        content, '<geom size="0.01"/>', f'<geom size="0.01"/><geom name="part" type="mesh" mesh="part" {geom}/>'
    )


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return read(tmp_path_factory.mktemp("clean"), MJCF)


def test_the_robot_is_taken_out_of_its_scene(clean):
    ours, theirs = clean.spec.compile(), mujoco.MjModel.from_xml_string(MJCF)
    assert (ours.nbody, ours.ngeom, ours.nu, ours.nsensor, ours.nkey, ours.neq) == (4, 4, 0, 0, 0, 1)
    assert clean.notices == ["left out, as no part of the robot: 'ball'"]
    assert clean.drives == {"left": Drive(6, None, 20, 0.4, True), "right": Drive(actuated=False)}
    assert (clean.mimics, clean.frames) == ({"right": "left"}, ("tool",))
    assert clean.poses == {"open": {"left": 0.5, "right": 0.01}}
    one, other = (posed(model, left=0.8, right=0.02) for model in (ours, theirs))
    np.testing.assert_allclose(one.geom_xpos + np.array([0, 0, 0.4]), other.geom_xpos[1:5], atol=1e-12)
    np.testing.assert_allclose(inertia_of(ours.body("left")), inertia_of(theirs.body("left")), atol=1e-15)
    assert one.efc_pos[0] == pytest.approx(other.efc_pos[0])
    for field in ("range", "damping", "armature"):
        np.testing.assert_allclose(getattr(ours.joint("left"), field), getattr(theirs.joint("left"), field))
    assert ours.geom("pad").friction[0] == 0.6 and ours.geom_group.tolist() == [3, 2, 3, 3]


def test_the_base_floats_or_not_as_asked(tmp_path, clean):
    fixed = read(tmp_path, MJCF, floating=False)
    assert fixed.spec.compile().njnt == 2 and fixed.spec.body("palm").pos[2] == 0.4
    keyless = MJCF[: MJCF.index("<keyframe>")] + "</mujoco>"
    on_a_rail = keyless.replace("<freejoint/>", '<joint name="rail" type="slide"/>', 1)
    assert_same(read(tmp_path, on_a_rail), clean)
    assert list(read(tmp_path, on_a_rail, floating=False).drives) == ["rail", "left", "right"]


def test_includes_as_windows_writes_them_read_the_same(tmp_path, clean):
    written(tmp_path / "my parts/Outer.XML", '<mujocoinclude><include file="inner.xml"/></mujocoinclude>')
    written(tmp_path / "my parts/inner.xml", f"<mujoco>{RIGHT}</mujoco>".encode("utf-16"))
    content = edited(MJCF, RIGHT, r'<include file="My Parts\outer.xml"/>').replace("\n", "\r\n")
    content = f"<!-- first --><?xml version='1.0'?>{content}".encode("utf-8-sig")
    assert_same(read(tmp_path, content, name="robot.MJCF"), clean)


def test_an_attached_model_brings_its_meshes(tmp_path):
    mesh_file(tmp_path / "hand/Assets/part.obj")
    keyless = edited(with_mesh("part.obj"), MJCF[MJCF.index("<keyframe>") : MJCF.index("</mujoco>")], "")
    written(tmp_path / "hand/hand.xml", keyless.replace("<freejoint/>", "", 1))
    arm = (
        '<body name="arm"><joint name="wrist"/><geom size="0.1"/><attach model="hand" body="palm" prefix="a/"/></body>'
    )
    content = f'<mujoco><asset><model name="hand" file="hand/hand.xml"/></asset><worldbody>{arm}</worldbody></mujoco>'
    model = read(tmp_path, content, floating=False, name="arm.xml")
    assert (model.name, list(model.drives), len(model.spec.meshes)) == ("arm", ["wrist", "a/left", "a/right"], 1)


@pytest.mark.parametrize("suffix", ["OBJ", "STL", "glb"])
def test_a_mesh_gives_its_mass_and_keeps_its_axes(tmp_path, suffix):
    mesh_file(tmp_path / f"assets/part.{suffix}")
    model = read(tmp_path, with_mesh(f"Part.{suffix}"))
    assert model.spec.body("right").mass == pytest.approx(1 + 4000 / 3 * np.pi * 0.01**3)
    assert np.reshape(model.spec.mesh("part").uservert, (-1, 3)).max(axis=0) == pytest.approx([0.1, 0.2, 0.3])
    assert model.spec.geom("part").quat == pytest.approx([1, 0, 0, 0])


def test_missing_meshes_and_textures_matter_only_where_they_give_mass(tmp_path, clean):
    looks = '<asset><texture name="t" type="2d" file="absent.png"/><material name="m" texture="t"/></asset>'
    visual = with_mesh("absent.stl", 'mass="0" contype="0" conaffinity="0" material="m"')
    model = read(tmp_path, edited(visual, "</mujoco>", f"{looks}</mujoco>"))
    assert_same(model, clean)
    assert "'absent.stl'" in model.notices[-1]
    assert "link 'right': collision mesh" in read(tmp_path, with_mesh("absent.stl", 'density="0"')).notices[-1]
    assert "body 'right' takes its mass from a mesh" in refusal(tmp_path, with_mesh("absent.stl"))


@pytest.mark.parametrize("kind", ["connect", "weld"])
def test_a_closed_loop_is_kept(tmp_path, kind):
    content = added(f'<equality><{kind} body1="left" body2="right" anchor="0.01 0 0.05"/></equality>')
    model = read(tmp_path, content)
    assert "loop between the links 'left', 'right'" in model.notices[-1]
    compiled = model.spec.compile(), mujoco.MjModel.from_xml_string(content)
    ours, theirs = (posed(each, left=0.5, right=0.01) for each in compiled)
    np.testing.assert_allclose(ours.efc_pos[: ours.ne], theirs.efc_pos[: theirs.ne], atol=1e-12)


def test_a_tendons_motor_counts_for_its_joints(tmp_path):
    tendon = '<tendon><fixed name="t"><joint joint="right" coef="0.5"/></fixed></tendon>'
    model = read(tmp_path, added(f'{tendon}<actuator><motor tendon="t" gear="10" ctrlrange="-4 4"/></actuator>'))
    assert model.drives["right"] == Drive(max_torque=20, actuated=True)


REFUSED = {
    "joint 'right' is a ball joint": edited(MJCF, 'type="slide" axis="0 1 0"', 'type="ball"').split("<equality>")[0]
    + "</mujoco>",
    "Element name 'right'": edited(MJCF, '<geom size="0.01"/>', ""),
    "repeated name 'left'": edited(MJCF, 'body name="right"', 'body name="left"'),
    "pos of the <body> of 'palm' should be finite": edited(MJCF, 'pos="0 0 0.4"', 'pos="0 NaN 0.4"'),
    "only rigid robots": added('<worldbody><composite type="cable" count="99999999 1 1"/></worldbody>'),
    "limit of 1,000 bodies": added('<worldbody><replicate count="9999"><body/></replicate></worldbody>'),
    "limit of 100 links": "<mujoco><worldbody>" + "<body>" * 101 + "</body>" * 101 + "</worldbody></mujoco>",
    "no bodies": "<mujoco/>",
    "cannot find 'absent.xml'": added('<include file="absent.xml"/>'),
    "robot.urdf includes itself": added('<include file="robot.urdf"/>'),
    "entities are not expanded": added('<include file="entities.xml"/>'),
    "limit of 500 files": added('<include file="empty.xml"/>' * 500),
    "limit of 128 levels": added("<default>" * 99 + '<include file="deep.xml"/>' + "</default>" * 99),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_used_is_refused_by_name(tmp_path, cause):
    written(tmp_path / "entities.xml", '<!DOCTYPE mujoco [<!ENTITY a "b">]><mujoco/>')
    written(tmp_path / "empty.xml", "<mujoco/>")
    written(tmp_path / "deep.xml", "<mujoco>" + "<default>" * 99 + "</default>" * 99 + "</mujoco>")
    assert cause in refusal(tmp_path, REFUSED[cause])


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """An empty cache, whose downloads come from an empty folder."""
    monkeypatch.setenv("MENAGERIE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("MENAGERIE_BASE_URL", tmp_path.as_uri())
    monkeypatch.delenv("MENAGERIE_ROOT", raising=False)


def test_a_menagerie_model_comes_from_its_cache_or_a_copy(tmp_path, monkeypatch, offline, clean):
    cached = mujoco_menagerie.Cache().model_path(mujoco_menagerie.get("unitree_go2"))
    written(cached / "go2.xml", MJCF)
    written(cached / ".complete", "{}")
    assert_same(read_model("menagerie:unitree_go2", floating=True), clean)
    written(tmp_path / "copy/unitree_go2/scene.xml", edited(MJCF, '"gripper"', '"scene"'))
    monkeypatch.setenv("MENAGERIE_ROOT", str(tmp_path / "copy"))
    assert read_model("menagerie:unitree_go2/scene", floating=True).name == "scene"


@pytest.mark.parametrize(
    ("name", "cause"),
    [("unitree_go2", "set MENAGERIE_ROOT"), ("unitree-go2", "mean 'unitree_go2'"), ("unitree_go2/a", "unknown model")],
)
def test_a_menagerie_model_that_cannot_be_had_says_why(offline, name, cause):
    with pytest.raises(InputError, match=cause):
        read_model(f"menagerie:{name}", floating=True)
