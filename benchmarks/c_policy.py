"""What exported policies cost on the Crazyflie's STM32F405, as QEMU emulates it. Prints one JSON object.

python benchmarks/c_policy.py crazyflie-hover crazyflie-track

Needs Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from robotrl.export.c.proof import make_trial, write_files
from robotrl.export.c.source import to_c
from robotrl.runtime.policy import Policy

BOARD = Path(__file__).parent / "stm32f405"
CLOCK_HZ = 168e6
CALIBRATION = 100_000
TOOLS = COMPILER, EMULATOR = "arm-none-eabi-gcc", "qemu-system-arm"
# The processor, dialect and optimisation of the Crazyflie firmware's own build.
FLAGS = "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -std=gnu11 -Os -fno-math-errno"
FLAGS += f" -Wall -Wextra -Wdouble-promotion -Werror -nostartfiles --specs=nano.specs -DCALIBRATION={CALIBRATION}"
# With -icount, the emulated timer advances with instructions, whatever the host is doing.
MACHINE = "-M netduinoplus2 -nodefaults -display none -semihosting-config enable=on,target=native -icount shift=0"


def measure(policy: Policy) -> dict[str, float]:
    """Flash and RAM are those of the whole image: policy, maths library, the caller's arrays and the harness."""
    trial = make_trial(policy)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(to_c(policy), folder)
        trial.rows.tofile(folder / "rows")
        build = [COMPILER, *FLAGS.split(), "-I.", "-T", BOARD / "memory.ld", BOARD / "main.c", "policy.c", "-lm"]
        subprocess.run([*build, "-o", "image"], cwd=folder, check=True)
        subprocess.run([EMULATOR, *MACHINE.split(), "-kernel", "image"], cwd=folder, check=True, timeout=300)
        difference = trial.difference((folder / "commands").read_bytes())
        flash, ram, calibration, *steps = np.fromfile(folder / "counts", "<u4").tolist()
    if abs(calibration - CALIBRATION) > 10:
        raise RuntimeError(f"the timer counted {calibration} for {CALIBRATION} instructions")
    instructions, stack = steps[::2], steps[1::2]
    return {
        "steps": len(instructions),
        "difference": difference,
        "largest_command": float(np.abs(trial.commands).max()),
        "flash_bytes": flash,
        "ram_bytes": ram,
        "stack_bytes": max(stack),
        "mean_instructions": round(float(np.mean(instructions))),
        "most_instructions": max(instructions),
        "cycles_in_a_control_step": round(CLOCK_HZ / policy.manifest.control_hz),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("policies", nargs="+")
    print(json.dumps({name: measure(Policy(name)) for name in parser.parse_args().policies}, indent=2))
