#!/usr/bin/env bash
# Makes .venv-ros, which is what a robot has: Python 3.10, numpy 1.x, ROS 2, and neither torch nor mujoco.
# The ROS wheels are a third party's build of rclpy. They restart Python with their own library path, so they
# stay out of .venv and are never a dependency of the package.
set -euo pipefail
cd "$(dirname "$0")/.."

find_python() {
    local pyenv_version
    if python3.10 -c '' 2>/dev/null; then
        command -v python3.10
    elif pyenv_version=$(pyenv latest 3.10 2>/dev/null); then
        echo "$(pyenv prefix "$pyenv_version")/bin/python"
    elif command -v micromamba >/dev/null; then
        [ -x .venv-python3.10/bin/python ] ||
            micromamba create --quiet --yes --prefix "$PWD/.venv-python3.10" --channel conda-forge python=3.10 >&2
        echo "$PWD/.venv-python3.10/bin/python"
    else
        echo "$0: install Python 3.10, or pyenv or micromamba to supply it" >&2
        return 1
    fi
}

if [ ! -x .venv-ros/bin/pip ]; then
    python=$(find_python)
    "$python" -m venv --clear .venv-ros
fi

install() { .venv-ros/bin/pip install --quiet --disable-pip-version-check --no-warn-conflicts "$@"; }
install --requirement hardware/requirements.txt --requirement tests/ros/requirements.txt
install --no-deps --editable .

# cflib needs numpy 2. Both go in a folder of their own, which only the Crazyflie's node has on its PYTHONPATH.
[ -d .venv-ros/crazyflie/cflib ] || install --no-compile --target .venv-ros/crazyflie 'cflib>=0.1.34'
