"""A training whose steps are replayed, as CUDA graphs replay them, must be the training whose steps are run."""

import warnings

import pytest
import torch

from robotrl.engines import make_engine
from robotrl.engines.graphs import WAITED, Graphs, outside_graphs
from robotrl.tasks.walk import Walk
from tests.support.devices import OperationRecorder
from tests.support.learners import FINE_TUNINGS, TRAININGS, tiny_learner
from tests.support.training import needs_gpu, needs_warp
from tests.support.vision import tiny_camera_tuner


@pytest.fixture
def masked_rows(monkeypatch):
    """The CPU's engines, handled as a GPU's are."""

    def engine_for_graphs(*arguments):
        engine = make_engine(*arguments)
        engine.sparse_rows = False
        if engine.name == "mujoco":
            engine.step = outside_graphs(engine.step)
        return engine

    monkeypatch.setattr("robotrl.tasks.task.make_engine", engine_for_graphs)


def run_and_replayed(name, task=None, **where):
    results, recorder = [], OperationRecorder()
    for replayed in (False, True):
        learner = tiny_learner(name, task, **where)
        if replayed:
            learner.collector.graphs, learner.ppo.graphs = Graphs(recorder), Graphs(recorder)
        rows = [learner.iterate() for _ in range(2)]
        figures = {name: value for name, value in rows[-1].items() if "second" not in name}
        results.append((learner.agent.weights, figures))
    assert recorder.replays > recorder.recordings
    return results


@pytest.mark.parametrize("name", [*TRAININGS, *FINE_TUNINGS, "encoder", "student"])
def test_replaying_changes_nothing(name, masked_rows):
    torch.testing.assert_close(*run_and_replayed(name), atol=1e-6, rtol=1e-5)


def test_nor_with_pictures(masked_rows):
    results, recorder = [], OperationRecorder()
    for graphs in (Graphs(), Graphs(recorder)):
        tuner = tiny_camera_tuner()
        tuner.collector.graphs = graphs
        tuner.iterate()
        results.append((tuner.agent.weights, tuner.collector.signals))
    assert recorder.replays > recorder.recordings
    torch.testing.assert_close(*results, atol=1e-6, rtol=1e-5)


@needs_warp
def test_nor_on_warp():
    torch.testing.assert_close(*run_and_replayed("walk", sim="warp"), atol=1e-6, rtol=1e-5)


def test_a_value_that_python_carries_between_steps_is_caught(masked_rows):
    class Counting(Walk):
        def rewards(self, world):
            world.count = getattr(world, "count", 0) + 1
            return {"count": torch.full_like(world.age, world.count)}

    run, replayed = run_and_replayed("walk", Counting())
    assert run[1]["reward"] != pytest.approx(replayed[1]["reward"])


def test_a_function_that_waits_is_named_and_then_run_as_it_is(capsys):
    recorder, calls = OperationRecorder(), []

    def waiting():
        calls.append(None)
        if len(calls) == 1:
            warnings.warn(f"{WAITED} CUDA operation", stacklevel=1)

    step = Graphs(recorder, rehearsal=OperationRecorder()).repeated(waiting)
    for _ in range(3):
        step()
    assert (len(calls), recorder.recordings) == (3, 0)
    assert "test_graphs.py" in capsys.readouterr().err


@needs_gpu
@pytest.mark.parametrize("name", ["hover", "track", pytest.param("walk", marks=needs_warp)])
def test_cuda_graphs_change_nothing(name, capsys):
    plain, graphed = (tiny_learner(name, device="cuda", cuda_graphs=graphs) for graphs in (False, True))
    for learner in (plain, graphed) * 2:
        learner.iterate()
    assert "waits for the GPU" not in capsys.readouterr().err
    torch.testing.assert_close(graphed.agent.weights, plain.agent.weights, atol=1e-2, rtol=0)
