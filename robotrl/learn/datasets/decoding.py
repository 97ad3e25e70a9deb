"""Pictures out of a data set's files, as [height, width, 3] RGB bytes, with errors that name the file and episode."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
import pyarrow as pa
from av.video.reformatter import VideoReformatter
from PIL import Image

from robotrl.errors import InputError
from robotrl.learn.datasets import layout
from robotrl.learn.datasets.storage import parquet_file, require_present, whole_numbers

Size = tuple[int, int]  # height, width
STORED_PICTURES_AT_ONCE = 16


class Clip(NamedTuple):
    """An episode's part of a video."""

    path: Path
    episode: int
    length: int
    start: float = 0.0  # seconds

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}, episode {self.episode}: {problem}")

    def require_file(self) -> None:
        try:
            require_present(self.path)
        except InputError as error:
            raise InputError(f"episode {self.episode}: {error}") from error


def video_pictures(clip: Clip, fps: float, size: Size) -> Iterator[np.ndarray]:
    """Each frame is found by its time, as LeRobot finds it."""
    count, colours = 0, VideoReformatter()
    try:
        for frame in _frames_from(clip):
            if (frame.height, frame.width) != size:
                raise clip.error(_other_size((frame.height, frame.width), size))
            if frame.pts is None or (number := round((frame.time - clip.start) * fps)) < count:
                continue
            if number > count:
                raise clip.error(
                    f"the video has no frame {count}, at {clip.start + count / fps:.3f} s; is it {fps:g} fps?"
                )
            if frame.is_corrupt:
                raise clip.error(f"the video is damaged at frame {count}")
            yield colours.reformat(frame, format="rgb24", threads=1).to_ndarray()
            if (count := count + 1) == clip.length:
                return
    except (av.FFmpegError, OSError, OverflowError) as error:
        reason = getattr(error, "strerror", error)
        raise clip.error(f"the video is cut short, damaged or not MP4, at frame {count}: {reason}") from error
    raise clip.error(too_short(count, clip.length))


def too_short(found: int, length: int) -> str:
    return f"the video has only {found:,} of the episode's {length:,} frames"


def _frames_from(clip: Clip) -> Iterator[av.VideoFrame]:
    # Left to guess the format, FFmpeg would follow a playlist to other files and hosts.
    with clip.path.open("rb") as file, av.open(file, "r", format="mp4", metadata_errors="ignore") as container:
        stream = next(iter(container.streams.video), None)
        if stream is None or stream.codec_context is None or not stream.time_base:
            raise clip.error("the file holds no video that can be decoded")
        # A decoder would rather paint over damage than report it.
        stream.codec_context.options = {"err_detect": "explode", "max_pixels": str(layout.MAX_PICTURE_SIDE**2)}
        stream.codec_context.thread_count = 1
        if clip.start:
            container.seek(round(clip.start / stream.time_base), stream=stream)
        yield from container.decode(stream)


def stored_pictures(path: Path, column: str, size: Size, listed: set[int]) -> Iterator[tuple[int, int, np.ndarray]]:
    """The episode, frame and picture of each row of a Parquet file whose episode is `listed`."""
    columns = ["episode_index", "frame_index", column]
    with parquet_file(path, columns) as file:
        for batch in file.iter_batches(STORED_PICTURES_AT_ONCE, columns=columns, use_threads=False):
            episodes, frames = (whole_numbers(batch, name).tolist() for name in columns[:2])
            for episode, frame, value in zip(episodes, frames, batch.column(column), strict=True):
                if episode in listed:
                    try:
                        yield episode, frame, _stored_picture(value, size)
                    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError, InputError) as error:
                        problem = (
                            "not a PNG or JPEG picture" if isinstance(error, Image.UnidentifiedImageError) else error
                        )
                        raise InputError(f"{path}, episode {episode}, frame {frame}: {column}: {problem}") from error


def _stored_picture(value: pa.Scalar, size: Size) -> np.ndarray:
    stored: Any = value.as_py()
    if not isinstance(content := stored.get("bytes") if isinstance(stored, dict) else stored, bytes):
        raise InputError("the picture is not in the file")
    with Image.open(io.BytesIO(content), formats=("PNG", "JPEG")) as picture:
        if (picture.height, picture.width) != size:
            raise InputError(_other_size((picture.height, picture.width), size))
        return np.asarray(picture.convert("RGB"))


def _other_size(found: Size, size: Size) -> str:
    return f"the picture is {found[1]} wide and {found[0]} high, but {layout.INFO} says {size[1]} and {size[0]}"
