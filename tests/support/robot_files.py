"""Small robot files, and what to compare of the models that are read from them."""

import mujoco
import numpy as np
import pytest

from robotrl.errors import InputError
from robotrl.robots.reading import read_model

URDF = """<?xml version="1.0" encoding="utf-8"?>
<robot name="hopper">
  <material name="red"><color rgba="1 0 0 1"/></material>
  <link name="trunk">
    <inertial>
      <origin xyz="0.01 0 0.02" rpy="0 0 1.5707963267948966"/>
      <mass value="2.5"/>
      <inertia ixx="0.01" iyy="0.02" izz="0.025" ixy="0" ixz="0.001" iyz="0"/>
    </inertial>
    <visual><geometry><sphere radius="0.1"/></geometry><material name="red"/></visual>
    <collision><geometry><box size="0.3 0.2 0.1"/></geometry></collision>
  </link>
  <link name="thigh">
    <inertial><mass value="0.5"/><inertia ixx="0.002" iyy="0.002" izz="0.0005"/></inertial>
    <collision><origin xyz="0 0 -0.1"/><geometry><cylinder radius="0.02" length="0.2"/></geometry></collision>
  </link>
  <link name="shin">
    <inertial><mass value="0.2"/><inertia ixx="0.0007" iyy="0.0007" izz="0.0001"/></inertial>
  </link>
  <link name="foot"><collision><geometry><sphere radius="0.03"/></geometry></collision></link>
  <joint name="hip" type="revolute">
    <parent link="trunk"/><child link="thigh"/>
    <origin xyz="0.1 0.05 0" rpy="0.3 0.2 0.1"/><axis xyz="0 2 0"/>
    <limit lower="-1" upper="1.5" effort="12" velocity="20"/><dynamics damping="0.3" friction="0.05"/>
  </joint>
  <joint name="knee" type="prismatic">
    <parent link="thigh"/><child link="shin"/>
    <origin xyz="0 0 -0.2"/><axis xyz="0 0 1"/><limit lower="-0.1" upper="0.05" effort="80" velocity="2"/>
  </joint>
  <joint name="ankle" type="fixed"><parent link="shin"/><child link="foot"/><origin xyz="0 0 -0.15"/></joint>
</robot>
"""

MJCF = """<mujoco model="gripper">
  <default><joint damping="0.2" armature="0.01"/><geom friction="0.6"/></default>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <body name="palm" pos="0 0 0.4">
      <freejoint/>
      <geom type="box" size="0.05 0.04 0.02" mass="0.6"/>
      <geom size="0.06" mass="0" contype="0" conaffinity="0"/>
      <site name="tool" pos="0 0 0.1"/>
      <frame euler="0 20 0">
        <body name="left" pos="0 0.03 0.02">
          <joint name="left" axis="1 0 0" pos="0 0 0.01" range="-30 90" ref="10"/>
          <geom name="pad" type="capsule" fromto="0 0 0 0 0 0.06" size="0.01"/>
        </body>
      </frame>
      <body name="right" pos="0 -0.03 0.02">
        <joint name="right" type="slide" axis="0 1 0"/><geom size="0.01"/>
      </body>
    </body>
    <body name="ball" pos="1 0 0"><freejoint/><geom size="0.2"/></body>
  </worldbody>
  <equality><joint joint1="right" joint2="left" polycoef="0 0.02 0 0 0"/></equality>
  <actuator><position joint="left" kp="5" kv="0.1" gear="2" forcerange="-3 3"/></actuator>
  <sensor><gyro site="tool"/></sensor>
  <keyframe><key name="open" qpos="0 0 0.4 1 0 0 0  0.5 0.01  1 0 0 1 0 0 0"/></keyframe>
</mujoco>
"""

CORNERS = np.array([[0, 0, 0], [0.1, 0, 0], [0, 0.2, 0], [0, 0, 0.3]])
FACES = np.array([[0, 2, 1], [0, 1, 3], [0, 3, 2], [1, 2, 3]])
BOX = '<box size="0.3 0.2 0.1"/>'


def edited(text, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


def written(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def mesh_file(path, scale=1.0):
    import trimesh

    return written(path, trimesh.Trimesh(CORNERS * scale, FACES).export(file_type=path.suffix[1:].lower()))


def read(folder, content, floating=True, name="robot.urdf", **options):
    return read_model(written(folder / name, content), floating, **options)


def refusal(folder, content, **options):
    with pytest.raises(InputError) as caught:
        read(folder, content, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def posed(compiled, **positions):
    data = mujoco.MjData(compiled)
    for name, position in positions.items():
        data.joint(name).qpos = position
    mujoco.mj_forward(compiled, data)
    return data


def inertia_of(body):
    axes = np.empty(9)
    mujoco.mju_quat2Mat(axes, body.iquat)
    return axes.reshape(3, 3) * body.inertia @ axes.reshape(3, 3).T


def assert_same(model, other):
    assert (model.name, model.mimics) == (other.name, other.mimics)
    assert [vars(drive) for drive in model.drives.values()] == [pytest.approx(vars(d)) for d in other.drives.values()]
    one, two = model.spec.compile(), other.spec.compile()
    assert [body.name for body in model.spec.bodies] == [body.name for body in other.spec.bodies]
    for field in ("body_pos", "body_quat", "body_mass", "body_ipos", "body_inertia", "jnt_range", "dof_damping"):
        np.testing.assert_allclose(getattr(one, field), getattr(two, field), atol=1e-9, err_msg=field)
    np.testing.assert_allclose(one.geom_size, two.geom_size, atol=1e-6)
    np.testing.assert_allclose(one.geom_pos, two.geom_pos, atol=1e-6)
