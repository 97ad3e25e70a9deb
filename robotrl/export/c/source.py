"""The text of policy.h and policy.c. Text from the policy file enters only as escaped strings and plain identifiers."""

import re
import string
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from robotrl.errors import InputError
from robotrl.export.c.graph import layout, translate
from robotrl.export.c.memory import needed_statements, place_scratch
from robotrl.export.c.program import ELEMENT, MAX_VALUES, Buffer, Statement, literal
from robotrl.runtime.policy import Policy

BANNER = "/* Written by `robotrl export`. Export again rather than edit it. */"
SIGNATURE = "void robotrl_policy_step(const float *inputs, float *state, float *outputs)"
_PLAIN = frozenset((string.ascii_letters + string.digits + " _-.").encode())
_HEADER = """\
{banner}
#ifndef ROBOTRL_POLICY_H
#define ROBOTRL_POLICY_H

{definitions}

#ifdef __cplusplus
extern "C" {{
#endif

/* Call it ROBOTRL_CONTROL_HZ times a second. Zero `state` for a fresh start; it is updated in place, and may be null
 * if its size is 0. The arrays must not overlap. Working memory is static, so calls must not overlap either. */
{signature};

#ifdef __cplusplus
}}
#endif

#endif
"""


@dataclass(frozen=True)
class CPolicy:
    files: dict[str, str]  # by name
    constant_bytes: int
    scratch_bytes: int


def to_c(policy: Policy) -> CPolicy:
    program = translate(policy)
    statements = needed_statements(program)
    offsets, scratch = place_scratch(program, statements)
    used = [program.buffers[number] for number in sorted({number for one in statements for number in one.buffers})]
    constants = [buffer for buffer in used if buffer.values is not None]
    stored = sum(buffer.size for buffer in constants)
    if max(stored, scratch) > MAX_VALUES:
        raise InputError(f"{policy.path} has no C form: it holds more than the limit of {MAX_VALUES:,} values")
    homes = {buffer.number: (buffer.name, 0) for buffer in used if buffer.name}
    homes |= {buffer.number: (f"constant{count}", 0) for count, buffer in enumerate(constants)}
    homes |= {number: ("scratch", offset) for number, offset in offsets.items()}

    def locate(element: re.Match[str]) -> str:
        array, start = homes[int(element[1])]
        return f"{array}[{start + int(element[2])}"

    body = ELEMENT.sub(locate, "\n".join(_indented(statements))).replace("[0 + ", "[")
    unused = "".join(f"    (void){name};\n" for name in ("inputs", "state", "outputs") if f"{name}[" not in body)
    definitions = _definitions(policy)
    pairing = f"0x{zlib.crc32(definitions.encode()):08x}"
    parts = [
        f'{BANNER}\n#include "policy.h"\n\n#include <math.h>',
        f'#if ROBOTRL_HEADER_CRC != {pairing}\n#error "policy.h is from another export than policy.c"\n#endif',
        *(_array(homes[buffer.number][0], buffer) for buffer in constants),
        *([f"static float scratch[{scratch}];"] if scratch else []),
        *_routines(body),
        f"{SIGNATURE} {{\n{unused}{body}\n}}\n",
    ]
    definitions += f"\n\n#define ROBOTRL_HEADER_CRC {pairing}"
    header = _HEADER.format(banner=BANNER, definitions=definitions, signature=SIGNATURE)
    return CPolicy({"policy.h": header, "policy.c": "\n\n".join(parts)}, 4 * stored, 4 * scratch)


def _definitions(policy: Policy) -> str:
    manifest = policy.manifest
    inputs, outputs = layout(policy.inputs), layout(policy.outputs)
    hz = manifest.control_hz
    groups: list[list[tuple[str, object]]] = [
        [
            ("ROBOT", _quoted(manifest.robot)),
            ("TASK", _quoted(manifest.task)),
            ("CONTROL_HZ", int(hz) if hz == int(hz) else literal(hz)),
            ("INPUT_SIZE", sum(place.stop - place.start for place in inputs.values())),
            ("STATE_SIZE", policy.state.size),
            ("OUTPUT_SIZE", sum(place.stop - place.start for place in outputs.values())),
        ],
        list(_places(inputs)),
        list(_places(outputs)),
    ]
    if manifest.joints:
        per_joint = {"KP": manifest.kp, "KD": manifest.kd, "DEFAULT_JOINT_POS": manifest.default_joint_pos}
        lists = [(name, _braced(map(literal, values))) for name, values in per_joint.items()]
        groups.append([("JOINTS", _braced(map(_quoted, manifest.joints))), *lists])
    if manifest.multirotor:
        groups.append([("MAX_ROTOR_THRUST", _braced(map(literal, manifest.multirotor.max_rotor_thrust)))])
    names = [name for group in groups for name, _ in group]
    if len(set(names)) < len(names):
        raise InputError(f"{policy.path} has no C form: two of its images have the same name as C identifiers")
    return "\n\n".join("\n".join(f"#define ROBOTRL_{name} {value}" for name, value in group) for group in groups)


def _places(places: dict[str, slice]) -> Iterator[tuple[str, int]]:
    for name, place in places.items():
        identifier = re.sub(r"[^A-Za-z0-9]", "_", name).upper()
        yield f"{identifier}_OFFSET", place.start
        yield f"{identifier}_SIZE", place.stop - place.start


def _quoted(text: str) -> str:
    """Octal escapes end after three digits, and leave no quote, comment, trigraph or line end."""
    encoded = text.encode(errors="replace")
    return '"' + "".join(chr(byte) if byte in _PLAIN else f"\\{byte:03o}" for byte in encoded) + '"'


def _braced(items: Iterable[str]) -> str:
    return "{" + ", ".join(items) + "}"


def _array(name: str, buffer: Buffer) -> str:
    assert buffer.values is not None
    values = [literal(value) for value in buffer.values]
    rows = "".join(f"    {', '.join(values[start : start + 7])},\n" for start in range(0, len(values), 7))
    return f"static const float {name}[{len(values)}] = {{\n{rows}}};"


def _routines(body: str) -> list[str]:
    called = set(re.findall(r"(\w+)\(", body))
    _, *routines = Path(__file__).with_name("routines.c").read_text().strip().split("\n\n")
    return [routine for routine in routines if re.findall(r"static \w+ (\w+)", routine)[0] in called]


def _indented(statements: list[Statement]) -> Iterator[str]:
    depth = 1
    for statement in statements:
        branches = statement.writes is None
        depth -= branches and statement.lines[0].startswith("}")
        yield from ("    " * depth + line for line in statement.lines)
        depth += branches and statement.lines[0].endswith("{")
