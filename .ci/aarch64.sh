#!/usr/bin/env bash
# Shows that the robot-side requirements resolve to wheels for a Jetson on JetPack 6 (aarch64, glibc 2.35).
# Usage: .ci/aarch64.sh PYTHON3.10    (pip reads dependency markers with the interpreter that runs it)
set -euo pipefail

platforms=(--platform manylinux2014_aarch64)
for minor in {17..35}; do platforms+=(--platform "manylinux_2_${minor}_aarch64"); done

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
python=$1

resolve() {
    "$python" -m pip install --quiet --disable-pip-version-check --dry-run --ignore-installed \
        --report "$scratch/report.json" --target "$scratch/unused" --only-binary :all: --python-version 3.10 \
        "${platforms[@]}" --requirement hardware/requirements.txt "$@"
    "$python" - "$scratch/report.json" "$@" <<'PYTHON'
import json, sys

assert sys.version_info[:2] == (3, 10), "run this with Python 3.10"
names = {item["metadata"]["name"].lower() for item in json.load(open(sys.argv[1]))["install"]}
assert "onnxruntime" in names and not names & {"torch", "mujoco"}, names
print(f"{len(names)} wheels resolve for aarch64 on Python 3.10, with", *sys.argv[2:])
PYTHON
}

resolve 'numpy<2' 'pymavlink>=2.4.50'
resolve 'cflib>=0.1.34'  # which needs numpy 2
