"""What has been promised keeps working: the public names, their arguments, and every command's flags.

tests/promised/ lists them. `python -m tests.test_public_api` adds what is new, and takes nothing away.
"""

import ast
import contextlib
import dataclasses
import importlib
import inspect
import io
import re
import subprocess
import sys
from operator import attrgetter

import pytest
import yaml

import robotrl
from robotrl.cli import main
from robotrl.commands import COMMANDS, SPELLINGS, module_of
from tests.conftest import ROOT
from tests.support.formats import without_exports  # noqa: F401

PROMISED = ROOT / "tests" / "promised"
PAGE = (ROOT / "docs" / "python-api.md").read_text()


def promised(kind):
    return {name: words.split() for name, words in yaml.safe_load((PROMISED / f"{kind}.yaml").read_text()).items()}


def arguments(name):
    """Those that a call must give, in order, with `*` before any that go by name only; then `optional=` ones."""
    found = attrgetter(name)(robotrl)
    if not (inspect.isfunction(found) or inspect.ismethod(found) or inspect.isclass(found)) or name == "InputError":
        return []
    plain = [p for p in inspect.signature(found).parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    needed = ["*" * (p.kind == p.KEYWORD_ONLY) + p.name for p in plain if p.default is p.empty and p.name != "self"]
    return needed + [f"{p.name}=" for p in plain if p.default is not p.empty]


def flags(line):
    """As its help gives them."""
    shown = io.StringIO()
    with contextlib.redirect_stdout(shown), contextlib.chdir(ROOT), pytest.raises(SystemExit):
        main([*line.split(), "--help"])
    text = re.sub(r"\x1b\[[0-9;]*m", "", shown.getvalue())
    entries = re.findall(r"^  (--\w.*?)(?:  |$)", text, re.MULTILINE)
    found = {flag for entry in entries for flag in re.findall(r"(?:^|, )(--[\w.-]+)", entry)}
    assert "--json" in found
    return sorted(flag for flag in found if not re.search(r"[-.]no-", flag))


def test_the_public_names_are_those_promised_and_documented():
    names = [name for name in promised("names") if "." not in name]
    assert sorted(robotrl.__all__) == sorted(names)
    assert [name for name in names if not re.search(rf"`{name}\b", PAGE)] == []
    with pytest.raises(AttributeError):
        _ = robotrl.Trainer


def test_calls_that_worked_still_do():
    for name, then in promised("names").items():
        now = arguments(name)
        needed = [word for word in now if not word.endswith("=")]
        assert needed == [word for word in then if not word.endswith("=") and word.lstrip("*") + "=" not in now], name
        assert [word for word in then if word.endswith("=") and word not in now] == [], name


def test_every_command_is_public():
    public = [getattr(robotrl, name) for name in robotrl.__all__]
    for name, command in COMMANDS.items():
        for part in (command.function, command.settings):
            assert any(getattr(module_of(name), part) is found for found in public), name
    assert {line.split()[0] for line in promised("flags")} == set(COMMANDS)


def test_names_are_still_in_the_modules_that_the_docs_have_shown():
    for module, names in promised("modules").items():
        for name in names:
            assert any(getattr(importlib.import_module(module), name) is getattr(robotrl, x) for x in robotrl.__all__)


def test_the_examples_use_only_what_is_public():
    known = promised("modules") | {"robotrl": robotrl.__all__}
    for file in (ROOT / "examples").glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("robotrl"):
                assert {alias.name for alias in node.names} <= set(known.get(node.module, ())), file.name


@pytest.mark.parametrize("line", promised("flags"))
def test_no_flag_is_lost(line):
    now = flags(line)
    spellings = [other for other, flag in SPELLINGS.get(line.split()[0], {}).items() if flag in now]
    assert sorted(set(promised("flags")[line]) - {*now, *spellings}) == []


def test_run_takes_its_time_by_either_name(capfd):
    settings = robotrl.RunSettings("go2-walk", "sim", duration=2)
    assert settings.seconds == 2
    assert dataclasses.replace(settings, seconds=3).seconds == dataclasses.replace(settings, duration=3).seconds == 3
    for flag in ("--seconds=0", "--duration=0"):
        assert main(["run", "go2-walk", "--profile", "sim", flag]) == 2
        assert "seconds must be above 0" in capfd.readouterr().err


def test_running_a_policy_needs_neither_torch_nor_a_simulator():
    names = "run RunSettings Policy ControlLoop Recorder Driver FlightDriver Setup load_profile open_driver Outcome"
    program = (
        "import sys, robotrl; assert 'numpy' not in sys.modules; "
        f"[getattr(robotrl, name) for name in {names.split()}]; "
        "sys.exit(str(sys.modules.keys() & {'torch', 'mujoco'} or '') or None)"
    )
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


@pytest.mark.usefixtures("without_exports")
def test_the_pages_examples_run(tmp_path, monkeypatch, capfd):
    tiny = {"steps": 8, "envs": 2, "ppo": {"rollout_steps": 4, "minibatches": 1, "hidden": [4], "critic_hidden": [4]}}
    train, scope = robotrl.train, {"__name__": __name__}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(module_of("train"), "train", lambda s: train(robotrl.from_mapping(type(s), tiny, "", s)))
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, scope)
    assert [group["seeds"] for group in scope["compared"].figures["groups"]] == [[0, 1]] * 2
    assert scope["scores"].figures["episodes"] == 4 and scope["targets"].shape == (1, 12)
    assert "unknown policy 'go2-wlak'" in capfd.readouterr().out


if __name__ == "__main__":
    for kind, read, new in (("names", arguments, robotrl.__all__), ("flags", flags, ())):
        known = dict.fromkeys(new, ()) | promised(kind)
        # A name that is already promised gains only optional arguments.
        merged = {
            key: " ".join(dict.fromkeys([*then, *(x for x in read(key) if not then or x[-1] == "=" or x[0] == "-")]))
            for key, then in known.items()
        }
        (PROMISED / f"{kind}.yaml").write_text(yaml.safe_dump(merged, sort_keys=False, width=110))
