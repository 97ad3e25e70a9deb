"""Models of the MuJoCo Menagerie, by name."""

from pathlib import Path

import mujoco_menagerie

from robotrl.errors import InputError, unknown


def menagerie_file(reference: str) -> Path:
    """`NAME`, or `NAME/MODEL` for another than its default model. It is downloaded unless it is at hand."""
    name, _, entry = reference.partition("/")
    if name not in mujoco_menagerie.names():
        raise unknown("Menagerie robot", name, mujoco_menagerie.names())
    robot = mujoco_menagerie.get(name)
    if entry and entry not in robot.entry_names:
        raise unknown(f"model of {name}", entry, robot.entry_names)
    try:
        return robot.xml(entry or robot.default_model)
    except (mujoco_menagerie.MenagerieError, OSError) as error:
        advice = "without a network, set MENAGERIE_ROOT to a copy of the mujoco_menagerie repository"
        raise InputError(f"cannot get {name} from the Menagerie ({error}); {advice}") from error
