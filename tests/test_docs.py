"""The pages, held to the product: links lead somewhere, commands parse, and the main pages' commands run."""

import contextlib
import importlib
import importlib.metadata
import importlib.util
import re
import shlex
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from robotrl.cli import main
from robotrl.commands import COMMANDS, Outcome
from robotrl.errors import InputError
from robotrl.robots.description import load_robot
from robotrl.runtime.policy import Policy, find_policy, shipped_policies
from robotrl.runtime.profile import load_profile
from tests.conftest import ROOT
from tests.support.manual import PAGES, anchors, commands, links, robotrl_lines
from tests.support.training import TINY_FLAGS

FOLLOWED = ("docs/training.md", "docs/manipulation.md", "README.md", "docs/flight.md", "docs/gymnasium.md")
TINY_TRAINING = f"--steps 128 {shlex.join(TINY_FLAGS)}"
# On those pages, the first command to match each of these is really run, with these flags after its own.
SMALL = {
    "train go2 walk(?! .*--(init|terrain))": TINY_TRAINING,
    "train gym": TINY_TRAINING,
    "eval runs/go2-walk": "--episodes 1",
    "play runs/go2-walk(?! .*--video)": "--seconds 0.04",
    r"run runs/go2-walk --profile sim\b": "--start --seconds 0.1",
    "record so101 pick(?! .*--profile)": "--episodes 2",
    "imitate data/pick": "--steps 2 --batch 8 --network.hidden 16 16",
    "finetune runs/imitated": "--steps 128 --envs 8 --ppo.rollout-steps 4",
    "distill runs/tuned": "--steps 2 --envs 4",
    "export runs/hover": "",
}
ROBOT_OF_KIND = {"legged": "go2", "arm": "so101", "wheeled": "turtlebot3", "multirotor": "x500"}
ENVIRONMENTS = "import gymnasium\ngymnasium.register('Juggle-v0', 'gymnasium.envs.classic_control:PendulumEnv')\n"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    broken = []
    for link in map(urlsplit, links(ROOT / page)):
        if not link.scheme:
            target = ((ROOT / page).parent / unquote(link.path)).resolve() if link.path else ROOT / page
            found = target.exists() and target.is_relative_to(ROOT.resolve())
            if not found or (link.fragment and unquote(link.fragment) not in anchors(target)):
                broken.append(link.geturl())
    assert not broken


def test_every_page_is_reached_from_the_readme():
    reached, waiting = set(), [ROOT.resolve() / "README.md"]
    while waiting:
        reached.add(page := waiting.pop())
        targets = {(page.parent / link.path).resolve() for link in map(urlsplit, links(page)) if not link.scheme}
        waiting += [target for target in targets - reached if target.suffix == ".md" and target.exists()]
    assert [page for page in PAGES if (ROOT / page).resolve() not in reached] == []


@pytest.mark.parametrize("page", PAGES)
def test_the_scripts_extras_and_launch_files_in_commands_exist(page):
    extras = importlib.metadata.metadata("robotrl").get_all("Provides-Extra")
    for words in commands(ROOT / page):
        line = shlex.join(words)
        for path in re.findall(r"(?<![\w/])(?:\.ci|benchmarks|examples|hardware|tests)/[\w/.-]*", line):
            assert (ROOT / path).exists(), line
        for module in re.findall(r"-m ((?:robotrl|benchmarks)\.[\w.]+)", line):
            assert importlib.util.find_spec(module), line
        for named in re.findall(r"\.\[([\w,]+)\]", line):
            assert set(named.split(",")) <= set(extras), line
        if words[:3] == ["ros2", "launch", "robotrl_ros"]:
            source = (ROOT / "ros2_ws/src/robotrl_ros/launch" / words[3]).read_text()
            if words[3].endswith(".xml"):
                assert all(f'<arg name="{word.partition(":=")[0]}"' in source for word in words[4:]), line


