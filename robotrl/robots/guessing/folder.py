"""The files of a robot folder. Names from the source reach YAML only as quoted values, and never as comments."""

import glob
import re
import textwrap
from collections import Counter, defaultdict
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any

import yaml
from trimesh.exchange.stl import export_stl

from robotrl.robots.guessing.draft import Draft
from robotrl.robots.guessing.model_file import model_xml
from robotrl.robots.guessing.outlines import dress

LOOKS = "looks"
COMMENTS = {
    "format": "Written by robotrl import. Change whatever it guessed wrong: docs/robots.md explains each key.",
    "signals": "What the real robot's sensors give. A policy may read no others.",
    "feet": "Shapes in robot.xml. Nothing else touches the floor in training.",
    "wheels": "Driven by speed, so their action_scale is in rad/s.",
    "tool": "A site in robot.xml. Its x axis points the way the fingers do.",
    "workspace": "The lowest and highest x, y and z of goals, with the table at z = 0.",
    "tasks": "With fewer physics steps to a control step, light fingers may chatter and drop the cube.",
    "passive": "Joints without a motor of their own.",
    "multirotor": "Sites in robot.xml, in the order of the motors, and how each turns when seen from above.\n"
    "Measure the thrust, in newtons of one rotor, and the lag before you fly: neither is in a model file.",
    "joints": "Keys are joint names or patterns; a later entry overrides an earlier one.\n"
    "The real motors must run with this kp and kd. Armature, damping and friction are in robot.xml.",
}
PROFILE_COMMENTS = {
    "format": "For a robot that speaks ROS 2. docs/ros.md has its topics, and docs/profiles.md each key.",
    "joints": "Add a joint's motor, sign and offset where the robot's differ; `robotrl calibrate` finds them.",
    "damping": "Kd of a joint in the safe stop.",
}


def folder_files(draft: Draft, meshes: bool) -> dict[str, bytes]:
    skeleton, entries = draft.skeleton, draft.entries
    surfaces = dress(skeleton.links, meshes)
    mesh_files = {shape: f"{LOOKS}/{number}.stl" for number, shape in enumerate(surfaces, 1)}
    texts = {
        "robot.xml": model_xml(entries["name"], skeleton.root, skeleton.floating, skeleton.equalities(), mesh_files),
        "profile.yaml": _commented(_profile(draft), PROFILE_COMMENTS),
        "robot.yaml": _commented(entries | ({"joints": by_pattern(draft.joints)} if draft.joints else {}), COMMENTS),
    }
    files = {file: export_stl(surfaces[shape]) for shape, file in mesh_files.items()}
    return files | {name: text.encode() for name, text in texts.items()}


def by_pattern(joints: dict[str, dict[str, float]]) -> dict[str, dict[str, float]]:
    """What most joints share under `*`, and the rest under a pattern for each group of like joints, if one fits."""
    usual = {
        key: Counter(entry[key] for entry in joints.values()).most_common(1)[0] for key in next(iter(joints.values()))
    }
    shared = {key: value for key, (value, count) in usual.items() if 2 * count > len(joints)}
    groups = defaultdict(list)
    for name, entry in joints.items():
        groups[tuple((key, value) for key, value in entry.items() if shared.get(key) != value)].append(name)
    entries = {"*": shared}
    for own, names in groups.items():
        entries |= {key: dict(own) for key in _keys_for(names, list(joints))}
    return {key: entry for key, entry in entries.items() if entry}


def _keys_for(names: list[str], joints: list[str]) -> list[str]:
    """One pattern that matches just these joints, of whole words if that will do; or else their names."""
    start, end = _shared_start(names), _shared_start([name[::-1] for name in names])[::-1]
    for ends in ((re.sub(r"[a-z]+$", "", start), re.sub(r"^[a-z]+", "", end)), (start, end)):
        pattern = "*".join(map(glob.escape, ends))
        if len(names) > 1 and pattern != "*" and [name for name in joints if fnmatchcase(name, pattern)] == names:
            return [pattern]
    return list(map(glob.escape, names))


def _shared_start(names: list[str]) -> str:
    columns = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in columns)


def _profile(draft: Draft) -> dict[str, Any]:
    entries = draft.entries
    profile = {"format": 1, "robot": entries["name"], "driver": "ros", "connection": {"controller": "joint_state"}}
    if entries["kind"] in ("legged", "arm"):
        wheels = entries.get("wheels", ())
        profile["joints"] = {name: {"safe_stop": "zero"} if name in wheels else {} for name in draft.joints}
    if entries["kind"] == "legged":
        profile["damping"] = round(3 * max(entry["kd"] for entry in draft.joints.values()), 4) or 1
    return profile


class _Dumper(yaml.SafeDumper):
    def represent_str(self, text: str) -> yaml.ScalarNode:
        """Our reader takes more spellings for numbers than YAML 1.1 does, such as 1e3."""
        return self.represent_scalar("tag:yaml.org,2002:str", text, None if text.isidentifier() else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def _commented(entries: dict[str, Any], comments: dict[str, str]) -> str:
    text = ""
    for key, value in entries.items():
        if key in comments:
            text += "\n" * bool(text) + textwrap.indent(comments[key], "# ") + "\n"
        flow = None if isinstance(value, dict) else True
        lines = yaml.dump(
            {key: value}, Dumper=_Dumper, sort_keys=False, default_flow_style=flow, width=1e6, allow_unicode=True
        )
        text += lines.strip().removeprefix("{").removesuffix("}") + "\n" if flow else lines
    return text
