"""Whatever a file holds, it gives a model that can be simulated or an error of one line.

For a longer run, set ROBOTRL_FUZZ to the number of examples.
"""

import os
import re
from copy import deepcopy
from xml.etree.ElementTree import fromstring, tostring

import mujoco
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from robotrl.errors import InputError
from tests.support.robot_files import BOX, MJCF, URDF, edited, mesh_file, read, written

fuzz = settings(
    max_examples=int(os.environ.get("ROBOTRL_FUZZ", 40)),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
RICH_URDF = edited(
    URDF,
    *(BOX, '<mesh filename="part.stl" scale="1 1 1"/>', "<dynamics", '<mimic joint="knee" offset="0"/><dynamics'),
    "</robot>",
    '<link name="world"/><joint name="j" type="floating"><parent link="world"/><child link="trunk"/></joint></robot>',
)
NUMBERS = ["0", "-1", "1e-30", "1e-9", "1e-5", "0.001", "40", "1e4", "1e11", "1e300", "inf", "nan", "1,5", ""]
WORDS = ["world", "root", "trunk", "hip", "fixed", "planar", "continuous", "ball", "free", "a\nb", "\0", "%00", "/"]
places = st.integers(0, 10**6)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return mesh_file(tmp_path_factory.mktemp("fuzz") / "part.stl").parent


def read_or_refuse(folder, content, floating=True):
    try:
        model = read(folder, content, floating)
    except InputError as error:
        assert str(error).isprintable()
        assert "<mujoco" in str(content) or "MuJoCo refuses" not in str(error)  # a URDF's faults are named before that
        return
    compiled = model.spec.compile()
    assert all(notice.isprintable() for notice in model.notices)
    assert len(model.spec.worldbody.bodies) == 1 and compiled.njnt == len(model.drives) + floating
    data = mujoco.MjData(compiled)
    mujoco.mj_kinematics(compiled, data)
    for values in (data.xipos, data.geom_xpos, data.site_xpos, compiled.dof_M0, compiled.dof_damping):
        assert np.isfinite(values).all()
    assert (compiled.dof_M0 > 0).all()


@pytest.mark.parametrize("sample", [RICH_URDF, MJCF], ids=["URDF", "MJCF"])
@fuzz
@given(
    changes=st.lists(st.tuples(st.integers(0, 6), places, places, places), min_size=1, max_size=4), free=st.booleans()
)
def test_changed_elements_and_values(folder, sample, changes, free):
    root = fromstring(sample)
    for kind, first, second, third in changes:
        pairs = [(parent, child) for parent in root.iter() for child in parent]
        if not pairs:
            break
        parent, element = pairs[first % len(pairs)]
        key = sorted(element.keys() or ["name"])[second % max(len(element.keys()), 1)]
        if kind == 0:
            parent.remove(element)
        elif kind == 1:
            pairs[second % len(pairs)][0].append(deepcopy(element))
        elif kind == 2:
            element.attrib.pop(key, None)
        elif kind == 3:
            element.set(key, WORDS[third % len(WORDS)])
        else:
            number, count = NUMBERS[third % len(NUMBERS)], int(kind == 4)
            element.set(key, re.sub(r"[-\d.]+", number, element.get(key, ""), count=count))
    read_or_refuse(folder, tostring(root), free)


@pytest.mark.parametrize("kind", ["urdf", "stl", "obj", "dae", "glb"])
@settings(fuzz, max_examples=fuzz.max_examples // 5)
@given(start=places, length=st.integers(0, 8), new=st.binary(max_size=8))
def test_damaged_bytes(folder, kind, start, length, new):
    whole = URDF.encode() if kind == "urdf" else mesh_file(folder / f"whole.{kind}").read_bytes()
    start %= len(whole)
    damaged = written(folder / f"damaged.{kind}", whole[:start] + new + whole[start + length :])
    read_or_refuse(folder, damaged.read_bytes() if kind == "urdf" else RICH_URDF.replace("part.stl", damaged.name))
