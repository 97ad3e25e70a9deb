import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robotrl.drivers.feetech import registers
from robotrl.drivers.feetech.packets import Packet, sync_read, sync_write, take_packets

# What Feetech's SDK sends to read the positions of servos 1 and 2, and to give them the goals 2048 and 1000.
READ_POSITIONS = bytes.fromhex("FF FF FE 06 82 38 02 01 02 3C")
WRITE_GOALS = bytes.fromhex("FF FF FE 0A 83 2A 02 01 00 08 02 E8 03 52")

parameters = st.binary(max_size=30) | st.just(b"\xff" * 9)
packets = st.builds(Packet, st.integers(0, 254), st.integers(0, 255), parameters, st.just(True))


def test_packets_are_the_makers():
    goal = registers.GOAL_POSITION
    assert sync_read(registers.POSITION.address, 2, [1, 2]).encode() == READ_POSITIONS
    assert sync_write(goal.address, {1: goal.encode(2048), 2: goal.encode(1000)}).encode() == WRITE_GOALS


@pytest.mark.parametrize(
    ("register", "value", "content"),
    [
        (registers.POSITION, -5, "05 80"),
        (registers.POSITION, 4095, "FF 0F"),
        (registers.HOMING_OFFSET, -1234, "D2 0C"),
        (registers.HOMING_OFFSET, 2047, "FF 07"),
        (registers.LOAD, -1000, "E8 07"),
    ],
)
def test_signed_values_are_a_magnitude_and_a_sign(register, value, content):
    assert register.encode(value) == bytes.fromhex(content)
    assert register.decode(bytes.fromhex(content)) == value


def test_a_magnitude_never_spills_into_the_sign():
    with pytest.raises(OverflowError):
        registers.HOMING_OFFSET.encode(2048)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(packets, max_size=4), st.sampled_from([b"", b"\x00\x13", b"\xff", b"\xff\xff"]), st.integers(1, 40))
def test_packets_are_found_between_noise_however_they_are_cut(sent, noise, piece):
    wire, stream, found = b"".join(noise + packet.encode() for packet in sent), bytearray(), []
    for start in range(0, len(wire), piece):
        stream += wire[start : start + piece]
        found += take_packets(stream)
    assert found == sent and not stream


def test_damage_to_one_reply_spares_the_next():
    first, second = Packet(1, 0, b"\x10\x08").encode(), Packet(2, 0, b"\xe8\x03")
    flipped = [first[:i] + bytes([first[i] ^ 1 << bit]) + first[i + 1 :] for i in range(8) for bit in range(8)]
    for damaged in flipped + [first[:i] + first[i + 1 :] for i in range(8)]:
        found = take_packets(bytearray(damaged + second.encode()), longest=len(first))
        assert [packet for packet in found if packet.intact] == [second], damaged.hex()
