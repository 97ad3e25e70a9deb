import numpy as np
import pytest

from robotrl.robots.reading import meshes
from tests.support.robot_files import BOX, URDF, edited, mesh_file, read, refusal, written

EXTENT = [0.1, 0.2, 0.3]
TEXTURED_DAE = """<COLLADA xmlns="http://www.collada.org/2005/11/COLLADASchema" version="1.4.1">
<asset><unit meter="0.01"/></asset>
<library_images><image id="absent"><init_from>absent.png</init_from></image></library_images>
<library_materials><material id="paint"><instance_effect url="#broken"/></material></library_materials>
<library_geometries><geometry id="g"><mesh>
  <source id="s"><float_array id="a" count="12">0 0 0 5 0 0 0 20 0 0 0 30</float_array>
    <technique_common><accessor source="#a" count="4" stride="3">
      <param name="X" type="float"/><param name="Y" type="float"/><param name="Z" type="float"/>
    </accessor></technique_common></source>
  <vertices id="v"><input semantic="POSITION" source="#s"/></vertices>
  <triangles count="4" material="m"><input semantic="VERTEX" source="#v" offset="0"/>
    <p>0 2 1 0 1 3 0 3 2 1 2 3</p></triangles>
</mesh></geometry></library_geometries>
<library_visual_scenes><visual_scene id="scene"><node id="n"><scale>2 1 1</scale><instance_geometry url="#g">
  <bind_material><technique_common><instance_material symbol="m" target="#paint"/></technique_common></bind_material>
</instance_geometry></node></visual_scene></library_visual_scenes>
<scene><instance_visual_scene url="#scene"/></scene></COLLADA>"""


def naming(file, more=""):
    return edited(URDF, BOX, f'<mesh filename="{file}" {more}/>')


def extent(model):
    mesh = model.spec.mesh(model.spec.geom("trunk_collision").meshname)
    return np.ptp(np.reshape(mesh.uservert, (-1, 3)), axis=0).round(6).tolist()


def package(folder, name):
    written(folder / "package.xml", f"<package><name> {name} </name></package>")
    return mesh_file(folder / "meshes/part.stl")


@pytest.mark.parametrize("suffix", ["stl", "obj", "dae", "glb", "ply", "STL"])
def test_each_format_is_read(tmp_path, suffix):
    mesh_file(tmp_path / f"part.{suffix}")
    model = read(tmp_path, naming(f"part.{suffix}", 'scale="1 -2 1"'))
    assert extent(model) == [0.1, 0.4, 0.3] and not model.notices


def test_collada_keeps_its_unit_and_transforms_whatever_its_materials(tmp_path):
    written(tmp_path / "part.dae", TEXTURED_DAE)
    assert extent(read(tmp_path, naming("part.dae"))) == EXTENT


@pytest.mark.parametrize(
    "reference",
    [
        "../meshes/My Part.STL",
        "..\\Meshes\\my part.stl",
        "file://{root}/meshes/My%20Part.STL",
        "package://hopper_description/meshes/My Part.STL",
        "$(find hopper_description)/meshes/My Part.STL",
        "package://renamed/meshes/My Part.STL",
        "package://meshes/My Part.STL",
        "C:\\Users\\me\\hopper\\meshes\\My Part.STL",
    ],
)
def test_a_mesh_is_found_however_it_is_named(tmp_path, reference):
    root = tmp_path / "hopper main"
    package(root, "hopper_description")
    mesh_file(root / "meshes/My Part.STL")
    assert extent(read(root / "urdf", naming(reference.format(root=root)))) == EXTENT


@pytest.mark.parametrize("way", ["option", "ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH"])
def test_another_package_is_found_before_a_file_of_the_same_name(tmp_path, monkeypatch, way):
    workspace = tmp_path / "workspace"
    package(workspace / ("share/parts" if way == "AMENT_PREFIX_PATH" else "src/vendor/folder"), "parts")
    mesh_file(tmp_path / "robot/meshes/part.stl", scale=2)
    monkeypatch.setenv(way, f"/absent:{workspace}")
    paths = [workspace] if way == "option" else []
    model = read(tmp_path / "robot", naming("package://parts/meshes/part.stl"), package_paths=paths)
    assert extent(model) == EXTENT and not model.notices


def test_a_mesh_in_millimetres_is_scaled(tmp_path):
    mesh_file(tmp_path / "part.stl", scale=1000)
    model = read(tmp_path, naming("part.stl"))
    assert extent(model) == EXTENT and "millimetres, in the links 'trunk'" in model.notices[0]


def test_a_flat_mesh_can_collide(tmp_path):
    written(tmp_path / "flat.obj", "v 0 0 0\nv 0.1 0 0\nv 0 0.2 0\nf 1 2 3\n")
    assert extent(read(tmp_path, naming("flat.obj"))) == [0.1, 0.2, 0.0001]


@pytest.mark.parametrize("file", ["absent.stl", "broken.stl", "broken.dae", "broken.step"])
def test_the_visual_shapes_stand_in_for_a_lost_collision_mesh(tmp_path, file):
    written(tmp_path / file.replace("absent", "other"), "version https://git-lfs")
    model = read(tmp_path, naming(file))
    assert model.notices[0].startswith(f"link 'trunk': collision mesh '{file}'")
    assert model.spec.geom("trunk_collision").size[0] == 0.1


def test_without_any_mesh_a_box_of_the_same_inertia_collides(tmp_path):
    lost = '<mesh filename="absent.stl"/>'
    model = read(tmp_path, edited(URDF, '<cylinder radius="0.02" length="0.2"/>', lost, '<sphere radius="0.1"/>', lost))
    x, y, z = model.spec.geom("thigh_collision").size ** 2
    assert 0.5 / 3 * np.array([y + z, x + z, x + y]) == pytest.approx([0.002, 0.002, 0.0005])
    assert "visual meshes left out" in model.notices[0] and "link 'thigh'" in model.notices[1]


def test_meshes_past_the_limits_are_refused(tmp_path, monkeypatch):
    written(tmp_path / "entities.dae", '<!DOCTYPE COLLADA [<!ENTITY a "b">]>' + TEXTURED_DAE)
    assert "entities are not expanded" in refusal(tmp_path, naming("entities.dae"))
    copies = "".join(f'<node id="n{i}">' + f'<instance_node url="#n{i + 1}"/>' * 10 + "</node>" for i in range(9))
    written(tmp_path / "copies.dae", edited(TEXTURED_DAE, '<node id="n">', f'{copies}<node id="n9">'))
    assert "limit of 100,000 instances" in refusal(tmp_path, naming("copies.dae"))
    with (tmp_path / "huge.stl").open("wb") as file:
        file.truncate(meshes.MAX_MESH_BYTES + 1)
    assert "larger than the limit" in refusal(tmp_path, naming("huge.stl"))
    monkeypatch.setattr(meshes, "MAX_TRIANGLES", 3)
    assert "limit of 3 triangles" in refusal(tmp_path, naming(mesh_file(tmp_path / "part.stl")))
