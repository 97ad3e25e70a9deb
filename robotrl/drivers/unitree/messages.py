"""LowCmd and LowState as numpy records, their CRC, and their encoding on the wire.

A record is laid out as Unitree's C struct, which is what the CRC covers. The wire (XCDR1) pads differently, but neither
has a part of varying length, so one fixed shuffle of bytes turns each into the other.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Record = NDArray[Any]  # structured, with no axes

_LITTLE_ENDIAN_CDR = b"\x00\x01\x00\x00"
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
u8, u16, u32, i16, i32, f32 = "u1", "<u2", "<u4", "<i2", "<i4", "<f4"


def crc(record: Record) -> int:
    """CRC-32/MPEG-2 over all words but the last, each most significant bit first. zlib's CRC is its mirror image."""
    words = np.frombuffer(record.data, u32)[:-1]
    mirrored = zlib.crc32(words.byteswap().tobytes().translate(_BITS_REVERSED)) ^ 0xFFFFFFFF
    return int.from_bytes(mirrored.to_bytes(4, "little").translate(_BITS_REVERSED), "big")


class Layout:
    """A DDS struct. Each field is a number, a Layout, or (one of those, count), in wire order."""

    def __init__(self, package: str, name: str, /, **fields: Any) -> None:
        self.type_name = f"{package}.msg.dds_.{name}_"
        self.fields = {key: kind if isinstance(kind, tuple) else (kind, ()) for key, kind in fields.items()}
        self.dtype: np.dtype[Any] = np.dtype(
            [(key, getattr(kind, "dtype", kind), count) for key, (kind, count) in self.fields.items()], align=True
        )
        in_struct: list[int] = []
        on_wire: list[int] = []
        self._wire_size = len(_LITTLE_ENDIAN_CDR)
        for offset, size in _numbers(self.dtype, 0):
            start = self._wire_size + -self._wire_size % size
            self._wire_size = start + size
            in_struct += range(offset, offset + size)
            on_wire += range(start, start + size)
        self._in_struct, self._on_wire = np.array(in_struct), np.array(on_wire)

    def blank(self) -> Record:
        return np.zeros((), self.dtype)

    def encode(self, record: Record) -> bytes:
        payload = np.zeros(self._wire_size, u8)
        payload[: len(_LITTLE_ENDIAN_CDR)] = np.frombuffer(_LITTLE_ENDIAN_CDR, u8)
        payload[self._on_wire] = np.frombuffer(record.data, u8)[self._in_struct]
        return payload.tobytes()

    def decode(self, payload: bytes) -> Record | None:
        """None for another encoding or length."""
        if len(payload) != self._wire_size or payload[:2] != _LITTLE_ENDIAN_CDR[:2]:
            return None
        image = np.zeros(self.dtype.itemsize, u8)
        image[self._in_struct] = np.frombuffer(payload, u8)[self._on_wire]
        return image.view(self.dtype).reshape(())


def _numbers(dtype: np.dtype[Any], offset: int) -> Iterator[tuple[int, int]]:
    """The offset and size of every number in a struct."""
    if dtype.subdtype:
        for start in range(0, dtype.itemsize, dtype.base.itemsize):
            yield from _numbers(dtype.base, offset + start)
    elif dtype.fields:
        for member in dtype.fields.values():
            yield from _numbers(member[0], offset + member[1])
    else:
        yield offset, dtype.itemsize


@dataclass(frozen=True)
class Variant:
    """A build of a model that cannot move some of its joints."""

    description: str
    lacks: tuple[str, ...]


@dataclass(frozen=True)
class Model:
    """What differs between Unitree's robots. `joints` is in the order of the motor slots."""

    joints: tuple[str, ...]
    low_cmd: Layout
    low_state: Layout
    header: dict[str, Any]  # what every command carries
    unused_motor: dict[str, Any]  # what a slot with no joint carries
    echoed: tuple[str, ...] = ()  # what a command repeats from the state
    variants: dict[int, Variant] = field(default_factory=dict)  # by `mode_machine`

    def idle_command(self) -> Record:
        command = self.low_cmd.blank()
        for name, value in self.header.items():
            command[name] = value
        for name, value in self.unused_motor.items():
            command["motor_cmd"][name] = value
        return command


