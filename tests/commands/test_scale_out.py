"""`train` and `finetune` as torchrun's workers."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil
import pytest
import torch

from robotrl.learn.metrics import read_metrics
from robotrl.learn.planners import stored
from robotrl.learn.runs import RunFolder
from robotrl.runtime.policy import Policy
from tests.support.learners import imitated
from tests.support.ranks import LAST_ITERATION_BEFORE_DEATH, PATIENCE, Workers, assert_like_one_process
from tests.support.training import TINY_FLAGS, TINY_ITERATION

TRAIN = ["train", "go2", "walk", "--sim", "mujoco", "--device", "cpu", *TINY_FLAGS]
ENDLESS = [*TRAIN, "--steps", 10**9]
ADDRESSES = ("192.0.2.1", "192.0.2.2")


@pytest.fixture
def workers(tmp_path):
    started = Workers(tmp_path)
    yield started
    started.kill()


@pytest.fixture
def namespaces():
    """Two that are joined to each other, and to nothing else."""
    names = [f"robotrl-{uuid.uuid4().hex[:8]}" for _ in ADDRESSES]
    commands = [f"netns add {name}" for name in names]
    commands += [f"-n {names[0]} link add name cable type veth peer name cable netns {names[1]}"]
    for name, address in zip(names, ADDRESSES, strict=True):
        commands += [f"-n {name} {rest}" for rest in (f"addr add {address}/24 dev cable", "link set lo up")]
        commands += [f"-n {name} link set cable up"]
    if not shutil.which("ip"):
        pytest.skip("network namespaces need iproute2")
    try:
        for command in commands:
            if (done := subprocess.run(["ip", *command.split()], capture_output=True, text=True)).returncode:
                pytest.skip(f"cannot make network namespaces, which needs root: {done.stderr.strip()}")
        yield names
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)


def complaints(stderr):
    assert "Traceback" not in stderr
    return [line for line in stderr.splitlines() if line.startswith("robotrl:")]


def wait_for_rows(workers, out, count):
    while len(read_metrics(out)) < count:
        assert all(worker.is_alive() for worker in workers.running), workers.ended()
        time.sleep(0.01)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (ENDLESS, [*ENDLESS, "--ppo.clip", -1], "clip must be above 0"),
        (ENDLESS, [*ENDLESS, "--ppo.clip", 0.3], "ppo.clip is 0.2 on rank 0 and 0.3 on rank 1"),
        ([*ENDLESS, "--out", "/dev/null/run"], ENDLESS, "/dev/null/run"),
        (["list"], ["list"], "`robotrl list` cannot be shared between ranks"),
    ],
)
def test_a_problem_on_any_rank_ends_all_with_one_message(workers, tmp_path, first, second, message):
    statuses, printed, stderr = workers.start(first, second).ended()
    (complaint,) = complaints(stderr)
    assert message in complaint
    assert (statuses, printed, list(tmp_path.iterdir())) == ([2, 2], "", [])


@pytest.mark.slow
def test_a_dead_writer_ends_the_other_rank_and_a_stop_asked_of_one_rank_stops_all(workers, tmp_path, so101):
    """Fine-tuning, overlapped; restarted on three ranks instead of two."""
    saved, out = imitated(), tmp_path / "runs" / "so101-pick-finetuned"
    with (source := RunFolder(tmp_path / "imitated")).locked():
        source.create(so101, {"robot": "so101", "task": "pick"}, {}, {"planner": stored(saved.planner(), saved.task)})
    line = ["finetune", "imitated", "--steps", 10**9, "--envs", 6, "--ppo.rollout-steps", 4, "--overlap", "--json"]
    line += ["--sim", "mujoco", "--device", "cpu", "--checkpoint-seconds", 0]
    wait_for_rows(workers.start(line, line), out, 3)
    sockets = [held for worker in workers.running for held in psutil.Process(worker.pid).net_connections()]
    assert {held.laddr.ip for held in sockets if held.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    workers.running[0].kill()
    statuses, _, stderr = workers.ended()
    assert statuses == [-signal.SIGKILL, 1] and "lost touch" in complaints(stderr)[0]

    rows, kept = read_metrics(out), RunFolder(out).load()[0]["steps"]
    assert kept >= rows[-2]["steps"]
    wait_for_rows(workers.start(line, line, line), out, len(rows) + 2)
    os.kill(workers.running[2].pid, signal.SIGTERM)
    statuses, printed, stderr = workers.ended()
    figures = json.loads(printed)
    assert (statuses, figures["interrupted"], figures["ranks"]) == ([130] * 3, True, 3)
    assert stderr.count("Training") == stderr.count(f"Resuming at {kept:,} steps") == 1
    assert RunFolder(out).load()[0]["steps"] == figures["steps"] == read_metrics(out)[-1]["steps"]
    assert list(out.parent.iterdir()) == [out] and Policy(out).manifest.task == "pick"


@pytest.mark.slow
def test_across_two_network_namespaces_torchrun_trains_as_one_process_and_outlives_a_killed_rank(namespaces, tmp_path):
    iterations, agents = 6, []
    line = [*TRAIN, "--steps", str(iterations * TINY_ITERATION), "--checkpoint-seconds", "0", "--json"]
    variables = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONPATH": str(Path(__file__).parents[2])}
    try:
        with (tmp_path / "stdout").open("a") as stdout, (tmp_path / "stderr").open("a") as stderr:
            for name, address in zip(namespaces, ADDRESSES, strict=True):
                torchrun = "-m torch.distributed.run --nnodes 2 --max-restarts 2 --rdzv-backend c10d --rdzv-id test"
                torchrun += f" --rdzv-endpoint {ADDRESSES[0]} --local-addr {address} --rdzv-conf is_host={not agents}"
                command = ["ip", "netns", "exec", name, sys.executable, *torchrun.split(), "-m", "tests.support.ranks"]
                agents.append(
                    subprocess.Popen(command + line, cwd=tmp_path, env=variables, stdout=stdout, stderr=stderr)
                )
        assert [agent.wait(PATIENCE) for agent in agents] == [0, 0], (tmp_path / "stderr").read_text()
    finally:
        for agent in agents:
            agent.terminate()  # torchrun then ends its workers
            agent.wait()

    evidence, ends = ([torch.load(tmp_path / f"{kind}-{rank}.pt") for rank in (0, 1)] for kind in ("evidence", "end"))
    for name in ("walk", "reinflow"):
        assert_like_one_process(name, *(found[name] for found in evidence))
    steps, out = [TINY_ITERATION * (count + 1) for count in range(iterations)], tmp_path / "runs" / "go2-walk"
    assert ends[0]["steps"] == ends[1]["steps"] == steps[LAST_ITERATION_BEFORE_DEATH:]
    assert torch.equal(ends[0]["learned"], ends[1]["learned"])
    assert [row["steps"] for row in read_metrics(out)] == steps
    assert json.loads((tmp_path / "stdout").read_text())["steps"] == steps[-1]
    assert list(out.parent.iterdir()) == [out] and Policy(out).manifest.task == "walk"
