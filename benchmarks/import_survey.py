"""Import every URDF, xacro and MJCF file that comes with Genesis, and compare it with an independent reader's.

    pip install '.[bench,genesis]'
    python benchmarks/import_survey.py [PATTERN...]

A robot goes through `robotrl import`, and the robot.xml that it writes is compared. The other files, which are
objects, mechanisms or parts of a model, only go through the reader. The reference is yourdfpy for URDF, and MuJoCo's
compiler for MJCF.
"""

import argparse
import importlib
import importlib.util
import logging
import tempfile
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

import mujoco
import numpy as np
import yourdfpy

from robotrl.errors import InputError
from robotrl.robots.reading import read_model

command = importlib.import_module("robotrl.commands.import")

MASS_MARK, KINEMATICS_MARK, POSES = 1e-3, 1e-5, 20
KINDS = {  # the first pattern that fits; None is no robot
    "xml/franka_sim/assets/*": None,
    "xml/franka_sim/ball.xml": None,
    "xml/franka_*": "arm",
    "xml/universal_robots*": "arm",
    "xml/ant_grasp_ball.xml": None,  # the ball alone
    "xml/ant*": "legged",
    "xml/humanoid.xml": "legged",
    "xml/walker.xml": "legged",
    "urdf/anymal_c/*": "legged",
    "urdf/go2/*": "legged",
    "urdf/drones/*": "multirotor",
    "urdf/kuka_iiwa/*": "arm",
    "urdf/panda_bullet/*": "arm",
    "urdf/shadow_hand/*": "arm",
    "urdf/simple/two_link_arm.urdf": "arm",
    "*": None,
}


def frames_of(model: mujoco.MjModel, positions: dict[int, float]) -> list[np.ndarray]:
    """Every body's transform, and then every site's."""
    data = mujoco.MjData(model)
    data.qpos[model.jnt_qposadr[list(positions)]] = list(positions.values())
    mujoco.mj_kinematics(model, data)
    frames = np.tile(np.eye(4), (model.nbody + model.nsite, 1, 1))
    frames[:, :3, :3] = np.concatenate([data.xmat, data.site_xmat]).reshape(-1, 3, 3)
    frames[:, :3, 3] = np.concatenate([data.xpos, data.site_xpos])
    return list(frames)


def joints_of(model: mujoco.MjModel) -> list[int]:
    return np.flatnonzero(model.jnt_type != mujoco.mjtJoint.mjJNT_FREE).tolist()


def names_of(model: mujoco.MjModel) -> list[str]:
    return [model.body(i).name for i in range(model.nbody)] + [model.site(i).name for i in range(model.nsite)]


