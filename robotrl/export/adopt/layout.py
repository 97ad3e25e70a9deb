"""What a network's numbers mean: read from a YAML file, laid over the ONNX file's own metadata."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from robotrl.errors import InputError
from robotrl.export.adopt.joint_values import by_joint, listed, require_joints
from robotrl.export.adopt.metadata import PER_JOINT, layout_entries
from robotrl.export.adopt.terms import KINDS, find_kind
from robotrl.files import read_yaml
from robotrl.robots.description import Robot, builtin_robots, load_robot
from robotrl.settings import Bounds, Checked, Positive, Range, from_mapping, refuse_newer_format

FORMAT = 1
MAX_TERMS = 64
# mjlab's metadata has neither, and its velocity task trains at this rate on at least these ranges.
USUAL: dict[str, Any] = {"control_hz": 50.0, "command_ranges": ((-1.0, 1.0), (-0.5, 0.5), (-0.5, 0.5))}

Frames = Annotated[int, Bounds(0, 200)]  # 0 is one frame too, as in Isaac Lab
Numbers = Annotated[tuple[float, ...], Bounds(-1e6, 1e6)]


@dataclass(frozen=True)
class Term(Checked):
    term: str
    scale: Numbers = (1.0,)
    clip: Range | None = None  # before the scale
    history: Frames | None = None
    joints: tuple[str, ...] | None = None
    period: Positive | None = None  # seconds


@dataclass(frozen=True)
class History(Checked):
    length: Frames = 1
    by: Literal["term", "frame"] = "term"
    newest: Literal["last", "first"] = "last"
    start: Literal["repeat", "zeros"] = "repeat"


class Column(NamedTuple):
    """One value of the observation."""

    term: int
    part: int
    age: int  # control steps


@dataclass(frozen=True)
class Layout(Checked):
    """As `read_layout` gives it, each term is complete, and the values by joint name every joint of the robot."""

    joints: tuple[str, ...]  # in the order of the actions
    observation: tuple[Term, ...]
    format: int = FORMAT
    robot: str | None = None
    control_hz: Annotated[float, Bounds(1, 10_000)] = USUAL["control_hz"]
    command_ranges: tuple[Range, Range, Range] = USUAL["command_ranges"]
    default_pos: dict[str, float] = field(default_factory=dict)
    kp: dict[str, float] = field(default_factory=dict)
    kd: dict[str, float] = field(default_factory=dict)
    action_scale: dict[str, float] = field(default_factory=dict)
    action_clip: Positive | None = None
    observation_clip: Positive | None = None  # after the scales
    history: History = History()

    @property
    def all_joints(self) -> tuple[str, ...]:
        """Those that the network drives, and then those that are held."""
        return tuple(self.default_pos)

    def parts(self, term: Term) -> tuple[str, ...]:
        return KINDS[term.term].parts or term.joints or self.joints

    def columns(self) -> list[Column]:
        columns = [
            Column(index, part, age)
            for index, term in enumerate(self.observation)
            for part in range(len(self.parts(term)))
            for age in range(term.history or 1)
        ]
        way, by_term = 1 if self.history.newest == "first" else -1, self.history.by == "term"
        return sorted(columns, key=lambda column: (column.term * by_term, way * column.age))

    def label(self, column: Column) -> str:
        term = self.observation[column.term]
        return f"{term.term} ({self.parts(term)[column.part]}{f', {column.age} steps old' * bool(column.age)})"


class Described(NamedTuple):
    layout: Layout
    robot: Robot
    from_metadata: list[str]
    assumed: list[str]


def read_layout(path: Path | None, file: Path, metadata: Mapping[str, str], robot_name: str | None = None) -> Described:
    stated = {} if path is None else read_yaml(path)
    refuse_newer_format(stated, FORMAT, "layout", path)
    stated = {str(key).replace("-", "_"): value for key, value in stated.items() if value is not None}
    try:
        found = layout_entries(metadata, with_observation="observation" not in stated)
    except InputError as error:
        raise InputError(f"{file}, metadata: {error}") from error
    if path is None and not found:
        raise InputError(f"{file} has no metadata that says what its numbers mean: describe them with --layout")
    source = f"{file}, metadata" if path is None else f"{path}{f' over the metadata of {file}' * bool(found)}"
    layout = from_mapping(Layout, _longhand(found | stated), source)
    try:
        robot = _robot(robot_name, layout, path)
        require_joints(layout.joints, robot, "joints")
        values: Any = {name: by_joint(name, stated, found, layout.joints, robot) for name in PER_JOINT.values()}
        layout = dataclasses.replace(layout, robot=robot.name, observation=_complete(layout, robot), **values)
        _require_sense(layout, robot)
    except InputError as error:
        raise InputError(f"{source}: {error}") from error
    return Described(layout, robot, [key for key in found if key not in stated], [k for k in USUAL if k not in stated])


def _longhand(values: dict[str, Any]) -> dict[str, Any]:
    """Without the values by joint, which can be read only once the joints are known."""
    values = {key: value for key, value in values.items() if key not in PER_JOINT.values()}
    if not isinstance(values.get("history", {}), dict):
        values["history"] = {"length": values["history"]}
    if isinstance(values.get("observation"), list):
        terms = [term if isinstance(term, dict) else {"term": term} for term in values["observation"]]
        values["observation"] = [term | {"scale": listed(term.get("scale", 1))} for term in terms]
    return values


def _robot(named: str | None, layout: Layout, path: Path | None) -> Robot:
    if named is not None:
        robot = load_robot(named)
    elif layout.robot is not None and path is not None:
        beside = path.parent / layout.robot
        robot = load_robot(beside if layout.robot not in builtin_robots() and beside.is_dir() else layout.robot)
    else:
        fitting = [one for one in map(load_robot, builtin_robots()) if set(one.joints) == set(layout.joints)]
        if len(fitting) != 1:
            raise InputError(
                "its joints do not tell which built-in robot it is for: name one, or a folder, with --robot"
            )
        robot = fitting[0]
    if robot.kind != "legged" or robot.wheels:
        raise InputError(f"only the policy of a legged robot without wheels can be adopted, and {robot.name} is none")
    return robot


def _complete(layout: Layout, robot: Robot) -> tuple[Term, ...]:
    if not 0 < len(layout.observation) <= MAX_TERMS:
        raise InputError(f"observation must have 1 to {MAX_TERMS} terms")
    terms = []
    for term in layout.observation:
        term = dataclasses.replace(term, term=find_kind(term.term, robot))
        name, size = term.term, len(layout.parts(term))
        if term.joints is not None:
            if not name.startswith("joint_"):
                raise InputError(f"{name} takes no joints")
            require_joints(term.joints, robot, f"joints of {name}")
        if len(term.scale) not in (1, size):
            raise InputError(f"the scale of {name} has {len(term.scale)} values, and must have 1 or {size}")
        if (term.period is None) == (name == "gait_phase"):
            raise InputError(f"{name} {'needs a period, in seconds' if term.period is None else 'takes no period'}")
        # Metadata gives 0 for a term with no history of its own.
        terms.append(dataclasses.replace(term, history=term.history or layout.history.length or 1))
    if layout.history.by == "frame" and len({term.history for term in terms}) > 1:
        raise InputError("a history by frame must be as long for every term")
    return tuple(terms)


def _require_sense(layout: Layout, robot: Robot) -> None:
    if any(low > high for low, high in layout.command_ranges):
        raise InputError("command_ranges must give each lower end first")
    if not all(abs(end) <= 1e3 for ends in layout.command_ranges for end in ends):
        raise InputError("command_ranges must be finite, and within 1000 of zero")
    for name, low, high in zip(robot.joints, robot.joint_pos_min, robot.joint_pos_max, strict=True):
        if not low <= layout.default_pos[name] <= high:
            raise InputError(f"default_pos of {name} is {layout.default_pos[name]:g}, outside {low:g} to {high:g} rad")
        if min(layout.kp[name], layout.kd[name]) < 0:
            raise InputError(f"the gains of {name} must not be negative")
        if name in layout.joints and not layout.kp[name]:
            raise InputError(f"kp of {name} is 0: actions must be position targets, not speeds or torques")
