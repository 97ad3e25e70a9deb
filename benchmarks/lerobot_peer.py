"""LeRobot's half of lerobot_round_trip.py. It runs in LeRobot's environment, and imports nothing of robotrl.

python benchmarks/lerobot_peer.py OURS THEIRS
"""

import inspect
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
CAMERAS = {"front": (240, 320), "wrist": (96, 128)}
LENGTHS = (7, 12, 9)
BITS = 8


def picture(number: int, size: tuple[int, int]) -> np.ndarray:
    """Upright stripes, yellow for each binary 1 and dark blue for each 0."""
    bits = (number >> (np.arange(size[1]) * BITS // size[1])) & 1
    return np.tile(np.where(bits[:, None], (250, 230, 100), (10, 10, 90)).astype(np.uint8), (size[0], 1, 1))


def number_in(pixels: np.ndarray) -> int:
    middles = pixels[len(pixels) // 2, (2 * np.arange(BITS) + 1) * pixels.shape[1] // (2 * BITS)]
    return int((middles[:, 0] > middles[:, 2]) @ 2 ** np.arange(BITS))


def write(kind: Any, folder: Path, dtype: str, **options: Any) -> None:
    joints = {"dtype": "float32", "shape": (6,), "names": [f"{joint}.pos" for joint in JOINTS]}
    features = {"observation.state": joints, "action": joints} | {
        f"observation.images.{name}": {"dtype": dtype, "shape": (*size, 3), "names": ["height", "width", "channels"]}
        for name, size in CAMERAS.items()
    }
    data = kind.create(
        "local/theirs", 30, features, folder, robot_type="so101_follower", use_videos=dtype == "video", **options
    )
    for numbers in np.split(np.arange(sum(LENGTHS)), np.cumsum(LENGTHS)[:-1]):
        for number in numbers:
            frame = dict.fromkeys(("observation.state", "action"), np.full(6, number, np.float32))
            frame |= {f"observation.images.{name}": picture(number, size) for name, size in CAMERAS.items()}
            if "task" in inspect.signature(data.add_frame).parameters:
                data.add_frame(frame, "Pick")
            else:
                data.add_frame(frame | {"task": "Pick"})
        data.save_episode()
    if hasattr(data, "finalize"):
        data.finalize()
    # Its AV1 encoder can spoil a frame, so the standard is what it reads back.
    data = kind("local/theirs", root=folder)
    for name in CAMERAS:
        pictures = (data[index][f"observation.images.{name}"] for index in range(len(data)))
        np.save(folder / f"{name}.npy", [number_in(each.permute(1, 2, 0).numpy()) for each in pictures])


def read(kind: Any, folder: Path, backend: str) -> int:
    data = kind("local/ours", root=folder, video_backend=backend)
    for index in range(len(data)):
        frame = data[index]
        number = round(float(frame["observation.state"][0]) * 100)
        assert bool(frame["intervention"]) == (number % 2 == 1) and int(frame["index"]) == index
        for name, size in CAMERAS.items():
            pixels = frame[f"observation.images.{name}"].permute(1, 2, 0).numpy()
            assert pixels.shape == (*size, 3) and number_in(pixels) == number, (folder, index)
    assert len(data)
    return len(data)


def main(ours: Path, theirs: Path) -> None:
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HOME": str(theirs.with_name("cache")), "SVT_LOG": "1"}
    import lerobot
    from lerobot.datasets.lerobot_dataset import CODEBASE_VERSION, LeRobotDataset

    write(LeRobotDataset, theirs / f"{CODEBASE_VERSION} AV1", "video")
    write(LeRobotDataset, theirs / f"{CODEBASE_VERSION} PNG", "image")
    if CODEBASE_VERSION != "v3.0":  # it cannot read ours
        return
    if "vcodec" in inspect.signature(LeRobotDataset.create).parameters:
        write(LeRobotDataset, theirs / "v3.0 H.264", "video", vcodec="h264")
    else:
        from lerobot.configs.video import RGBEncoderConfig

        write(LeRobotDataset, theirs / "v3.0 H.264", "video", rgb_encoder=RGBEncoderConfig(vcodec="h264"))
    frames = [read(LeRobotDataset, folder, "torchcodec") for folder in ours.iterdir()]
    read(LeRobotDataset, ours / "whole", "pyav")
    print(f"LeRobot {lerobot.__version__} reads {len(frames)} of ours: {sum(frames)} frames, every picture its frame's")

    from lerobot.datasets.dataset_tools import delete_episodes

    delete_episodes(
        LeRobotDataset("local/ours", root=ours / "whole"), [0], theirs / "edited copy of ours", "local/edited"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