class UrdfReference:
    def __init__(self, path: Path, ours: mujoco.MjModel) -> None:
        self.urdf, self.ours = yourdfpy.URDF.load(str(path), load_meshes=False), ours
        self.mass = sum(link.inertial.mass or 0 for link in self.urdf.robot.links if link.inertial)
        self.driven = [j for j in self.urdf.actuated_joints if j.type in ("revolute", "continuous", "prismatic")]
        self.missing = {joint.name for joint in self.driven} - {ours.joint(i).name for i in joints_of(ours)}

    def pairs(self, random: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
        """Our frames and theirs at a random pose, the base's first. Each side moves its own mimic joints."""
        ours, given = self.ours, {joint.name: random.uniform(-1.5, 1.5) for joint in self.driven}
        self.urdf.update_cfg(given)
        positions = {ours.joint(name).id: position for name, position in given.items()}
        for i in np.flatnonzero(ours.eq_type == mujoco.mjtEq.mjEQ_JOINT):
            positions[ours.eq_obj1id[i]] = np.polyval(ours.eq_data[i, 4::-1], positions[ours.eq_obj2id[i]])
        named = list(zip(names_of(ours), frames_of(ours, positions), strict=True))
        links = self.urdf.link_map
        pairs = [(named[1][1], self.urdf.get_transform(named[1][0]) if named[1][0] in links else np.eye(4))]
        for index, (name, frame) in enumerate(named[2:], 2):
            if index < ours.nbody or name in links:
                pairs.append((frame, self.urdf.get_transform(name)))
        return pairs


class MjcfReference:
    def __init__(self, path: Path, ours: mujoco.MjModel) -> None:
        self.model, self.ours = theirs, _ = mujoco.MjModel.from_xml_path(str(path)), ours
        named = {theirs.joint(i).name: i for i in joints_of(theirs)}
        in_order = dict(zip(joints_of(ours), joints_of(theirs), strict=False))  # for joints without a name
        self.joints = {i: named.get(ours.joint(i).name, in_order[i]) for i in joints_of(ours)}
        name = ours.body(1).name  # "body" where the file gives none, and "base" where it stands for the world
        self.base = max(mujoco.mj_name2id(theirs, mujoco.mjtObj.mjOBJ_BODY, name), int(name == "body"))
        bodies = [self.base, *theirs.jnt_bodyid[list(self.joints.values())]]
        roots = set(theirs.body_rootid[bodies]) - {0}  # a scene's other trees are tables and objects
        self.mass = sum(theirs.body_subtreemass[root] for root in roots)
        free = ours.njnt > len(self.joints)  # and then stands in for the base's own joints
        own = [i for i in joints_of(theirs) if theirs.body_rootid[theirs.jnt_bodyid[i]] in roots]
        own = [i for i in own if not (free and theirs.jnt_bodyid[i] == self.base)]
        self.missing = {theirs.joint(i).name for i in own if i not in self.joints.values()}

    def pairs(self, random: np.random.Generator) -> list[tuple[np.ndarray, np.ndarray]]:
        positions = {joint: random.uniform(-1.5, 1.5) for joint in self.joints}
        ours = frames_of(self.ours, positions)
        theirs = frames_of(self.model, {self.joints[joint]: position for joint, position in positions.items()})
        moved = [(ours[self.ours.jnt_bodyid[i]], theirs[self.model.jnt_bodyid[j]]) for i, j in self.joints.items()]
        return [(ours[1], theirs[self.base]), *moved]


def compare(path: Path, ours: mujoco.MjModel) -> tuple[float, float]:
    """The reference's mass, and the worst error of each frame's origin and of the points 1 m along its axes."""
    reference = (MjcfReference if path.suffix == ".xml" else UrdfReference)(path, ours)
    if reference.missing:
        return reference.mass, np.inf
    random, points, worst = np.random.default_rng(0), np.vstack([np.eye(3, 4), np.ones(4)]), 0.0
    for _ in range(POSES):
        (our_base, their_base), *others = reference.pairs(random)
        for mine, theirs in others:
            apart = (np.linalg.solve(our_base, mine) - np.linalg.solve(their_base, theirs)) @ points
            worst = max(worst, np.linalg.norm(apart, axis=0).max())
    return reference.mass, worst


def imported(path: Path, kind: str) -> tuple[mujoco.MjModel, bool]:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "robot")
        settings = command.ImportSettings(file=str(path), kind=kind, out=out, meshes=False, picture=False)
        passed = command.import_robot(settings).status == 0
        return mujoco.MjModel.from_xml_path(str(out / "robot.xml")), passed


def survey(path: Path, kind: str | None, counts: Counter[str]) -> str:
    counts["files"] += 1
    try:
        ours, stands = imported(path, kind) if kind else (read_model(path, floating=False).spec.compile(), False)
    except InputError as error:
        return f"REFUSED: {str(error).replace(f'{path}: ', '')}"
    counts["import"] += 1
    try:
        mass, kinematics = compare(path, ours)
    except ValueError as error:
        return f"NO REFERENCE: {' '.join(str(error).split())[:150]}"
    counts["have a reference"] += 1
    weighs, moves = bool(abs(ours.body_mass.sum() - mass) <= MASS_MARK * mass), bool(kinematics <= KINEMATICS_MARK)
    counts.update({"mass within 0.1%": int(weighs), "kinematics within 1e-5 m": int(moves), "both": weighs * moves})
    dropped = "" if stands or not kind else ", fails the drop test"
    verdict = "agrees" if weighs and moves else "DIFFERS"
    return f"{verdict}: {ours.body_mass.sum():.6g} kg against {mass:.6g}, kinematics {kinematics:.0e} m{dropped}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of paths within Genesis's assets")
    patterns = parser.parse_args().patterns
    logging.getLogger("yourdfpy").setLevel(logging.ERROR)
    genesis = importlib.util.find_spec("genesis")
    if genesis is None or genesis.origin is None:
        parser.error("Genesis is not installed")
    assets = Path(genesis.origin).parent / "assets"
    groups: dict[str, Counter[str]] = {"Robots": Counter(), "Other files": Counter()}
    for path in sorted(assets.rglob("*")):
        name = path.relative_to(assets).as_posix()
        if path.suffix in (".urdf", ".xacro", ".xml") and any(fnmatch(name, pattern) for pattern in patterns):
            kind = next(kind for pattern, kind in KINDS.items() if fnmatch(name, pattern))
            result = survey(path, kind, groups["Robots" if kind else "Other files"])
            print(f"{name:50} {kind or '':10} {result}", flush=True)
    for group, counts in groups.items():
        print(f"{group}: " + ", ".join(f"{count} {what}" for what, count in counts.items()))


if __name__ == "__main__":
    main()
