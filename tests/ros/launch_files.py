"""Starts what an XML launch file names, without launch_ros. It refuses any syntax that it does not know."""

import re
from xml.etree import ElementTree

import yaml

ATTRIBUTES = {
    "launch": set(),
    "arg": {"name", "default", "description"},
    "node": {"pkg", "exec", "namespace", "output", "if"},
    "param": {"name", "value", "type"},
    "remap": {"from", "to"},
}


def installed(workspace, name):
    return workspace / "robotrl_ros" / "share" / "robotrl_ros" / "launch" / f"{name}.launch.xml"


def launch(graph, workspace, name, **given):
    """The processes, by executable."""
    root = ElementTree.parse(installed(workspace, name)).getroot()
    for element in root.iter():
        assert set(element.attrib) <= ATTRIBUTES[element.tag]
    arguments = {arg.get("name"): arg.get("default") for arg in root.iter("arg")}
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
        parameters = graph.folder / f"parameters{len(graph.processes)}.yaml"
        values = {param.get("name"): value(param) for param in node.iter("param")}
        parameters.write_text(yaml.safe_dump({"/**": {"ros__parameters": values}}))
        remaps = [f"{text(remap, 'from')}:={text(remap, 'to')}" for remap in node.iter("remap")]
        remaps.append(f"__ns:=/{text(node, 'namespace', '').lstrip('/')}")
        ros_args = ["--params-file", parameters, *(word for remap in remaps for word in ("-r", remap))]
        processes[node.get("exec")] = graph.run(workspace, node.get("exec"), *ros_args)
    return processes