# fmt: off
_MOTOR_CMD = {"mode": u8, "q": f32, "dq": f32, "tau": f32, "kp": f32, "kd": f32}
_MOTOR_STATE = {"mode": u8, "q": f32, "dq": f32, "ddq": f32, "tau_est": f32}
_IMU = {"quaternion": (f32, 4), "gyroscope": (f32, 3), "accelerometer": (f32, 3), "rpy": (f32, 3)}
_GO_PREFIX = {
    "head": (u8, 2), "level_flag": u8, "frame_reserve": u8, "sn": (u32, 2), "version": (u32, 2), "bandwidth": u16,
}

GO2 = Model(
    joints=tuple(f"{leg}_{part}_joint" for leg in ("FR", "FL", "RR", "RL") for part in ("hip", "thigh", "calf")),
    low_cmd=Layout(
        "unitree_go", "LowCmd", **_GO_PREFIX,
        motor_cmd=(Layout("unitree_go", "MotorCmd", **_MOTOR_CMD, reserve=(u32, 3)), 20),
        bms_cmd=Layout("unitree_go", "BmsCmd", off=u8, reserve=(u8, 3)),
        wireless_remote=(u8, 40), led=(u8, 12), fan=(u8, 2), gpio=u8, reserve=u32, crc=u32,
    ),
    low_state=Layout(
        "unitree_go", "LowState", **_GO_PREFIX,
        imu_state=Layout("unitree_go", "IMUState", **_IMU, temperature=u8),
        motor_state=(Layout(
            "unitree_go", "MotorState", **_MOTOR_STATE,
            q_raw=f32, dq_raw=f32, ddq_raw=f32, temperature=u8, lost=u32, reserve=(u32, 2),
        ), 20),
        bms_state=Layout(
            "unitree_go", "BmsState", version_high=u8, version_low=u8, status=u8, soc=u8,
            current=i32, cycle=u16, bq_ntc=(u8, 2), mcu_ntc=(u8, 2), cell_vol=(u16, 15),
        ),
        foot_force=(i16, 4), foot_force_est=(i16, 4), tick=u32, wireless_remote=(u8, 40), bit_flag=u8, adc_reel=f32,
        temperature_ntc1=u8, temperature_ntc2=u8, power_v=f32, power_a=f32, fan_frequency=(u16, 4),
        reserve=u32, crc=u32,
    ),
    header={"head": (0xFE, 0xEF), "level_flag": 0xFF},
    unused_motor={"mode": 1, "q": 2.146e9, "dq": 16000.0},  # Unitree's words for "no target"
)

_G1_LEG = ("hip_pitch", "hip_roll", "hip_yaw", "knee", "ankle_pitch", "ankle_roll")
_G1_ARM = ("shoulder_pitch", "shoulder_roll", "shoulder_yaw", "elbow", "wrist_roll", "wrist_pitch", "wrist_yaw")
_G1_LIMBS = (("left", _G1_LEG), ("right", _G1_LEG), ("waist", ("yaw", "roll", "pitch")),
             ("left", _G1_ARM), ("right", _G1_ARM))
_G1_JOINTS = tuple(f"{limb}_{part}_joint" for limb, parts in _G1_LIMBS for part in parts)

G1 = Model(
    joints=_G1_JOINTS,
    low_cmd=Layout(
        "unitree_hg", "LowCmd", mode_pr=u8, mode_machine=u8,
        motor_cmd=(Layout("unitree_hg", "MotorCmd", **_MOTOR_CMD, reserve=u32), 35), reserve=(u32, 4), crc=u32,
    ),
    low_state=Layout(
        "unitree_hg", "LowState", version=(u32, 2), mode_pr=u8, mode_machine=u8, tick=u32,
        imu_state=Layout("unitree_hg", "IMUState", **_IMU, temperature=i16),
        motor_state=(Layout(
            "unitree_hg", "MotorState", **_MOTOR_STATE,
            temperature=(i16, 2), vol=f32, sensor=(u32, 2), motorstate=u32, reserve=(u32, 4),
        ), 35),
        wireless_remote=(u8, 40), reserve=(u32, 4), crc=u32,
    ),
    header={"mode_pr": 0},  # ankles and waist as pitch and roll, not as their parallel motors
    unused_motor={},
    echoed=("mode_machine",),
    variants={
        **dict.fromkeys((1, 4, 10), Variant("a 23-joint unit", tuple(_G1_JOINTS[i] for i in (13, 14, 20, 21, 27, 28)))),
        **dict.fromkeys((3, 6, 12, 14, 16), Variant("a unit with a locked waist", _G1_JOINTS[13:15])),
        9: Variant("a pair of arms", _G1_JOINTS[:15]),
    },
)
# fmt: on

MODELS = {"go2": GO2, "g1": G1}
