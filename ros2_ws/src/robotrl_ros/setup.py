from pathlib import Path

from setuptools import setup

PACKAGE = "robotrl_ros"

setup(
    name=PACKAGE,
    version="0.1.0",
    packages=[PACKAGE],
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE}"]),
        (f"share/{PACKAGE}", ["package.xml"]),
        (f"share/{PACKAGE}/launch", sorted(str(path) for path in Path("launch").glob("*.launch.*"))),
    ],
    entry_points={"console_scripts": [f"{node} = {PACKAGE}.{node}:main" for node in ("policy", "sim", "teleop")]},
)
