"""Starts what a launch file names, without launch_ros. It refuses any syntax that it does not know."""

import importlib.util
import re
from pathlib import Path
from xml.etree import ElementTree

import yaml

from robotrl.runtime.profile import Ramps
from tests.ros.harness import patient_profile

PACKAGE = Path(__file__).parents[2] / "ros2_ws" / "src" / "robotrl_ros" / "robotrl_ros"
ATTRIBUTES = {
    "launch": set(),
    "arg": {"name", "default", "description"},
    "node": {"pkg", "exec", "namespace", "output", "if"},
    "param": {"name", "value", "type"},
    "remap": {"from", "to"},
    "include": {"file"},
}


def installed(workspace, name):
    (path,) = (workspace / "robotrl_ros" / "share" / "robotrl_ros" / "launch").glob(f"{name}.launch.*")
    return path


def launch(graph, workspace, name, **given):
    """The processes, by executable."""
    root = ElementTree.parse(installed(workspace, name)).getroot()
    for element in root.iter():
        assert set(element.attrib) <= ATTRIBUTES[element.tag]
    arguments = {arg.get("name"): arg.get("default") for arg in root.iter("arg")}
    if (include := root.find("include")) is not None:  # which sees the arguments of the file that includes it
        included = re.fullmatch(r"\$\(dirname\)/([\w-]+)\.launch\.xml", include.get("file"))[1]
        assert root.find("node") is None
        return launch(graph, workspace, included, **arguments | given)
    assert set(given) <= set(arguments)
    arguments |= {key: str(value) for key, value in given.items()}
    assert None not in arguments.values(), "an argument with no default was not given"

    def text(element, attribute, default=None):
        template = element.get(attribute, default)
        assert not re.search(r"\$\((?!var )", template)
        return re.sub(r"\$\(var (\w+)\)", lambda found: arguments[found[1]], template)

    def value(param):
        return text(param, "value") if param.get("type") == "str" else yaml.safe_load(text(param, "value"))

    processes = {}
    for node in root.iter("node"):
        if not yaml.safe_load(text(node, "if", "true")):
            continue
        assert node.get("pkg") == "robotrl_ros"
        values = {param.get("name"): value(param) for param in node.iter("param")}
        remaps = {text(remap, "from"): text(remap, "to") for remap in node.iter("remap")}
        processes[node.get("exec")] = _start(
            graph, workspace, node.get("exec"), text(node, "namespace", ""), values, remaps
        )
    return processes


def launch_sim(graph, workspace, **given):
    """With the usual ramps, which a simulated robot needs."""
    return launch(graph, workspace, "sim", profile=patient_profile(graph.folder, ramps=Ramps()), **given)


def swarm_module():
    """What crazyflie-swarm.launch.py asks which nodes to start."""
    spec = importlib.util.spec_from_file_location("swarm", PACKAGE / "swarm.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def swarm_plan(**given):
    swarm = swarm_module()
    assert set(given) <= set(swarm.ARGUMENTS)
    return swarm.plan({name: str(given.get(name, default)) for name, (default, _) in swarm.ARGUMENTS.items()})


def launch_swarm(graph, workspace, **given):
    """The processes, by namespace."""
    return {node.namespace: _start(graph, workspace, *node) for node in swarm_plan(**given)}


def _start(graph, workspace, executable, namespace, values, remaps):
    parameters = graph.folder / f"parameters{len(graph.processes)}.yaml"
    parameters.write_text(yaml.safe_dump({"/**": {"ros__parameters": values}}))
    rules = [f"{old}:={new}" for old, new in (remaps | {"__ns": f"/{namespace.lstrip('/')}"}).items()]
    ros_args = ["--params-file", parameters, *(word for rule in rules for word in ("-r", rule))]
    return graph.run(workspace, executable, *ros_args)
