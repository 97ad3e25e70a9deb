"""The policy node on a user's driver, with the policy of a task whose file is nowhere."""

from tests.ros.harness import ROOT, patient_profile
from tests.support.policies import write_policy

DRIVER = f"""
import sys
sys.path.append({str(ROOT)!r})
from tests.support.rigs import Puppet

class Mine(Puppet):
    keeps_last_command = True
"""


def test_the_node_takes_a_drivers_file(graph, workspace):
    policy = write_policy(graph.folder / "wave.onnx", task="wave", task_origin={"file": "wave.py"})
    (graph.folder / "mine.py").write_text(DRIVER)
    profile = patient_profile(graph.folder, driver="mine.py", connection={})
    graph.run(workspace, "policy", policy=policy, profile=profile, driver="mine.py")
    graph.start()
    assert graph.call("/policy/stop").success
    graph.wait_for_status(state="idle", fault="")
