"""Cameras for `users_dataset`, stored as LeRobot stores them, without the writer under test."""

import io
import json

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

CODECS = {"av1": ("libsvtav1", {"svtav1-params": "lp=1", "preset": "12"}), "h264": ("libx264", {"preset": "veryfast"})}
SIZE = 64, 96


def numbered(numbers, size=SIZE):
    """Pictures that say which they are: `numbers_in` reads it back, whatever the codec. The lower half is red."""
    pictures = np.zeros((len(numbers), *size, 3), np.uint8)
    pictures[:, : size[0] // 2] = 20 + 8 * np.reshape(numbers, (-1, 1, 1, 1))
    pictures[:, size[0] // 2 :, :, 0] = 200
    return pictures


def numbers_in(pictures):
    height = pictures.shape[1]
    assert np.abs(pictures[:, -height // 4 :].mean((0, 1, 2)) - (200, 0, 0)).max() < 10
    return np.rint((pictures[:, : height // 4].mean((1, 2, 3)) - 20) / 8).astype(int).tolist()


def unpacked(data, signal, size=(16, 24)):
    return data.cameras[signal].unpacked(size).runs(np.arange(data.episodes[-1, 1]), 1)[:, 0]


def put_video(path, pictures, codec="h264", fps=30):
    path.parent.mkdir(parents=True, exist_ok=True)
    name, options = CODECS[codec]
    with av.open(path, "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream(name, fps, options=options | {"g": "3", "crf": "15"})
        stream.height, stream.width, stream.pix_fmt = *pictures.shape[1:3], "yuv420p"
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())


def as_png(picture):
    Image.fromarray(picture).save(content := io.BytesIO(), "PNG")
    return {"bytes": content.getvalue(), "path": "frame.png"}


def add_cameras(folder, cameras, codec="h264"):
    """`cameras` holds by name one array of pictures an episode. In v3.0, two episodes share each file."""
    info = json.loads((folder / "meta/info.json").read_text())
    del info["features"]["observation.images.top"]
    for name, episodes in cameras.items():
        key = f"observation.images.{name}"
        info["features"][key] = {"dtype": "image" if codec == "png" else "video", "shape": episodes[0].shape[1:]}
        if codec == "png":
            for path in folder.glob("data/*/*"):
                rows = pq.read_table(path)
                places = zip(rows["episode_index"].to_pylist(), rows["frame_index"].to_pylist(), strict=True)
                pq.write_table(rows.append_column(key, pa.array([as_png(episodes[e][f]) for e, f in places])), path)
        elif info["codebase_version"] == "v3.0":
            info["video_path"] = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
            _put_shared_videos(folder, key, episodes, codec)
        else:
            info["video_path"] = "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4"
            for index, pictures in enumerate(episodes):
                put_video(folder / f"videos/chunk-{index // 2:03d}/{key}/episode_{index:06d}.mp4", pictures, codec)
    (folder / "meta/info.json").write_text(json.dumps(info))
    return folder


def _put_shared_videos(folder, key, episodes, codec):
    for first in range(0, len(episodes), 2):
        path = folder / f"videos/{key}/chunk-000/file-{first // 2:03d}.mp4"
        put_video(path, np.concatenate(episodes[first : first + 2]), codec)
    numbers, seconds = np.arange(len(episodes)), np.array([len(pictures) / 30 for pictures in episodes])
    starts = np.roll(seconds, 1) * (numbers % 2)
    columns = {"chunk_index": numbers * 0, "file_index": numbers // 2}
    columns |= {"from_timestamp": starts, "to_timestamp": starts + seconds}
    index = pq.read_table(path := folder / "meta/episodes/chunk-000/file-000.parquet")
    for name, values in columns.items():
        index = index.append_column(f"videos/{key}/{name}", pa.array(values))
    pq.write_table(index, path)
