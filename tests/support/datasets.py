"""Data sets as LeRobot's own recorder lays them out, written without the writer under test."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
NAMES = [f"{joint}.pos" for joint in JOINTS]


def wave(frames, amplitude=40.0, gripper=(5.0, 60.0), phase=0.0):
    """[frames, 6] smooth motion in which no two joints agree."""
    angle = np.linspace(0.1, 3, frames)[:, None] + np.arange(6) + phase
    values = amplitude * np.sin(angle)
    values[:, 5] = np.linspace(*gripper, frames)
    return values


def users_dataset(
    folder, states, *, version="v3.0", names=NAMES, actions=None, extra=None, kind=None, edit=None, **info
):
    """`states`, `actions` and each of `extra` hold one array an episode. `edit(index, table)` may alter its rows."""
    kind = kind or pa.list_(pa.float32())
    columns = {"observation.state": states, "action": actions or states}
    features = {
        name: {"dtype": "float32", "shape": [each[0].shape[1]], "names": names} for name, each in columns.items()
    }
    features |= {name: {"dtype": "float32", "shape": [each[0].shape[1]]} for name, each in (extra or {}).items()}
    features["observation.images.top"] = {"dtype": "video", "shape": [480, 640, 3], "names": ["height", "width", "rgb"]}
    tables = []
    for index, state in enumerate(states):
        frame = np.arange(len(state))
        table = {name: pa.array(each[index].tolist(), kind) for name, each in columns.items()}
        table |= {name: pa.array(each[index].tolist()) for name, each in (extra or {}).items()}
        table |= {"timestamp": (frame / 30).astype(np.float32), "frame_index": frame}
        table = pa.table(table | {"episode_index": np.full(len(state), index)})
        tables.append(edit(index, table) if edit else table)
    entries = [{"episode_index": index, "tasks": ["Pick"], "length": len(state)} for index, state in enumerate(states)]
    (folder / "meta").mkdir(parents=True)
    if version == "v3.0":
        data_path = "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
        for file in range((len(tables) + 1) // 2):
            put(folder / data_path.format(chunk_index=0, file_index=file), pa.concat_tables(tables[2 * file :][:2]))
        entries = [entry | {"data/chunk_index": 0, "data/file_index": entry["episode_index"] // 2} for entry in entries]
        put(folder / "meta/episodes/chunk-000/file-000.parquet", pa.Table.from_pylist(entries))
    else:
        data_path = "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet"
        for index, table in enumerate(tables):
            put(folder / data_path.format(episode_chunk=index // 2, episode_index=index), table)
        (folder / "meta/episodes.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    usual = {"codebase_version": version, "robot_type": "so101_follower", "fps": 30, "total_episodes": len(states)}
    usual |= {"total_videos": len(states), "chunks_size": 2, "data_path": data_path, "features": features}
    (folder / "meta/info.json").write_text(json.dumps(usual | info, indent=4))
    return folder


def put(path, table):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)


def with_column(table, name, values):
    return table.set_column(table.column_names.index(name), name, pa.array(values, table[name].type))
