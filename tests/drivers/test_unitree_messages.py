import json
import re

import numpy as np
import pytest

from robotrl.drivers.unitree.messages import G1, GO2, MODELS, crc

VECTORS = ["go2_idle", "go2_stand", "go2_every_field", "g1_damping", "g1_every_field"]


def fill(record, fields):
    for name, value in fields.items():
        if isinstance(value, dict):
            fill(record[name], value)
        elif isinstance(value, list) and isinstance(value[0], dict):
            fill(record[name], {key: [item[key] for item in value] for key in value[0]})
        else:
            record[name] = value


@pytest.fixture
def vectors(shared):
    return {vector["name"]: vector for vector in json.loads((shared / "unitree_crc.json").read_text())["vectors"]}


@pytest.mark.parametrize("name", VECTORS)
def test_struct_crc_and_payload_are_the_vendors(vectors, name):
    vector = vectors[name]
    layout = MODELS[vector["robot"]].low_cmd
    record = layout.blank()
    fill(record, vector["fields"])
    record["crc"] = crc(record)

    assert layout.type_name.replace(".", "::") == vector["type"]
    assert record.tobytes()[:-4].hex() == vector["covered_hex"]
    assert record["crc"] == vector["crc"]
    assert layout.encode(record).hex() == vector["cdr_hex"]
    assert layout.decode(bytes.fromhex(vector["cdr_hex"])).tobytes() == record.tobytes()


def test_idle_go2_command_is_the_vendors(vectors):
    assert crc(GO2.idle_command()) == vectors["go2_idle"]["crc"]


def test_slots_are_in_the_order_of_the_makers_motors(shared):
    for model, file in ((GO2, "go2/go2.xml"), (G1, "g1/g1_29dof.xml")):
        motors = re.findall(r'<motor [^>]*joint="(\w+)"', (shared / "robots" / file).read_text())
        assert list(model.joints) == motors


def test_struct_sizes():
    layouts = GO2.low_cmd, GO2.low_state, G1.low_cmd, G1.low_state
    assert [layout.dtype.itemsize for layout in layouts] == [812, 1180, 1004, 2092]


def test_a_payload_of_another_length_or_encoding_is_not_read():
    payload = GO2.low_state.encode(GO2.low_state.blank())
    assert np.array_equal(GO2.low_state.decode(payload), GO2.low_state.blank())
    for other in (b"", payload[:-4], payload + bytes(4), b"\x00\x00" + payload[2:], b"\x00\x07" + payload[2:]):
        assert GO2.low_state.decode(other) is None
