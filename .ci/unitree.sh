#!/usr/bin/env bash
# Installs Debian's Cyclone DDS 0.10.2, and the Python binding of that version for each interpreter.
# Where the binding has no wheel, it is built against that library.
# Usage: .ci/unitree.sh [PYTHON...]    (default: .venv/bin/python)
set -euo pipefail

"$(dirname "$0")/apt.sh" cyclonedds-dev cyclonedds-tools gcc iproute2 libc6-dev

[ $# -gt 0 ] || set -- .venv/bin/python
for python in "$@"; do
    # The binding wants include/, bin/ and lib/ side by side, and remembers where they were.
    home="$("$python" -c 'import sys; print(sys.prefix)')/cyclonedds"
    mkdir -p "$home"
    ln -sfn /usr/include "$home/include"
    ln -sfn /usr/bin "$home/bin"
    ln -sfn "/usr/lib/$(gcc -print-multiarch)" "$home/lib"
    # No cache: a wheel built for another environment points at that one's folder.
    CYCLONEDDS_HOME="$home" "$python" -m pip install -q --no-cache-dir cyclonedds==0.10.2
    "$python" -c 'import cyclonedds.domain'
done
