"""The names of files and columns that the writer and the reader share."""

INFO = "meta/info.json"
STATS = "meta/stats.json"
TASKS = "meta/tasks.parquet"
EPISODES_FOLDER = "meta/episodes"
EPISODES_V2 = "meta/episodes.jsonl"
NUMBERED_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}.parquet"
FILES_PER_CHUNK = 1000

# LeRobot warns of keys in info.json that it does not know, so the task and its settings have a file of their own.
# Units and signals are extra keys of each feature, which LeRobot's editing tools carry over.
NOTES = "meta/robotrl.json"
NOTES_FORMAT = 1
SI = "SI"

STATE = "observation.state"
ENVIRONMENT = "observation.environment_state"
ACTION = "action"
SUCCESS = "next.success"
TAKEOVER = "intervention"  # LeRobot's name for it

NUMBERED_VIDEO = "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4"
MAX_PICTURE_SIDE = 8192


def camera_column(signal: str) -> str:
    return "observation.image" if signal == "image" else f"observation.images.{signal.removeprefix('image_')}"
