"""Reading users' files within limits, writing files safely, and finding the shipped data."""

import json
import os
import re
from pathlib import Path
from typing import Any

import yaml

from robotrl.errors import InputError

MAX_YAML_BYTES = 256 * 1024
MAX_YAML_DEPTH = 16
MAX_YAML_VALUES = 50_000
MAX_JSON_DEPTH = 32


def shipped(folder: str) -> Path:
    """`sims`, `policies` or `hardware`: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parent
    installed = package / "_data"
    return (installed if installed.is_dir() else package.parent) / folder


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            content = b"" if (too_large := os.fstat(file.fileno()).st_size > limit) else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if too_large or len(content) > limit:
        raise InputError(f"{path} is larger than the limit of {limit:,} bytes")
    return content


def read_json_text(path: Path, limit: int) -> str:
    content = read_bytes(path, limit)
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 or UTF-16 text: {error.reason} at byte {error.start}") from error


def parse_json_object(text: str, path: Path, first_line: int = 1) -> dict[str, Any]:
    too_deep = f"{path} is nested deeper than the limit of {MAX_JSON_DEPTH} levels"
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {first_line + error.lineno - 1}: not JSON: {error.msg}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    except RecursionError as error:
        raise InputError(too_deep) from error
    if not isinstance(document, dict):
        raise InputError(f"{path}, line {first_line}: expected a JSON object")
    level: list[Any] = [document]
    for _ in range(MAX_JSON_DEPTH):
        children = (child for item in level for child in (item.values() if isinstance(item, dict) else item))
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return document
    raise InputError(too_deep)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for key, value in pairs:
        if key in values:
            raise ValueError(f"{key[:60]!r} is given twice")
        values[key] = value
    return values


def is_unused(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def require_unused(out: Path) -> None:
    if not is_unused(out):
        raise InputError(f"{out} already exists: choose another --out")


def write_atomically(path: Path, content: bytes, keep_previous_as: Path | None = None) -> None:
    """Put `content` at `path` whole or not at all, and make it survive a power cut."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if keep_previous_as is not None and path.exists():
            path.replace(keep_previous_as)
        partial.replace(path)
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
    except OSError as error:
        if os.access(partial, os.F_OK):
            partial.unlink()
        raise InputError(f"cannot write {path}: {error.strerror}") from error


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 3e-4 and 2.5e6 as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def read_yaml(path: Path) -> dict[str, Any]:
    """The mapping in a YAML file; an empty file gives an empty one."""
    return parse_yaml(read_bytes(path, MAX_YAML_BYTES), path)


def parse_yaml(content: bytes, path: Path) -> dict[str, Any]:
    try:
        _check_yaml_limits(content, path)
        document = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}") from error
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} is not UTF-8 or UTF-16 text: {error.reason} at byte {error.position}") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    if document is None:
        return {}
    if not isinstance(document, dict):
        raise InputError(f"{path} should hold 'name: value' lines")
    return document


def _check_yaml_limits(content: bytes, path: Path) -> None:
    """Count values with aliases expanded, before anything is built."""
    values = 0
    open_collections: list[tuple[str | None, int]] = []
    anchor_sizes: dict[str | None, int] = {}
    for event in yaml.parse(content, _Loader):
        values += anchor_sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = open_collections.pop()
            anchor_sizes[anchor] = values - values_before
        if len(open_collections) > MAX_YAML_DEPTH:
            raise InputError(f"{path} is nested deeper than the limit of {MAX_YAML_DEPTH} levels")
        if values > MAX_YAML_VALUES:
            raise InputError(f"{path} holds more than the limit of {MAX_YAML_VALUES:,} values")
