"""`robotrl calibrate`"""

import contextlib
import dataclasses
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import tyro

from robotrl.assess.calibration import Calibration, JointFinding
from robotrl.assess.camera_setup.aim import aim, millimetres, trained_view
from robotrl.assess.camera_setup.session import CameraCalibration
from robotrl.assess.dialogue import Ask
from robotrl.commands import Outcome
from robotrl.drivers import open_driver, with_driver
from robotrl.errors import InputError, unknown
from robotrl.robots.description import Robot, load_robot
from robotrl.runtime.driver import Setup
from robotrl.runtime.policy import Policy
from robotrl.runtime.profile import Joint, Profile, find_profile, load_profile, save_profile, shipped_profiles


@dataclass(frozen=True)
class CalibrateSettings:
    robot: tyro.conf.Positional[str]
    """A built-in name or a folder."""
    profile: str
    """A shipped name, a file, or a folder that holds profile.yaml."""
    connect: tuple[str, ...] = ()
    """Connection values as NAME=VALUE, such as interface=eth0. Only a camera's are saved, with --camera."""
    out: Path | None = None
    """Where to write the profile. By default over your own, or ROBOT-profile.yaml for a shipped one."""
    driver: str | None = None
    """The file of your own driver, in place of the profile's."""
    camera: str | None = None
    """Calibrate this camera of the profile instead of the joints: its lens, and its place beside an arm."""
    lens_only: bool = False
    """With --camera: leave out its place, as for one on the wrist."""
    policy: str | None = None
    """With --camera: say how far it is from the camera that this policy was trained with."""


def calibrate(settings: CalibrateSettings, ask: Ask | None = None) -> Outcome:
    """`ask` shows an instruction and returns the answer; by default on the terminal."""
    robot, profile = load_robot(settings.robot), with_driver(load_profile(settings.profile), settings.driver)
    stated, out = _stated_joints(robot, profile), _destination(settings, robot)
    has_imu = "imu_quat" in robot.signals and profile.imu
    motors = tuple(joint.motor for joint in stated.values())
    setup = Setup(profile.connected(settings.connect), robot.name, motors, ("joint_pos", *["imu_quat"] * has_imu))
    if settings.camera is not None:
        camera = CameraCalibration(robot, profile, setup, settings.camera, out)
        return _calibrate_camera(camera, settings, setup, out, ask or _ask_on_terminal)
    if settings.lens_only or settings.policy:
        raise InputError("--lens-only and --policy are for a camera: add --camera NAME")
    with contextlib.closing(open_driver(setup)) as driver:
        calibration = Calibration(robot, driver, ask or _ask_on_terminal, _tell)
        calibration.sample()
        ready = "Hoist the robot and make it limp" if robot.floating else "Make the arm limp, and bear its weight"
        _tell(f"Nothing is sent to the motors. {ready}. Left and right are the robot's own.")
        if not robot.floating:
            _tell("Directions are those of the arm in its default pose, with its base on a table.")
        if robot.needs_hoist:
            _tell("Directions are those of the robot as it stands. The body is the part that has the IMU.")
        found = calibration.joints(stated)
        imu_rpy_deg = calibration.imu_rpy_deg(profile.imu_rpy_deg) if has_imu else profile.imu_rpy_deg

    joints = {name: finding.joint for name, finding in found.items()}
    calibrated = dataclasses.replace(profile, robot=robot.name, joints=joints, imu_rpy_deg=imu_rpy_deg)
    save_profile(calibrated, out, "Written by `robotrl calibrate`.")

    changes = [change for name, finding in found.items() for change in _changes(name, stated[name], finding)]
    if imu_rpy_deg != profile.imu_rpy_deg:
        changes.append(f"the IMU's roll, pitch and yaw are {imu_rpy_deg} degrees, not {profile.imu_rpy_deg}")
    unmeasured = [name for name, finding in found.items() if not finding.zero_measured]
    figures = {
        "profile": str(out),
        "joints": {name: {"motor": j.motor, "sign": j.sign, "offset": j.offset} for name, j in joints.items()},
        "imu_rpy_deg": list(imu_rpy_deg),
        "changes": changes,
        "zero_not_measured": unmeasured,
    }
    lines = list(changes) or ["All that was measured is as the profile said."]
    lines += [f"{name}: its zero was not measured" for name in unmeasured]
    return Outcome(figures, "\n".join([*lines, f"Wrote {out}"]))


def _calibrate_camera(
    calibration: CameraCalibration, settings: CalibrateSettings, setup: Setup, out: Path, ask: Ask
) -> Outcome:
    if settings.lens_only and settings.policy:
        raise InputError("--policy compares the camera's place, which --lens-only leaves out")
    name, policy = str(settings.camera), Policy(settings.policy) if settings.policy else None
    view = trained_view(policy, name, setup.profile.cameras) if policy else None
    calibration.run(settings.lens_only, ask, _tell)

    camera, misfits, lines = calibration.camera, calibration.misfits, []
    figures = {"profile": str(out), "camera": name, "calibration": str(camera.calibration), **misfits}
    if "lens_misfit_pixels" in misfits:
        lines.append(f"The lens fits its views within {misfits['lens_misfit_pixels']:.2f} pixels.")
    if camera.mount is not None and not settings.lens_only:
        figures["mount"], worst = dataclasses.asdict(camera.mount), misfits["touch_misfit"] * 1e3
        lines.append(f"The camera is at {millimetres(camera.mount.pos)}. The touches agree within {worst:.1f} mm.")
        if view is not None:
            figures["metres_from_trained"], figures["degrees_from_trained"], advice = aim(camera.mount, view)
            lines.append(advice)
    return Outcome(figures, "\n".join([*lines, f"Wrote {out}"]))


def _stated_joints(robot: Robot, profile: Profile) -> dict[str, Joint]:
    if profile.robot not in (None, robot.name):
        raise InputError(f"the profile is for the robot {profile.robot!r}, not {robot.name!r}")
    if strangers := [name for name in profile.joints if name not in robot.joints]:
        raise InputError(f"the profile does not fit {robot.name}: {unknown('joint', strangers[0], robot.joints)}")
    if profile.joints and (absent := [name for name in robot.joints if name not in profile.joints]):
        raise InputError(f"the profile lacks the joint {absent[0]!r} of {robot.name}")
    entries = {name: profile.joints.get(name, Joint()) for name in robot.joints}
    return {name: dataclasses.replace(joint, motor=joint.motor or name) for name, joint in entries.items()}


def _destination(settings: CalibrateSettings, robot: Robot) -> Path:
    """Checked now, since the work by hand would be lost later."""
    source = find_profile(settings.profile)
    is_shipped = source.resolve() in [path.resolve() for path in shipped_profiles().values()]
    out = (settings.out or (Path(f"{Path(robot.name).name}-profile.yaml") if is_shipped else source)).expanduser()
    if out.is_dir() or not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(f"cannot write {out}: give --out a file in a folder that exists and can be written")
    return out


def _changes(name: str, stated: Joint, finding: JointFinding) -> list[str]:
    found = finding.joint
    differences = {
        f"{name} is turned by the motor {found.motor}, not {stated.motor}": found.motor != stated.motor,
        f"{name} has the sign {found.sign:+d}, not {stated.sign:+d}": found.sign != stated.sign,
        f"{name} has the offset {found.offset:+.3f} rad, not {stated.offset:+.3f}": found.offset != stated.offset,
    }
    return [words for words, differs in differences.items() if differs]


def _tell(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _ask_on_terminal(instruction: str) -> str:
    print(instruction, end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        raise InputError("the input ended before the calibration did; nothing was written")
    return answer
