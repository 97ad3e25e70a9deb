"""Drones in the namespaces drone_1, drone_2 and so on, each hearing the others as `neighbors`."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from robotrl_ros.swarm import ARGUMENTS, plan


def nodes(context: LaunchContext) -> list[Node]:
    return [
        Node(
            package="robotrl_ros",
            executable=planned.executable,
            namespace=planned.namespace,
            parameters=[
                {name: ParameterValue(value, value_type=type(value)) for name, value in planned.parameters.items()}
            ],
            remappings=list(planned.remappings.items()),
            output="screen",
        )
        for planned in plan({name: context.launch_configurations[name] for name in ARGUMENTS})
    ]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
