import dataclasses
import re

import pytest

from robotrl.drivers import open_driver
from robotrl.errors import InputError
from robotrl.runtime.driver import Setup
from robotrl.runtime.profile import Joint, Profile, Thresholds, load_profile, save_profile, shipped_profiles
from tests.support.policies import JOINTS, MANIFEST

GOOD = "format: 1\nrobot: go2\ndriver: sim\njoints:\n" + "".join(f"  {name}:\n" for name in JOINTS)


def load(tmp_path, text, *connect):
    (tmp_path / "profile.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_profile(tmp_path, connect)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("  RR_calf_joint:\n", "", "lacks the policy's joint 'RR_calf_joint'"),
        ("RR_calf_joint", "RR_calve_joint", "'RR_calve_joint'; did you mean 'RR_calf_joint'"),
        ("RR_calf_joint:", "RR_calf_joint: {range: [-1, -2]}", "RR_calf_joint: range must give its lower end first"),
        ("RR_calf_joint:", "RR_calf_joint: {sign: 2}", "RR_calf_joint: sign must be 1 or -1"),
        ("RR_calf_joint:", "RR_calf_joint: {motor: RL_calf_joint}", "two joints are given the motor 'RL_calf_joint'"),
        ("RR_calf_joint:", "RL_calf_joint:", "'RL_calf_joint' is given twice"),
        ("robot: go2", "robot: g1", "the policy is for the robot 'go2', and the profile for 'g1'"),
        ("driver: sim\n", "", "driver is missing"),
        ("format: 1", "format: 2\nnovelty: 1", "too new"),
        ("format: 1", "limits: {max_tilt: 60}", "max_tilt must be at most"),
        ("format: 1", "limits: {max_age: .nan}", "max_age must be a finite number"),
        ("format: 1", "limits:\n  max_tilt:", "max_tilt must be a finite number"),
        ("format: 1", "limits: {max_tlit: 1}", "did you mean 'limits.max_tilt'"),
        ("format: 1", "safe_stop: dampen", "did you mean 'damp'"),
    ],
)
def test_a_wrong_profile_is_refused_by_name(tmp_path, old, new, complaint):
    with pytest.raises(InputError, match=re.escape(complaint)):
        load(tmp_path, GOOD.replace(old, new)).fit(MANIFEST)


def test_a_connection_is_never_assumed(tmp_path):
    text = GOOD + "connection:\n  interface:\n"
    with pytest.raises(InputError, match=re.escape("no connection.interface")):
        open_driver(Setup(load(tmp_path, text), "go2", JOINTS))
    profile = load(tmp_path, text, "interface=eth0", "domain=1", "rate = 2.5", "stamped=true", "topic=a=b")
    assert profile.connection == {"interface": "eth0", "domain": 1, "rate": 2.5, "stamped": True, "topic": "a=b"}
    with pytest.raises(InputError, match="NAME=VALUE"):
        load(tmp_path, text, "eth0")


def test_unknown_names_get_the_nearest():
    with pytest.raises(InputError, match="did you mean 'sim'"):
        load_profile("simm")
    with pytest.raises(InputError, match="unknown driver 'telepathy'"):
        open_driver(Setup(Profile("telepathy"), "go2", JOINTS))


def test_a_profile_from_windows_reads_the_same(tmp_path):
    assert load(tmp_path, GOOD.replace("\n", "\r\n").encode("utf-8-sig")) == load(tmp_path, GOOD)


def test_saving_keeps_every_value_and_the_previous_file(tmp_path):
    joints = dict.fromkeys(JOINTS, Joint()) | {JOINTS[2]: Joint("no", -1, 1e-7, range=(-2.0, -1.0), safe_stop="hold")}
    profile = dataclasses.replace(
        load(tmp_path, GOOD), joints=joints, connection={"port": None}, limits=Thresholds(max_tilt=0.5)
    )
    save_profile(profile, tmp_path / "profile.yaml", "two\nlines")
    assert load_profile(tmp_path) == profile
    assert (tmp_path / "profile.yaml.previous").read_text() == GOOD


@pytest.mark.parametrize("name", shipped_profiles())
def test_no_shipped_profile_loosens_the_tilt_guard(name):
    assert load_profile(name).limits.max_tilt <= Thresholds().max_tilt