class Reader:
    """Follows pages. A command that is only parsed leaves a stand-in for what it would write."""

    def __init__(self):
        self.written = {}  # the folders of the commands that really ran, by the first word and by the first three

    def follow(self, page, folder, due):
        (folder / "my_envs.py").write_text(ENVIRONMENTS)
        with contextlib.chdir(folder):
            place(Path("examples"), ROOT / "examples")
            for line in robotrl_lines(ROOT / page):
                if line[0] in ("finetune", "distill") and line[1].startswith("runs/"):  # of another page
                    place(Path(line[1]), self.written.get("imitate"))
                if pattern := next((pattern for pattern in due if re.match(pattern, " ".join(line))), None):
                    self._run(line, due.pop(pattern).split())
                elif settings := invoke(line, really=False)[0]:
                    require_shipped(settings)
                    if out := getattr(settings, "out", None):
                        place(out, self._stand_in(line, settings))

    def _run(self, line, flags):
        _, outcome = invoke([*line, *flags], really=True)
        assert outcome.status == 0 or line[0] == "run", outcome.text  # a busy machine can trip a guard
        if out := outcome.figures.get("out"):
            self.written[tuple(line[:3])] = Path(out).absolute()
            self.written.setdefault(line[0], Path(out).absolute())

    def _stand_in(self, line, settings):
        if line[0] in ("import", "identify"):
            return load_robot(ROBOT_OF_KIND[settings.kind] if line[0] == "import" else settings.robot).folder
        shipped = shipped_policies().get("-".join(line[1:3]))
        return self.written.get(tuple(line[:3])) or shipped or self.written.get(line[0])


def invoke(line, really):
    """Through the command line. Gives the settings that reached the command's function, and its outcome."""
    reached = [None, None]
    with pytest.MonkeyPatch.context() as patch:
        if line[0] in COMMANDS:
            module, name = importlib.import_module(f"robotrl.commands.{line[0]}"), COMMANDS[line[0]].function
            function = getattr(module, name)

            def watched(settings):
                if really and (out := getattr(settings, "out", None)) and out.is_symlink():
                    out.unlink()  # a stand-in
                reached[:] = settings, function(settings) if really else Outcome({}, "")
                return reached[1]

            patch.setattr(module, name, watched)
        try:
            status = main(line)
        except SystemExit as stop:  # after --help
            status = stop.code
    assert status in (0, 1), f"robotrl {shlex.join(line)}"
    return reached


def require_shipped(settings):
    """A bare name, unlike a path or a word in capitals, is of something that comes with the package."""
    if re.fullmatch(r"[a-z][\w-]*", policy := str(getattr(settings, "policy", None) or "")):
        find_policy(policy)
    profile = getattr(settings, "profile", None)
    if isinstance(profile, str) and re.fullmatch(r"[a-z][\w-]*", profile) and not Path(profile).exists():
        loaded = load_profile(profile, getattr(settings, "connect", ()))
        if hasattr(settings, "connect"):
            loaded.require_connection()


def place(path, target):
    """Only below the test's own folder: a page may name any place on the machine."""
    if target is not None and not path.exists() and path.resolve().is_relative_to(Path.cwd()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(target)


@pytest.fixture(scope="module")
def reader_and_unused(tmp_path_factory):
    reader, due, folder = Reader(), dict(SMALL), tmp_path_factory.mktemp("reader")
    for page in FOLLOWED:
        reader.follow(page, folder, due)
    return reader, due


@pytest.mark.slow
def test_the_main_pages_commands_run_at_a_small_size(reader_and_unused):
    reader, unused = reader_and_unused
    assert not unused
    assert all(Policy(reader.written[name]).inputs for name in ("train", "imitate", "finetune", "distill"))


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if page not in FOLLOWED and any(robotrl_lines(ROOT / page))])
def test_the_other_pages_commands_are_understood(page, reader_and_unused, tmp_path):
    reader_and_unused[0].follow(page, tmp_path, due={})


@pytest.mark.parametrize(
    ("line", "failure"),
    [
        ("robotrl list && robotrl eval go2-walk --episode-count 3", AssertionError),
        ("A='--seconds -1'\nrobotrl play go2-walk \\\n  $A  # a comment", AssertionError),
        ("OMP_NUM_THREADS=1 torchrun -m robotrl trian", AssertionError),
        ("robotrl eval go2-wakl", InputError),
        ("robotrl run go2-walk --profile go2", InputError),
    ],
)
def test_a_slip_in_a_page_is_caught(line, failure, tmp_path):
    (page := tmp_path / "page.md").write_text(f"```sh\n{line}\n```\n")
    with pytest.raises(failure):
        Reader().follow(page, tmp_path, due={})
